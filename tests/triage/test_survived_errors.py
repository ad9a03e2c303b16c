"""Tests that an error which a run got past is not called its failure, and that no other is lost."""

import subprocess
import sys

import pytest
from support.logs import findings_of, traceback

STEP = "step:12 - actor/pg_loss:0.02 - critic/score/mean:0.41\n"
CAUGHT = """
import traceback
def score():
    try: {}['flux']
    except KeyError: traceback.print_exc()
def main():
    try: {}['flux']
    except KeyError: traceback.print_exc()
"""
START = """
for part in 'model', 'tokenizer', 'optimizer':
    print(f'Loading the {part} of this experiment from its folder')
"""


def printed_by(code):
    command = [sys.executable, "-u", "-c", code]
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    ).stdout


def errors(text):
    return [finding.title for finding in findings_of(text) if finding.severity == "error"]


def test_an_error_that_earlier_steps_survived_may_come_after_the_last():
    caught = printed_by(f"{CAUGHT}score()")
    assert errors(STEP + caught) == ["KeyError: 'flux'"]
    assert errors(caught + STEP + caught) == []
    assert errors(caught + STEP + caught + traceback("OddError: new")) == ["OddError: new"]


def test_a_survived_error_is_not_blamed_for_a_death_without_a_reason():
    caught = printed_by(f"{CAUGHT}score()")
    (finding,) = findings_of(caught + STEP + caught + "Aborted (core dumped)\n")
    assert finding.id == "process-aborted"


def test_two_attempts_that_end_in_the_same_crash_have_failed():
    crash = printed_by("{}['flux']")
    assert errors(crash + STEP * 3 + crash) == ["KeyError: 'flux'"]


@pytest.mark.parametrize("catcher", ["score", "main"])
@pytest.mark.parametrize(
    "ending",
    [
        "print('Done.')",
        "print('Process 7 exits successfully.')",
        "for n in range(5): print(f'[epoch: 0, iter: {n}00] l_pix: 8.19e-03')",
        "for n in range(20): print(f'Epoch #{n}, Train_Loss: 0.5')",
    ],
)
def test_a_run_that_caught_an_error_and_went_on_has_not_failed(catcher, ending):
    assert errors(printed_by(f"{CAUGHT}{catcher}()\n{ending}")) == []


def test_a_script_that_says_done_after_a_crash_has_failed():
    assert errors(printed_by("{}['flux']") + "Done.\n") == ["KeyError: 'flux'"]


def test_a_crash_of_an_earlier_run_in_the_same_file_is_not_this_ones():
    crashed, started = printed_by(START + "{}['flux']"), printed_by(START)
    assert errors(crashed) == ["KeyError: 'flux'"]
    assert errors(crashed + started) == []


def test_a_survived_error_is_known_again_although_ray_left_out_some_of_its_frames():
    start = "OddError: step {} could not read an action from the answer: "
    worker = "(AgentLoopWorker pid=7) "
    earlier = traceback(start.format(1) + "left", "loop.py", "env.py", prefix=worker)
    later = traceback(start.format(2) + "right", "env.py", prefix=worker)
    assert errors(earlier + STEP + later) == []
    assert len(errors(earlier + STEP + later.replace("an action", "a reward"))) == 1


def test_another_ranks_copy_of_a_traceback_is_not_a_new_run():
    paths = [f"/work/a/long/way/down/to/part_{name}.py" for name in "abc"]
    crash = traceback("OddError: low", *paths).replace("in step", "in <module>", 1)
    assert errors(crash + crash.removesuffix("OddError: low\n")) == ["OddError: low"]
