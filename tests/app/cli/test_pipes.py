"""Tests the command line in a pipe, whose reader may have gone away."""

import os
import random
import subprocess

import pytest
from support.command_line import EXECUTABLE, trainmedic
from support.shell_runs import ended, eventually, start_script

from trainmedic.launcher.runs.store import RunStore
from trainmedic.triage.reading.prefixes import as_on_screen, strip_escapes
from trainmedic.triage.reading.screen_text import screen_texts

PIECES = (
    *(b"\n", b"\r", b"\r\n", b" ", b"   ", b"\t", b"word", b" 42%|\xe2\x96\x88| 4/9", b"[", b"1"),
    *(
        b"\x1b[36m",
        b"\x1b[0m",
        b"\x1b[?25l",
        b"\x1b[",
        b"\x1b",
        b"\x1b]0;title\x07",
        b"m",
        b"[1;3m",
    ),
    *(b"^[[0m", b"\\x1b[A", b"\x00", b"\x7f", b"\xff", b"\xc2\x9b", b"\xe2\x80\x8b", b"[5m 3s]"),
)


def into_a_closed_pipe(*words, cwd=None):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        command = [EXECUTABLE, *words]
        return subprocess.run(
            command, stdout=closed, stderr=closed, cwd=cwd, timeout=120
        ).returncode


def test_a_run_is_started_and_waited_for_and_its_failure_is_the_exit_status(tmp_path):
    (tmp_path / "train.sh").write_text("echo one; ulimit -c 0; kill -SEGV $$")
    assert into_a_closed_pipe("run", "--wait", "--", "bash", "train.sh", cwd=tmp_path) == 1
    # `fix` prints before it launches.
    assert into_a_closed_pipe("fix", "--wait", "last") == 1
    assert [run.status for run in RunStore().listing().runs] == ["failed", "failed"]


def test_other_subcommands_give_their_own_exit_status(tmp_path):
    ended(start_script("echo one; exit 3", tmp_path))
    statuses = {"show --json last": 1, "show nothing": 2, "logs last": 0, "--help": 0}
    assert {words: into_a_closed_pipe(*words.split()) for words in statuses} == statuses


def test_following_a_log_ends_with_its_reader(tmp_path):
    run = start_script("echo one; sleep 600", tmp_path)
    eventually(run.log.read_text)
    assert into_a_closed_pipe("logs", "--follow", "last") == 0


def test_a_long_log_comes_complete_in_order_and_masked(tmp_path):
    script = r"seq -f $" "'\\e[36m%.0f\\e[0m'" ' 300000; printf "key ${SOME_API_KEY}\\r\\n"'
    ended(start_script(script, tmp_path, env={"SOME_API_KEY": "swordfish-1234"}))
    lines = trainmedic("logs", "last").out.split("\n")
    assert lines == [*map(str, range(1, 300001)), "key ••••", ""]


@pytest.mark.parametrize("seed", range(3))
def test_a_block_looks_as_each_of_its_lines_does_on_screen(seed):
    rng = random.Random(seed)
    blocks = [b"".join(rng.choices(PIECES, k=rng.randint(1, 30))) for _ in range(500)]
    for block, text in zip(blocks, screen_texts(blocks), strict=True):
        lines = block.decode(errors="replace").removesuffix("\n").split("\n")
        expected = [strip_escapes(as_on_screen(line)).rstrip() for line in lines]
        assert [line.rstrip() for line in text.decode().split("\n")] == [*expected, ""], block
