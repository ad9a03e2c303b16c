"""Explains the lists of pickle imports that the Hugging Face Hub shows beside a model's files."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ..checkpoints.pickle_globals import DO_NOT_LOAD, snippet, untried, verdict, with_dtype_classes
from ..core.findings import Evidence, Finding, Fix
from ..core.numbers import count
from ..parsing.log import Log
from ..reading.clean import Line
from .base import Engine

_NAME = r"[A-Za-z_]\w*(?:\.\w+)+"
_ITEM = re.compile(rf"""["'“`]?({_NAME})["'”`]?""")
_ROW = re.compile(rf"""\s*(?:[•*·-]|\d+\.)?\s*\[?(?:["'“`]?{_NAME}["'”`]?(?:,\s*|\s+|\]?$))+$""")
_HEADING = re.compile(r"Detected Pickle imports(?: \(\d+\))?:?", re.IGNORECASE)
_HUB_WORDS = re.compile(r"Pickle imports|How to fix it\?", re.IGNORECASE)

Sort = Literal["rng", "arguments", "tensors", "other"]
_ABOUT: dict[Sort, str] = {
    "rng": "random-number state, as in `rng_state.pth`: a NumPy array beside a byte tensor. "
    "Trainers save one per rank, and read them only to resume.",
    "arguments": "the training arguments, as in `training_args.bin`: a record of the run's "
    "settings. It holds no weights, and even resuming does not read it.",
    "tensors": "tensors: weights or optimizer state. The names alone cannot tell which.",
    "other": "Python objects that Trainmedic cannot place from their names.",
}


@dataclass(frozen=True)
class _Group:
    """Holds the files that import the same names."""

    names: tuple[str, ...]
    files: int

    @property
    def sort(self) -> Sort:
        storages = {name for name in self.names if name.endswith("Storage")}
        if storages == {"torch.ByteStorage"} and "numpy.ndarray" in self.names:
            return "rng"
        if storages:
            return "tensors"
        return "arguments" if "transformers.trainer_utils.SchedulerType" in self.names else "other"


class HubListEngine(Engine):
    def other_findings(self, log: Log) -> Iterable[Finding]:
        return _findings(log)


def _findings(log: Log) -> list[Finding]:
    lists = _lists(log.lines)
    if not _HUB_WORDS.search(log.text):
        lists = [names for names in lists if _looks_pickled(names)]
    if not lists:
        return []
    spellings = {frozenset(names): tuple(names) for names in reversed(lists)}
    tally = Counter(frozenset(names) for names in lists)
    groups = [_Group(spellings[names], files) for names, files in tally.items()]
    places = {name: line for names in reversed(lists) for name, line in names.items()}
    names = [name for group in groups for name in group.names]
    dangerous = list(dict.fromkeys(name for name in names if verdict(name) == "dangerous"))
    refused = [name for name in names if verdict(name) != "plain"]
    shown = places[(dangerous or refused or names)[0]]
    severity = "warning" if refused else "info"
    return [
        Finding(
            id="pickle-import-list",
            kind="unsafe-pickle",
            severity="error" if dangerous else severity,
            title=_title(groups, dangerous, bool(refused)),
            explanation=_explanation(groups, dangerous),
            evidence=Evidence(shown.number, shown.text.strip()[:600]),
            fixes=(DO_NOT_LOAD,) if dangerous else _fixes(groups),
            source="hub-list",
        )
    ]


def _lists(lines: list[Line]) -> list[dict[str, Line]]:
    lists: list[dict[str, Line]] = [{}]
    for line in lines:
        text = line.text
        if heading := _HEADING.search(text):
            lists.append({})
            text = text[heading.end() :]
        if len(text) < 4000 and _ROW.match(text):
            for name in _ITEM.findall(text):
                if name in lists[-1]:  # a file lists each name once
                    lists.append({})
                lists[-1][name] = line
        elif text.strip() and lists[-1]:
            lists.append({})
    return [names for names in lists if any(verdict(name) != "unknown-imports" for name in names)]


def _looks_pickled(names: dict[str, Line]) -> bool:
    known = [name for name in names if verdict(name) in {"plain", "needs-allow-list"}]
    return len(known) >= 3 and any(not re.fullmatch(r"torch\.[a-z0-9_]+", name) for name in known)


def _needed_for_inference(groups: list[_Group]) -> bool:
    return any(group.sort in {"tensors", "other"} for group in groups)


def _title(groups: list[_Group], dangerous: list[str], refused: bool) -> str:
    files = count(sum(group.files for group in groups), "pickle file")
    if dangerous:
        return f"A pickle imports {dangerous[0]}, which can run code"
    if not refused:
        return f"{files} with only imports that torch allows"
    if _needed_for_inference(groups):
        return f"{files}, with imports that torch refuses by default"
    return f"{files} flagged; inference needs none of them"


def _explanation(groups: list[_Group], dangerous: list[str]) -> str:
    paragraphs = [
        "These are the names that each file imports when it is unpickled. The Hub flags those "
        "that are not on its own short list. That is a warning about the format, not a crash, and "
        "`torch.load(weights_only=True)` refuses such names too.",
        "\n".join(
            f"• {count(group.files, 'file')} with {'the same ' if group.files > 1 else ''}"
            f"{count(len(group.names), 'import')}: {_ABOUT[group.sort]}"
            for group in groups
        ),
    ]
    unknown = [name for g in groups for name in g.names if verdict(name) == "unknown-imports"]
    if dangerous:
        paragraphs.append(f"{_listed(dangerous)} can reach processes, files, the network or code.")
    elif unknown:
        paragraphs.append(f"Trainmedic does not know {_listed(unknown)}. Read that code first.")
    if not _needed_for_inference(groups):
        paragraphs.append("None of these files holds weights, so inference needs none of them.")
    return "\n\n".join(paragraphs)


_SAFETENSORS = Fix(
    "For inference, take only the safetensors weights",
    "Safetensors files hold no code. Download the model without its pickles, and load it with "
    "`use_safetensors=True`. If the repository is yours, deleting the pickles clears the warning, "
    "but nobody can then resume from it.\n"
    "```python\n"
    "from huggingface_hub import snapshot_download\n\n"
    'snapshot_download("OWNER/MODEL", ignore_patterns=["*.pth", "*.pt", "*.bin", "*.pkl"])\n'
    "```",
    "manual",
)
_ALLOW_TITLES: dict[Sort, str] = {
    "rng": "To resume training, allow the RNG state's NumPy names",
    "arguments": "To read the training arguments, allow their classes",
    "tensors": "To load the tensors, allow the names beside them",
    "other": "To load the other objects, allow their classes",
}


def _fixes(groups: list[_Group]) -> tuple[Fix, ...]:
    fixes = [_SAFETENSORS]
    for sort, title in _ALLOW_TITLES.items():
        imports = (name for group in groups if group.sort == sort for name in group.names)
        names = with_dtype_classes(imports)
        if not names:
            continue
        detail = "If you trust the checkpoint, run this before it is loaded, in every process."
        if sort == "rng":
            detail += " It adds `UInt32DType`, which the Hub cannot see: NumPy makes it on loading."
        if untried(names):
            detail += " Names marked `not tried` have not been tried on a real file."
        fixes.append(Fix(title, f"{detail}\n{snippet(names)}", "manual"))
    return tuple(fixes)


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))
