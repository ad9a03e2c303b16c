import pytest

from trainmedic.launcher.monitoring.logs.log_file import Cancelled, LogFile
from trainmedic.launcher.monitoring.logs.rows import View, page
from trainmedic.launcher.monitoring.logs.search import ERRORS, Pattern, lines
from trainmedic.triage.core.errors import UserError


def wanted():
    return True


def opened(content):
    log = LogFile(content)
    log.refresh()
    return log


def texts(log, **view):
    return [row.text for row in page(log, 0, 0, 99, View(**view), wanted).rows]


def test_lines_offsets_and_numbers_agree_in_both_directions_whatever_pieces_the_log_came_in(
    tmp_path,
):
    written = [f"line {number} {'é' * (number % 450)}.".encode() for number in range(3000)]
    content, log = b"\n".join(written), LogFile(tmp_path / "log")
    with (tmp_path / "log").open("wb", buffering=0) as file:
        for at in range(0, len(content), 100_003):
            file.write(content[at : at + 100_003])
            assert not log.refresh()
            log.index_some()
    forwards = list(lines(log, 0, (), wanted))
    assert [(data, number) for _, data, number in forwards] == list(
        zip(written, range(1, 3001), strict=True)
    )
    assert list(lines(log, log.size, (), wanted, backwards=True)) == forwards[::-1]
    assert all(log.offset_of(number) == offset for offset, _, number in forwards[::37])


def test_rows_are_as_a_terminal_shows_them_with_colours_and_secrets_masked():
    log = opened(
        b"a \x1b[31mred\x1b[0m\r\n 10%\r100%\nbad \xff\nHF_TOKEN=\x1b[1mswordfish-1234\n[rank1]: ValueError: x\n"
    )
    assert texts(log) == ["a red", "100%", "bad \ufffd", "HF_TOKEN=••••", "[rank1]: ValueError: x"]
    rows = page(log, 0, 0, 9, View(), wanted).rows
    assert rows[0].spans == (("a ", ""), ("red", "bad"))
    assert (rows[4].spans, rows[4].worker) == (
        (("[rank1]: ", "muted"), ("ValueError: x", "bad")),
        "rank 1",
    )


def test_a_character_split_between_two_writes_comes_whole(tmp_path):
    log = LogFile(tmp_path / "log")
    for content in ("aé".encode()[:2], "aé\n".encode()):
        with (tmp_path / "log").open("r+b" if log.size else "wb") as file:
            file.write(content)
        assert not log.refresh()
    assert texts(log) == ["aé"]


def test_a_huge_line_keeps_its_ends_and_its_neighbours():
    before, huge, after = texts(opened(b"before\nstart " + b"." * 1_000_000 + b"end\nnext\n"))
    assert (before, huge[:5], huge[-3:], after, len(huge) < 10_000) == (
        "before",
        "start",
        "end",
        "next",
        True,
    )


@pytest.mark.parametrize("how", ["truncated", "rewritten", "rotated"])
def test_a_log_that_starts_anew_is_read_anew(tmp_path, how):
    path = tmp_path / "log"
    path.write_bytes(b"one\ntwo\n")
    log, new = opened(path), b"new\n" if how == "truncated" else b"new and longer\n"
    if how == "rotated":
        path.rename(tmp_path / "log.1")
    path.write_bytes(new)
    assert (log.refresh(), texts(log)) == (True, [new.decode().strip()])


def test_a_missing_log_is_empty(tmp_path):
    assert texts(opened(tmp_path / "none")) == []


def test_a_dump_of_options_is_folded_unless_it_holds_the_marked_line():
    dump = "".join(f"(Runner pid=1)    'option_{n}': {n},\n" for n in range(900))
    log = opened(f"before\n{dump}after\n".encode() + b"  loss: 1\n" * 30)
    assert texts(log)[:4] == ["before", "▸ 900 lines of options and values", "after", "  loss: 1"]
    assert [row.folded for row in page(log, 9000, 5, 2, View(), wanted).rows] == [0, 900, 0]
    assert (
        len(page(log, 0, 0, 99, View(), wanted, kept=7).rows) == len(texts(log, folds=False)) == 99
    )


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ([Pattern("A.B", is_regex=False, ignores_case=True)], ["a.b"]),
        ([Pattern("^a.b$")], ["a.b", "axb"]),
        ([Pattern(r"(\d)\1")], ["[rank1]: OSError: 22"]),
        ([Pattern(ERRORS), Pattern("rank0")], ["[rank0]: ERROR x"]),
    ],
)
def test_filters_combine(patterns, expected):
    log = opened(b"a.b\naxb\n[rank0]: fine\n[rank0]: ERROR x\n[rank1]: OSError: 22")
    assert texts(log, patterns=tuple(patterns)) == expected


def test_a_wrong_pattern_is_explained_and_a_search_can_be_called_off():
    with pytest.raises(UserError, match="not a regular expression"):
        Pattern("(")
    with pytest.raises(Cancelled):
        next(lines(opened(b"x"), 0, (), lambda: False))
