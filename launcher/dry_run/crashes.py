"""Diagnoses a dry run's exceptions, and tells the user's from those that the dry run caused."""

import re
from dataclasses import replace

from ...triage.core.findings import Finding, Kind
from ...triage.diagnose import diagnose
from ...triage.parsing.log import Log
from ...triage.reading.files import read_text
from ..checks.coverage import Area
from ..diagnosis.further_fixes import add_followup_fixes, applicable_first, with_further_fixes
from ..diagnosis.of_log import with_facts_of_checkpoints
from ..diagnosis.own_signatures import catalogue
from ..diagnosis.source import SourceContext, SourceFiles, with_raising_source
from ..diagnosis.this_machine import ThisMachine
from ..frameworks.resolver import known_options
from ..options.config import Config
from .events import Crash

_NEEDS_A_GPU = re.compile(
    r"(?i)not compiled with CUDA|no (?:CUDA |supported )?GPUs? |no NVIDIA driver|bf16/gpu"
    r"|(?:CUDA|GPU)\S* (?:is |are )?(?:not |un)available|is_available\(\)|NVML|libcuda\.|NCCL"
    r"|CUDA (?:error|driver|device)|infer device type|active drivers|_cuda_[a-z]|GPUAccelerator"
    r"|CUDAAccelerator|(?:requires?|needs?|only supported on) (?:an? )?(?:CUDA|GPU|NVIDIA)"
)
_OF_THE_GPUS: set[Kind] = {"gpu-memory", "cuda-runtime", "resources", "communication"}
# A small random model, one process or the CPU can bring about any other kind.
_KNOWN_CAUSES: set[Kind] = {
    "parallel-divisibility",
    "batch-size",
    "sequence-length",
    "empty-reduction",
    "config",
    "dependency",
    "data",
    "access",
    "unsafe-pickle",
}
_ALWAYS_A_BUG = {"NameError", "SyntaxError", "IndentationError"}
_KIND_OF_AREA: dict[Area, Kind] = {"options": "config", "data": "data", "reward": "user-code"}
_MAY_BE_OURS = (
    "The dry run has no GPU, runs as one process, and may have shrunk the model. That can cause "
    "errors of its own, so the real run may not have this one."
)


def message_of(crash: Crash) -> str:
    """Returns the exception's type and message, without its frames."""
    lines = crash.traceback.rpartition("Traceback (most recent call last):\n")[2].splitlines()
    return " ".join(line for line in lines if not line.startswith(" "))[:400]


def why_not_the_users(crash: Crash, diagnosed: Finding | None = None) -> str | None:
    """Returns a sentence on how the dry run itself caused the exception, or None."""
    message = message_of(crash)
    if crash.is_ours:
        return f"Trainmedic's own code failed, which says nothing about your run: `{message}`"
    if crash.is_refused_write:
        return f"The program writes outside the scratch folder, which is refused: `{message}`"
    is_missing_module = message.startswith("ModuleNotFoundError")
    is_known = diagnosed and diagnosed.source == "signature" and diagnosed.kind in _OF_THE_GPUS
    if is_known or (_NEEDS_A_GPU.search(message) and not is_missing_module):
        return f"The program needs a GPU from here on: `{message}`"
    return None


def diagnose_crash(crash: Crash, text: str, config: Config) -> Finding:
    """Returns the card that a run would get for `text`, which holds the exception."""
    signatures = catalogue()
    log = Log(read_text(text, signatures))
    known = replace(known_options(config), own_run=True, machine=ThisMachine(config))
    found = diagnose([log], known, signatures)[:1] or (_unexplained(crash, text),)
    cause = replace(found[0], severity="error")
    is_vague = cause.kind == "unknown" or (crash.area == "reward" and cause.kind != "dependency")
    if cause.source == "inference" and is_vague:
        cause = replace(cause, kind=_KIND_OF_AREA.get(crash.area, cause.kind))
    if why_not_the_users(crash, cause):
        return cause
    found = with_facts_of_checkpoints((cause,), [log], config.settings)
    context = SourceContext(SourceFiles.of_run(config), config)
    found = with_raising_source(found, [log], context)
    found = with_further_fixes(found, config.settings, [log], config, context)
    cause = applicable_first(add_followup_fixes(found, config, "files"))[0]
    explanation = f"{crash.during} {cause.explanation}".strip()
    if crash.is_certain or _is_a_known_cause(cause):
        return replace(cause, explanation=explanation)
    return replace(cause, severity="warning", explanation=f"{explanation}\n\n{_MAY_BE_OURS}")


def _is_a_known_cause(cause: Finding) -> bool:
    is_signed = cause.source == "signature"
    is_bug = bool(cause.evidence) and cause.evidence.text.partition(":")[0] in _ALWAYS_A_BUG
    return is_bug or (is_signed and cause.kind in _KNOWN_CAUSES)


def _unexplained(crash: Crash, text: str) -> Finding:
    last = text.strip().rpartition("\n")[2][:400]
    explanation = f"Its last line is `{last}`." if last else "It printed nothing."
    title = f"The program ended with `{message_of(crash)}`".replace("`", "")
    return Finding("exit-status", "unknown", "error", title, explanation, source="dry-run")
