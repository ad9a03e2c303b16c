import pytest

from trainmedic.launcher.runs.log_file import LogFile


@pytest.fixture
def path(tmp_path):
    return tmp_path / "output.log"


def opened(path, content):
    path.write_bytes(content)
    log = LogFile(path)
    log.refresh()
    return log


def test_pages_join_up_whatever_pieces_the_log_came_in(path):
    lines = [f"line {number} {'x' * (number % 900)}." for number in range(3000)]
    content = "\n".join(lines).encode()
    log = LogFile(path)
    with path.open("wb", buffering=0) as file:
        for at in range(0, len(content), 100_003):
            file.write(content[at : at + 100_003])
            assert not log.refresh()
    assert log.line_count == len(lines)
    assert [line for first in range(1, 3100, 97) for line in log.lines(first, 97)] == lines


def test_lines_are_as_a_terminal_shows_them_with_secrets_masked(path):
    log = opened(path, b"\x1b[31mred\x1b[0m\r\n 10%\r100%\nbad \xff\nHF_TOKEN=swordfish-1234\n")
    assert log.lines(1, 9) == ["red", "100%", "bad \ufffd", "HF_TOKEN=••••"]


def test_a_huge_line_keeps_its_ends_and_its_neighbours(path):
    log = opened(path, b"start" + b"." * 1_000_000 + b"end\nnext\n")
    (huge,) = log.lines(1, 1)
    assert (huge[:5], huge[-3:], log.lines(2, 5)) == ("start", "end", ["next"])
    assert len(huge) < 10_000


def test_a_truncated_log_is_read_anew(path):
    log = opened(path, b"one\ntwo\n")
    path.write_bytes(b"new\n")
    assert log.refresh()
    assert log.lines(1, 9) == ["new"]


def test_a_replaced_log_is_read_anew(path):
    log = opened(path, b"one\n")
    path.with_name("other").write_bytes(b"longer\nlog\n")
    path.with_name("other").replace(path)
    assert log.refresh()
    assert log.lines(1, 9) == ["longer", "log"]


def test_a_missing_log_is_empty(path):
    log = LogFile(path)
    assert (log.refresh(), log.line_count, log.lines(1, 9)) == (False, 0, [])
