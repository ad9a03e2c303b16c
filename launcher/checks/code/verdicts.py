"""Asks the run's interpreter about a program's files and imports."""

import msgspec

from ....triage.core.errors import UserError
from ...host.probes import built_from, probe, read_files
from ...settings import Settings
from ..interpreter import is_direct
from .scan import Scan


class Verdicts(msgspec.Struct, frozen=True):
    version: tuple[int, int] = (0, 0)
    builtins: frozenset[str] = frozenset()
    syntax_errors: dict[str, tuple[int, str]] = {}  # the line and the message, by file
    missing: frozenset[str] = frozenset()  # top-level modules
    why_unasked: str = ""  # if it is given, Trainmedic's own Python compiled the files


def verdicts_on(scans: list[Scan], settings: Settings) -> Verdicts:
    files = sorted({name for scan in scans for name in scan.files})
    modules = {spot.subject.partition(".")[0] for scan in scans for spot in scan.foreign_imports}
    why = "Another program chooses the run's environment."
    if is_direct(settings):
        try:
            answer = probe(settings, "program_code", *files, *sorted(modules))
            return built_from(answer, lambda answer: msgspec.convert(answer, Verdicts))
        except UserError as error:
            why = str(error)
    try:
        own = msgspec.convert(read_files("program_code", *files), Verdicts)
    except UserError:
        own = Verdicts()
    return msgspec.structs.replace(own, why_unasked=why)
