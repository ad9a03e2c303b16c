"""Reads and writes origin.json: the packages, code and options that a run was made from."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ...triage.core.errors import UserError
from ..host.storage import read_record, write_record
from .record import Run

DIFF_FILE = "uncommitted.diff"
_ORIGIN_FILE = "origin.json"

Texts = Mapping[str, str | None]


@dataclass(frozen=True)
class Origin:
    versions: Mapping[str, str] = field(default_factory=dict[str, str])
    commit: str | None = None
    diff: str | None = None  # a digest
    files: Mapping[str, str] = field(default_factory=dict[str, str])  # digests by path
    # Every option's value at the launch. The first release did not record these three.
    options: Texts | None = None
    set_options: Sequence[str] = ()  # those that an argument or a config file set
    # The keys of each config file by its path. Those that are among `options` are left out.
    file_keys: Mapping[str, Texts] = field(default_factory=dict[str, Texts])

    def save(self, run: Run) -> None:
        write_record(run.folder / _ORIGIN_FILE, vars(self))


def origin(run: Run) -> Origin:
    with suppress(UserError):
        record = read_record(run.folder / _ORIGIN_FILE)
        return Origin(**{name: record[name] for name in vars(Origin()) if name in record})
    return Origin()
