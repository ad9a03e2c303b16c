"""Which record belongs to which exception of a log."""

from binascii import crc32

import pytest

from trainmedic.triage.core.crash_values import FrameValues, RecordedCrash, Variable
from trainmedic.triage.engines.signatures.catalogue import built_in
from trainmedic.triage.parsing.crash_matching import values_of
from trainmedic.triage.parsing.log import Log
from trainmedic.triage.reading.files import read_file

PRINTED = """Traceback (most recent call last):
  File "/p/train.py", line 9, in <module>
    main()
  File "/p/train.py", line 3, in step
    raise ValueError(f"got {size}")
ValueError: got 6
"""
MAIN, STEP = ("/p/train.py", 9, "<module>"), ("/p/train.py", 3, "step")


def crash(size, places=(MAIN, STEP), exception="ValueError", letters="got6", **process):
    frames = tuple(FrameValues(*place, (Variable("size", "int", size),)) for place in places)
    return RecordedCrash(exception, frames, (len(letters), crc32(letters.encode())), **process)


@pytest.fixture
def sizes(tmp_path):
    def matched(*crashes, prefix=""):
        (tmp_path / "log").write_text("".join(prefix + row for row in PRINTED.splitlines(True)))
        log = Log(read_file(tmp_path / "log", built_in()))
        return [frame.variables[0].number for frame in values_of(log.exceptions[0], log, crashes)]

    return matched


@pytest.mark.parametrize(
    "other",
    [
        crash(1, exception="KeyError"),
        crash(1, letters="got7"),
        crash(1, [MAIN, ("/p/train.py", 4, "step")]),
        crash(1, [MAIN, ("/q/train.py", 3, "step")]),
        crash(1, [("/p/train.py", 20, "evaluate"), STEP]),
        crash(1, [MAIN, STEP, ("/p/train.py", 30, "deeper")]),
    ],
)
def test_an_unrelated_record_is_never_taken(sizes, other):
    assert (sizes(other), sizes(other, crash(6))) == ([], [6, 6])


def test_the_record_of_the_entire_traceback_beats_one_from_its_way_out(sizes):
    assert sizes(crash(1, [STEP], time=1), crash(6, time=2)) == [6, 6]


def test_of_several_processes_the_named_one_is_taken_and_else_the_earliest(sizes):
    crashes = [crash(rank, rank=rank, pid=100 + rank, time=10 - rank) for rank in range(3)]
    assert sizes(*crashes, prefix="[rank1]: ") == [1, 1]
    assert sizes(*crashes, prefix="(Worker pid=100) ") == [0, 0]
    assert sizes(*crashes) == [2, 2]
