"""Completes the diagnosis of a refused load, since torch names only the first thing it refuses."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from ...triage.checkpoints import advice
from ...triage.checkpoints.checkpoint_file import CheckpointFile
from ...triage.checkpoints.pickle_globals import DO_NOT_LOAD, allow_list, as_torch_spells, verdict
from ...triage.core.findings import Finding, Fix
from ...triage.engines.signatures.catalogue import built_in
from ...triage.parsing.frames import library_of, place
from ...triage.parsing.log import Hit, Log
from ..checks.allow_list import allow_in_run, already_allowed, names_for
from ..settings import Settings
from ..settings.variables import ALLOW_GLOBALS
from .load_call import caller_of_load, uses_the_default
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
                return _completed(_with_other_names(finding, logs, own_run), hit, log, own_run)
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
    if DO_NOT_LOAD in finding.fixes or (name and verdict(name) == "dangerous"):
        return finding
    caller = caller_of_load(log, hit)
    if name and caller and (library := library_of(caller)):
        where = f"The call is inside `{library}`, at {place(caller)}. No fix needs an edit there."
        finding = replace(finding, explanation=f"{finding.explanation}\n\n{where}")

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


def _hits(signature_id: str, log: Log) -> Iterator[Hit]:
    for signature in built_in().signatures:
        if signature.id == signature_id:
            yield from log.find(signature.patterns)


def _hit_of(finding: Finding, log: Log) -> Hit | None:
    return next((hit for hit in _hits(finding.id, log) if hit.evidence == finding.evidence), None)


def _with_other_names(finding: Finding, logs: Sequence[Log], settings: Settings | None) -> Finding:
    """Adds the names that other ranks, or other attempts in the same paste, were refused."""
    if finding.id != _NAMED or not (first := allow_list([str(finding.values["name"])])):
        return finding
    others = [name for log in logs for name in _refused_names(log) if name not in first]
    if dangerous := [name for name in others if verdict(name) == "dangerous"]:
        more = f"The log also has a refusal of {advice.listed(dangerous)}, which can run code."
        return replace(
            finding, explanation=f"{finding.explanation}\n\n{more}", fixes=(DO_NOT_LOAD,)
        )
    names = allow_list([*first, *others])
    if len(names) == len(first):
        return finding
    more = f"The log also has a refusal of {advice.listed(others)}, so the list has more names."
    everywhere = allow_in_run(names, settings) if settings else _allow_by_command(names)
    fixes = (advice.allow_in_code(names), everywhere)
    return replace(
        finding,
        explanation=f"{finding.explanation}\n\n{more}",
        fixes=fixes[::-1] if settings else fixes,
    )


def _refused_names(log: Log) -> list[str]:
    """Leaves out what is only a part of a name: before a wrap, or after the module."""
    names: dict[str, None] = {}
    for hit in _hits(_NAMED, log):
        name = str(hit.values["name"])
        if name.count(" ") < 2 and ("." in name or f"GLOBAL {name}" in hit.evidence.text):
            names[name] = None
    starts = {name.partition(" ")[0].rstrip(".") for name in names if " " in name}
    return list(dict.fromkeys(as_torch_spells(name) for name in names if name not in starts))


def _allow_by_command(names: Sequence[str]) -> Fix:
    detail = (
        "This reaches a load inside a library or a command-line trainer, in every rank and Ray "
        "worker that the command starts.\n"
        f"```\ntrainmedic run --env {ALLOW_GLOBALS}={','.join(names)} -- YOUR_COMMAND\n```"
    )
    return Fix("Or allow them without editing any code", detail, "manual")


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
