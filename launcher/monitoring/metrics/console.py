"""Reads the metrics in a log by every adapter's reader, since a script may print any format."""

from collections.abc import Iterator

from ...frameworks import frameworks
from ...frameworks.points import Point


class ConsoleMetrics:
    """Takes blocks of complete lines, in order."""

    def __init__(self) -> None:
        readers = (framework.console_reader() for framework in frameworks().values())
        self._readers = {type(reader): reader for reader in readers if reader}.values()

    def read(self, data: bytes, offset: int) -> Iterator[Point]:
        for reader in self._readers:
            yield from reader.read(data, offset)
