"""Formats a model's answer for the terminal, where it cannot pass for Trainmedic's own words."""

import shutil
import textwrap

from ...launcher.diagnosis.model.review import Review
from ..text import answer_wording
from .as_text import CommandOf, fix_text
from .output import Output

_MARGIN = "  | "
_WIDEST = 100


class AnswerPrinter:
    """Prints a growing text by complete rows, since a secret or an escape may come in pieces."""

    def __init__(self, output: Output) -> None:
        self._output, self._printed = output, 0

    def grow(self, text: str) -> None:
        self._print(_rows(text)[:-1])

    def finish(self, text: str) -> None:
        self._print(_rows(text.rstrip()))

    def _print(self, rows: list[str]) -> None:
        if new := rows[self._printed :]:
            self._output.text("\n".join(new if self._printed else [answer_wording.CAUTION, *new]))
            self._printed = len(rows)


def stored_answer_text(reviewed: Review, run_id: str) -> str:
    rows = [answer_wording.CAUTION, *_rows(reviewed.answer.text.rstrip())]
    return "\n".join([*rows, "", after_the_answer(reviewed, run_id)])


def after_the_answer(
    reviewed: Review, run_id: str | None, command_of: CommandOf | None = None
) -> str:
    answer = reviewed.answer
    parts = [f"From {answer_wording.source_of(answer)}.", answer_wording.truncation(answer)]
    parts += [
        f"  Suggestion {number}: {fix_text(fix, command_of)}"
        for number, fix in enumerate(reviewed.fixes, 1)
    ]
    parts.append("\n".join(f"  {answer_wording.dropped_line(item)}" for item in reviewed.dropped))
    if run_id and any(fix.safety != "manual" for fix in reviewed.fixes):
        parts.append(f"To apply a suggestion and start again: trainmedic fix {run_id} --suggested")
    return "\n\n".join(filter(None, parts))


def _rows(text: str) -> list[str]:
    width = max(min(shutil.get_terminal_size().columns, _WIDEST) - len(_MARGIN), 1)
    wrapper = textwrap.TextWrapper(width, break_on_hyphens=False)
    return [
        f"{_MARGIN}{row}".rstrip()
        for line in text.split("\n")
        for row in wrapper.wrap(line) or [""]
    ]
