"""Reads the versions that a log itself shows."""

import re
from collections.abc import Iterable

from ..core.framework_facts import framework_facts
from ..reading.files import Excerpt

PACKAGES = (
    *("torch", "ray"),
    *(facts.distribution for facts in framework_facts().values() if facts.distribution),
    *("vllm", "accelerate", "peft", "datasets", "deepspeed", "flash-attn", "triton"),
    *("bitsandbytes", "tensordict", "numpy"),
)
_VERSION = r"(\d{1,3}\.\d{1,3}(?:[.+]\w{1,12}){0,4})"
_BANNERS = {
    "python": r"/python(3\.\d{1,2})/",
    "cuda": rf"(?:CUDA Version: |\+cuda){_VERSION}",
    "driver": rf"Driver Version: {_VERSION}",
    "nccl": r"(?:NCCL version |nccl==)(\d\.\d{1,2}\.\d{1,2})",
    "vllm": rf"(?:LLM engine \(v|vLLM API server version ){_VERSION}",
    "deepspeed": rf"DeepSpeed info: version={_VERSION}",
}
_NAMES = "|".join(name.replace("-", "[-_]") for name in PACKAGES)
# As pip, an environment report or a config dump lists them. A requirement is not a version.
_LISTED = re.compile(
    rf"(?im)^[-*> \"']{{0,8}}`?({_NAMES})`?(?:[ _]version\"?)?(?:==|: *| +)\"?v?{_VERSION}"
)


def versions_in(excerpts: Iterable[Excerpt]) -> dict[str, str]:
    return versions_in_text("\n".join(line.text for excerpt in excerpts for line in excerpt.lines))


def versions_in_text(text: str) -> dict[str, str]:
    banners = ((name, re.search(pattern, text)) for name, pattern in _BANNERS.items())
    versions = {name: found[1] for name, found in banners if found}
    for name, version in _LISTED.findall(text):
        versions.setdefault(name.lower().replace("_", "-"), version)
    return versions
