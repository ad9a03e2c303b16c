"""Turns an inspection into findings, worst first, each with what to do about it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..core.findings import Finding, Fix, with_source
from ..core.numbers import count
from .checkpoint_file import CheckpointFile
from .inspection import Inspection
from .pickle_globals import DO_NOT_LOAD, snippet, unknown

UNRESTRICTED = "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"
SAVE_AGAIN = Fix(
    "Have it saved again",
    "Where it was made, save tensors and plain containers with `torch.save` and its default "
    "protocol, or as safetensors.",
    "manual",
)

_MOST_LISTED = 6
_PICKLED_TENSOR = "torch.storage._load_from_bytes"
_FORMATS_OF_TORCH_SAVE = {"torch-zip", "torch-legacy"}


def findings_about(inspection: Inspection) -> tuple[Finding, ...]:
    files = inspection.files
    refused: dict[tuple[str, ...], list[CheckpointFile]] = defaultdict(list)
    for file in files:
        if file.allow_list:
            refused[file.allow_list].append(file)
    blocked = [
        file
        for file in files
        if file.obstacle
        and file.verdict not in {"dangerous", "unreadable"}
        and (file.verdict != "plain" or file.format in {*_FORMATS_OF_TORCH_SAVE, "pickle"})
    ]
    findings = (
        *dangers(inspection, files),
        *damage(inspection),
        *_incomplete_steps(inspection),
        *(_refusal(inspection, group) for group in refused.values()),
        *([_blocked(inspection, blocked)] if blocked else []),
    )
    return with_source(findings, "checkpoint")


def dangers(inspection: Inspection, files: Iterable[CheckpointFile]) -> list[Finding]:
    dangerous = [file for file in files if file.verdict == "dangerous"]
    if not dangerous:
        return []
    names = list(dict.fromkeys(n for file in dangerous for n in file.imports_judged("dangerous")))
    explanation = (
        f"{listed(names)} can reach processes, files, the network or code loading, and an "
        "unrestricted load would call on that. Inspecting ran nothing."
    )
    if _PICKLED_TENSOR in names:
        explanation += (
            f" `{_PICKLED_TENSOR}` also appears when tensors are saved with `pickle.dump`: it "
            "loads an inner pickle without restriction."
        )
    if len(dangerous) > 1:
        explanation += f"\n\nThey are {listed([inspection.shown(f.path) for f in dangerous])}."
    title = f"{_subject(inspection, dangerous)} can run code when loaded"
    return [
        Finding(
            "dangerous-pickle", "unsafe-pickle", "error", title, explanation, fixes=(DO_NOT_LOAD,)
        )
    ]


def damage(inspection: Inspection) -> list[Finding]:
    newest = inspection.newest_complete
    detail = "Copy or download it again, and compare its size with the source's."
    if newest:
        detail += f" Or go on from `{newest.path}`, the newest complete step."
    fixes = (Fix("Get a complete copy", detail, "manual"),)
    findings: list[Finding] = []
    if broken := [file for file in inspection.files if file.problem]:
        title = f"{_subject(inspection, broken)} cannot be read"
        rows = _bullets([f"`{inspection.shown(file.path)}`: {file.problem}" for file in broken])
        findings.append(Finding("unreadable-file", "checkpoint", "error", title, rows, fixes=fixes))
    if missing := inspection.missing:
        title = f"{count(len(missing), 'shard is', 'shards are')} missing"
        names = listed([inspection.shown(path) for path in missing])
        text = f"By its index, settings or other files' names, the folder should also hold {names}."
        findings.append(Finding("missing-shards", "checkpoint", "error", title, text, fixes=fixes))
    return findings


def allow_in_code(names: Sequence[str]) -> Fix:
    detail = "If you trust the checkpoint, run this before it is loaded, in every process."
    return Fix(
        f"Allow {count(len(names), 'name')} in your code",
        f"{detail}{about_unknown(names)}\n{snippet(list(names), is_guess=False)}",
        "manual",
    )


def about_unknown(names: Iterable[str]) -> str:
    """Names every one, since consent to a name that was not shown is none."""
    strangers = ", ".join(f"`{name}`" for name in unknown(names))
    return strangers and (
        f" Trainmedic does not know {strangers}. Allowing a name imports its module and lets the "
        "file call it, so read that code first."
    )


def lift_restriction(where: str) -> Fix:
    return Fix(
        "Last resort: switch the restriction off",
        f"With `{UNRESTRICTED}=1`, every pickle that the program loads can run any code. {where}",
        "needs-trust",
        env={UNRESTRICTED: "1"},
    )


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(f"`{name}`" for name in names[:_MOST_LISTED])
    rest = len(names) - _MOST_LISTED
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def _incomplete_steps(inspection: Inspection) -> list[Finding]:
    if not inspection.steps or not inspection.steps[-1].problem:
        return []
    last, newest = inspection.steps[-1], inspection.newest_complete
    title = f"Step {last.number:,} is not complete"
    explanation = f"In `{inspection.shown(last.path)}`, {last.problem}."
    if newest:
        explanation += f" The newest complete step is `{inspection.shown(newest.path)}`."
    return [Finding("incomplete-step", "checkpoint", "warning", title, explanation)]


def _refusal(inspection: Inspection, files: list[CheckpointFile]) -> Finding:
    names = files[0].allow_list
    explanation = "`torch.load(weights_only=True)` refuses it until these names are allowed."
    if len(files) > 1:
        explanation = (
            f"`torch.load(weights_only=True)` refuses "
            f"{listed([inspection.shown(file.path) for file in files])} until these are allowed."
        )
    if unnamed := [
        name for name in names if name.endswith("DType") and name not in files[0].imports
    ]:
        explanation += f" NumPy makes {listed(unnamed)} while loading, so scanners miss that."
    needs = {file.needed_for for file in files}
    if needs == {"resuming"}:
        explanation += " Only resuming needs this; inference does not."
    elif needs == {"neither"}:
        explanation += " Neither inference nor resuming needs this."
    verb = "needs" if len(files) == 1 else "need"
    title = f"{_subject(inspection, files)} {verb} an allow-list"
    fixes = (allow_in_code(names),)
    return Finding("needs-allow-list", "unsafe-pickle", "warning", title, explanation, fixes=fixes)


def _blocked(inspection: Inspection, files: list[CheckpointFile]) -> Finding:
    title = f"No allow-list makes torch load {_subject(inspection, files)}"
    rows = _bullets([f"`{inspection.shown(file.path)}`: {file.obstacle}" for file in files])
    strangers = list(dict.fromkeys(n for f in files for n in f.imports_judged("unknown-imports")))
    if strangers:
        rows += f"\n\nTrainmedic does not know {listed(strangers)}. Read that code before loading."
    fixes = [SAVE_AGAIN]
    if any(file.format in _FORMATS_OF_TORCH_SAVE for file in files):
        where = "It has an effect only where `torch.load` is called without `weights_only`."
        fixes.append(lift_restriction(where))
    return Finding("cannot-restrict", "unsafe-pickle", "warning", title, rows, fixes=tuple(fixes))


def _subject(inspection: Inspection, files: Sequence[CheckpointFile]) -> str:
    return inspection.shown(files[0].path) if len(files) == 1 else count(len(files), "file")


def _bullets(rows: Sequence[str]) -> str:
    rest = [f"and {len(rows) - _MOST_LISTED:,} more"] if len(rows) > _MOST_LISTED else []
    return "\n".join(f"• {row}" for row in [*rows[:_MOST_LISTED], *rest])
