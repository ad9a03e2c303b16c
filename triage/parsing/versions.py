"""Reads the versions that a log itself shows, in its banners, package lists and paths."""

import re
from collections.abc import Iterable, Iterator

from ..core.framework_facts import framework_facts
from ..core.package_names import normalized
from ..reading.files import Excerpt

PACKAGES = (
    *("torch", "ray"),
    *(facts.distribution for facts in framework_facts().values() if facts.distribution),
    *("vllm", "accelerate", "peft", "datasets", "deepspeed", "flash-attn", "triton"),
    *("bitsandbytes", "tensordict", "numpy", "huggingface-hub", "tokenizers", "sglang"),
    *("unsloth", "liger-kernel", "xformers", "torchvision", "wandb", "hydra-core", "pyarrow"),
    *("fsspec", "click", "uvloop", "antlr4-python3-runtime"),
    *("nvidia-nccl-cu12", "nvidia-nccl-cu13", "nvidia-cublas-cu12"),
)
_SPELLINGS = {
    **{normalized(name): normalized(name) for name in (*PACKAGES, "python")},
    "pytorch": "torch",
    "py-torch": "torch",
    "cpython": "python",
}
_VERSION = r"v?(\d{1,4}\.\d{1,3}(?:[.+]\w{1,12}){0,4})"
# A package, then the words that its version follows. Of several, the first that is found counts.
_BANNERS = (
    ("nccl", "NCCL version "),
    ("nccl", "nccl=="),
    ("cuda", "CUDA Version: "),
    ("cuda", "+cuda"),
    ("driver", "Driver Version: "),
    ("driver", "Nvidia driver version: "),
    ("vllm", "LLM engine ("),
    ("vllm", "vLLM API server version "),
    ("vllm", ". vLLM: "),
    ("deepspeed", "DeepSpeed info: version="),
    ("wandb", "Tracking run with wandb version "),
    ("unsloth", "==  Unsloth "),
    ("transformers", "patching. Transformers: "),
    ("transformers", "patching. Transformers = "),
    ("torch", "  Torch: "),
    ("torch", "  Pytorch: "),
    ("triton", ". Triton: "),
    ("xformers", "[Xformers = "),
)
_NAME = r"([A-Za-z][\w-]{1,30})"
# As pip, uv, conda or an environment report lists them. A range is not a version.
_LISTED = (
    rf"(?m)^[-+*>| \"']{{0,8}}(?:\[(?:pip3?|conda)\] )?`?{_NAME}`?(?: [Vv]ersion)?(?: \(GPU\?\))?"
    rf"\"?(?:==| {{0,40}}[:|] {{0,40}}| {{1,60}})\"?{_VERSION}"
)
# Folders that carry a version: dist-info, eggs, conda's, uv's, Nix's and Spack's, and archives'.
_IN_A_PATH = (
    r"/(?:[a-z0-9]{32}-(?:python3\.\d+-)?)?([A-Za-z][\w-]{1,30}?)-"
    r"(\d{1,4}\.\d{1,3}(?:\.\d{1,3})?(?:\.?(?:post|dev|rc)\d{1,9})?)"
    r"(?:[-+][^/\s]{1,80}|\.dist-info|\.egg-info)?/"
)
_INSTALLED_BY_PIP = "Successfully installed "
_SAVED_BY = '"transformers_version": "'


def versions_in(excerpts: Iterable[Excerpt]) -> dict[str, str]:
    return versions_in_text("\n".join(line.text for excerpt in excerpts for line in excerpt.lines))


def versions_in_text(text: str) -> dict[str, str]:
    versions: dict[str, str] = {}
    for name, version in _sightings(text):
        versions.setdefault(name, version)
    return versions


def _sightings(text: str) -> Iterator[tuple[str, str]]:
    """Yields the surest first: what a program said of itself, then lists, then paths."""
    for name, words in _BANNERS:
        yield from _after(name, words, text)
    for spelling, version in (*re.findall(_LISTED, text), *_installs(text), *_in_paths(text)):
        if name := _SPELLINGS.get(normalized(spelling)):
            yield name, version
    if python := re.search(r"/python(3\.\d{1,2})/", text):
        yield "python", python[1]
    # Early verl has a folder for each version of vLLM, and uses that of the installed one.
    if "/vllm_v_" in text and (folder := re.search(r"/vllm_v_(\d_\d_\d)/", text)):
        yield "vllm", folder[1].replace("_", ".")
    # A printed config has the running version, but a pasted file has the one that saved it.
    if "Config {" in text:
        yield from _after("transformers", _SAVED_BY, text)


def _after(name: str, words: str, text: str) -> Iterator[tuple[str, str]]:
    if words in text and (found := re.search(re.escape(words) + _VERSION, text)):
        yield name, found[1].partition("+cuda")[0]


def _installs(text: str) -> list[tuple[str, str]]:
    start = text.rfind(_INSTALLED_BY_PIP)
    if start < 0:
        return []
    line = text[start : start + 10_000].partition("\n")[0]
    return re.findall(rf" {_NAME}-{_VERSION}", line)


def _in_paths(text: str) -> list[tuple[str, str]]:
    """Reads only a traceback's paths, since a model's or a cache's folder may be named alike."""
    paths = set(re.findall(r'File "([^"\n]{1,500})"', text))
    paths.update(re.findall(r"-packages(/[^/\s]{1,80}-info)", text))
    numbered = "\n".join(f"{path}/" for path in sorted(paths) if "-" in path)
    return re.findall(_IN_A_PATH, numbered.replace("/", "//"))
