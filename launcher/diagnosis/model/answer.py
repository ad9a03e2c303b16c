"""Defines a model's answer, and keeps each one in its run's folder."""

import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import msgspec

from ....triage.core.errors import UserError
from ....triage.core.shortening import shortened
from ...host.storage import read_record, write_record
from ...runs.answer_files import answer_file, newest_answer_file
from .plain_text import plain_text

LONGEST_ANSWER = 12_000
LONGEST_REMARK = 400


@dataclass(frozen=True)
class Answer:
    text: str
    model: str
    endpoint: str
    created: float
    brief: str  # exactly what was sent
    truncated: str | None = None  # why it is not complete

    def save(self, folder: Path) -> None:
        """Gives each answer a file of its own, so that asking again loses nothing."""
        try:
            write_record(answer_file(folder, self.created), asdict(self))
        except OSError as error:
            raise UserError(f"Cannot store the answer in {folder}: {error.strerror}.") from None


def newest_answer(folder: Path) -> Answer | None:
    """Raises a UserError if it is damaged. It is cleaned again, as a folder may be a stranger's."""
    if not (path := newest_answer_file(folder)):
        return None
    try:
        answer = msgspec.convert(read_record(path), Answer)
        time.localtime(answer.created)
    except (ValueError, OverflowError, OSError):
        raise UserError(f"{path} is damaged.") from None
    return replace(
        answer,
        text=plain_text(answer.text[:LONGEST_ANSWER]),
        model=remark(answer.model),
        endpoint=remark(answer.endpoint),
        brief=plain_text(answer.brief[:LONGEST_ANSWER]),
        truncated=answer.truncated and remark(answer.truncated),
    )


def remark(text: str) -> str:
    """Returns something that a server said as one short line."""
    return shortened(" ".join(plain_text(text[:LONGEST_ANSWER]).split()), LONGEST_REMARK)
