"""Completes the diagnosis of a refused load, since torch names only the first thing it refuses."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ...triage.checkpoints import advice
from ...triage.checkpoints.checkpoint_file import CheckpointFile
from ...triage.checkpoints.pickle_globals import DO_NOT_LOAD, as_torch_spells, verdict
from ...triage.core.findings import Finding, Fix
from ...triage.engines.signatures.catalogue import built_in
from ...triage.parsing.log import Hit, Log
from ..checks.allow_list import allow_in_run, already_allowed, names_for
from ..settings import Settings
from .load_call import uses_the_default
from .locate_checkpoint import locate

_NAMED = "weights-only-global"
_DTENSOR = "weights-only-import-first"
_UNNAMED = {"weights-only-instruction", "weights-only-structure"}
_FRAME_OPCODE = 149
_FORCED = "TORCH_FORCE_WEIGHTS_ONLY_LOAD"


def with_checkpoint_facts(
    findings: Iterable[Finding], logs: Sequence[Log], own_run: Settings | None = None
) -> tuple[Finding, ...]:
    """Only an own run's files are looked at: a pasted log is never judged against this machine."""

    def completed(finding: Finding) -> Finding:
        for log in logs if finding.id in {_NAMED, _DTENSOR, *_UNNAMED} else ():
            if hit := _hit_of(finding, log):
                return _completed(finding, hit, log, own_run)
        return finding

    return tuple(map(completed, findings))


def _completed(finding: Finding, hit: Hit, log: Log, settings: Settings | None) -> Finding:
    if finding.values.get("code", _FRAME_OPCODE) != _FRAME_OPCODE:
        return finding  # such a file is often no pickle at all
    name = None
    if finding.id == _NAMED:
        name = as_torch_spells(str(finding.values["name"]))
    elif "what" in finding.values:
        name = "torch.distributed.tensor.DTensor"
    if name and verdict(name) == "dangerous":
        return finding

    def is_suspect(file: CheckpointFile) -> bool:
        if not file.format.startswith("torch") and file.format != "pickle":
            return False
        if name:
            return name in {*map(as_torch_spells, file.imports), *file.allow_list}
        return finding.id in _UNNAMED and bool(file.obstacle) and not file.problem

    if settings and (files := locate(settings, log, hit.first.number, is_suspect)):
        finding = _from_files(finding, files, settings)
        if DO_NOT_LOAD in finding.fixes or files[0].problem or files[0].format == "pickle":
            return finding
    env: Mapping[str, str] = settings.env if settings else {}
    is_settled = _FORCED in env or env.get(advice.UNRESTRICTED) == "1"
    if is_settled or not uses_the_default(log, hit, settings and settings.folder):
        return finding
    last = advice.lift_restriction("It works here because the call does not pass `weights_only`.")
    return replace(finding, fixes=(*finding.fixes, last))


def _hit_of(finding: Finding, log: Log) -> Hit | None:
    signatures = (item for item in built_in().signatures if item.id == finding.id)
    hits = (hit for signature in signatures for hit in log.find(signature.patterns))
    return next((hit for hit in hits if hit.evidence == finding.evidence), None)


def _from_files(finding: Finding, files: list[CheckpointFile], settings: Settings) -> Finding:
    def told(more: str, *fixes: Fix) -> Finding:
        return replace(finding, explanation=f"{finding.explanation}\n\n{more}", fixes=fixes)

    suspect = files[0]
    if dangerous := next((file for file in files if file.verdict == "dangerous"), None):
        names = advice.listed(dangerous.imports_judged("dangerous"))
        return told(f"`{dangerous.path}` imports {names}, which can run code.", DO_NOT_LOAD)
    if suspect.obstacle:
        why = suspect.problem or suspect.obstacle
        fixes = finding.fixes if finding.id in _UNNAMED else (advice.SAVE_AGAIN,)
        return told(f"No allow-list makes `{suspect.path}` load. {why}", *fixes)
    names = names_for(files)
    about = (
        f"`{suspect.path}` has that name. The list in the fix is read from the checkpoint itself."
    )
    if set(names) <= set(already_allowed(settings)):
        about = (
            f"The run allowed all that `{suspect.path}` needs, but not in this process. Look in "
            "the log for `cannot allow`, and for code that replaces `PYTHONPATH`."
        )
        return told(about, advice.allow_in_code(names))
    return told(about, allow_in_run(names, settings), advice.allow_in_code(names))
