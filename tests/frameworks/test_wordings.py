"""Holds the signatures' wordings against the sources and libraries of pinned releases.

A signature whose `source` names one of these packages needs a wording whose fixed text is still in
it, or an entry in wordings.toml that says why it has none.
"""

import re
import tomllib
from pathlib import Path

import pytest
from support.releases import pins_in, release_file
from support.wheel_messages import messages_in, plain

from trainmedic.triage.core.cache import uncached
from trainmedic.triage.engines.signatures.catalogue import built_in
from trainmedic.triage.parsing.patterns import Pattern
from trainmedic.triage.reading.scanner import STEP, Scanner

PINS = pins_in("advice-files.txt") + pins_in("wording-files.txt")
LISTED = tomllib.loads(Path(__file__).with_name("wordings.toml").read_text())
SIGNATURES = {signature.id: signature for signature in built_in().signatures}

# How a signature's `source` names each package.
NAMES = {
    "accelerate": "[Aa]ccelerate",
    "agentlightning": "agent-lightning",
    "datasets": "datasets(?:[,;]|$)",
    "deepspeed": "DeepSpeed",
    "huggingface_hub": "huggingface_hub",
    "hydra_core": "Hydra",
    "jsonargparse": "jsonargparse",
    "lightning": "(?<!-)Lightning",
    "llamafactory": "LLaMA-Factory",
    "megatron_core": "Megatron-LM",
    "mlflow_skinny": "MLflow",
    "ms_swift": "ms-swift",
    "nvidia_cuda_runtime": r"\bCUDA\b",
    "nvidia_nccl_cu13": r"\bNCCL\b",
    "omegaconf": "OmegaConf",
    "openrlhf": "OpenRLHF",
    "peft": "PEFT",
    "pyarrow": "[Pp]y[Aa]rrow",
    "ray": r"\bRay\b|RLlib",
    "safetensors": "safetensors",
    "sglang": "SGLang",
    "tokenizers": "tokenizers",
    "torch": r"PyTorch|\btorch(?:run)?\b|c10|Gloo",
    "transformers": "[Tt]ransformers(?!/)",
    "triton": "Triton",
    "trl": "TRL",
    "verl": r"\bverl\b(?!/)",
    "vllm": "vLLM",
    "wandb": "wandb",
}
# Their compiled code is large, and raises none of the catalogue's messages.
SOURCES_ONLY = {"triton", "sglang"}
# The interpreter words these, whichever library's code it is running.
PYTHONS_OWN = re.compile(
    "has no attribute|No module named|cannot import name|unexpected keyword argument"
    "|positional argument|not supported between instances|unsupported operand|^KeyError: "
    "|No such file or directory|values to unpack|empty sequence|iterable argument is empty"
)
PREFIX = re.compile(r"^[\w.]*(?:Error|Exception|Warning): ?|^NCCL WARN ")
PLACEHOLDER = re.compile(r"(?<!\{)\{\w*(?::\w+)?\}")
SHORTEST_WORDING = 10  # less than this is in any package by chance

CURRENT = "Missing required keys in `rope_parameters` for 'rope_type'='{kind:name}'"
REWORDED = CURRENT.replace("required", "mandatory")


def fixed_parts(template):
    """Returns nothing for a wording that says too little to be looked for."""
    texts = PLACEHOLDER.split(PREFIX.sub("", template))
    parts = {plain(text.replace("{{", "{").replace("}}", "}").encode()) for text in texts} - {b""}
    return parts if sum(map(len, parts)) >= SHORTEST_WORDING else set()


def own_wordings(signature):
    return [item.template for item in signature.patterns if not PYTHONS_OWN.search(item.template)]


def packages_of(signature):
    """Adds torch, since many of a framework's failures are torch's messages under its frames."""
    named = {package for package, name in NAMES.items() if re.search(name, signature.source)}
    return named and named | {"torch"}


def is_found(template, packages, present):
    parts = fixed_parts(template)
    return bool(parts) and all(any(part in present[name] for name in packages) for part in parts)


def found_wordings(signature, present):
    wordings = [*own_wordings(signature), *LISTED["assembled"].get(signature.id, ())]
    return [text for text in wordings if is_found(text, packages_of(signature), present)]


def checked_signatures():
    return [item for item in SIGNATURES.values() if packages_of(item) and own_wordings(item)]


@pytest.fixture(scope="module")
def present():
    """Holds, for each package, those of the wordings' fixed parts that it contains."""
    wordings = [CURRENT, REWORDED, *(text for row in LISTED["assembled"].values() for text in row)]
    wordings += [text for signature in SIGNATURES.values() for text in own_wordings(signature)]
    parts = sorted({part for text in wordings for part in fixed_parts(text)})
    scanner = Scanner(parts, uncached)
    found = {package: set() for package in NAMES}
    for package, version in PINS:
        if package in NAMES:
            text = messages_in(release_file(package, version), compiled=package not in SOURCES_ONLY)
            found[package] |= {parts[index] for index in scanner.scan(text) if index != STEP}
    return found


def test_each_signature_has_a_current_wording(present):
    excused = {*LISTED["older"], *LISTED["not_checkable"]}
    drifted = [
        f"{item.id} ({item.source}): {own_wordings(item)}"
        for item in checked_signatures()
        if item.id not in excused and not found_wordings(item, present)
    ]
    assert not drifted, "\n".join(drifted)


def test_no_signature_has_lost_one_of_its_current_wordings(present):
    """A signature may stand for several messages, of which a release rewords only one."""
    fewer = [
        f"{name}: only {found}"
        for name, count in LISTED["current_wordings"].items()
        if name in SIGNATURES and len(found := found_wordings(SIGNATURES[name], present)) < count
    ]
    assert not fewer, "\n".join(fewer)


def test_only_signatures_without_a_current_wording_are_excused(present):
    without = {item.id for item in checked_signatures() if not found_wordings(item, present)}
    assert {*LISTED["older"], *LISTED["not_checkable"]} - without == set()


def test_an_assembled_message_is_one_that_its_signature_matches():
    for name, templates in LISTED["assembled"].items():
        for template in templates:
            messages = (*SIGNATURES[name].examples, *own_wordings(SIGNATURES[name]))
            assert any(any(Pattern(template).search(text)) for text in messages), (name, template)


def test_one_changed_word_is_noticed(present):
    assert is_found(CURRENT, {"transformers"}, present)
    assert not is_found(REWORDED, {"transformers"}, present)
    assert not is_found(CURRENT, {"ray"}, present)
