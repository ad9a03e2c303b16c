"""What a dry run's exceptions and measurements become."""

import os
import sys

import pytest
from support.checking import preset
from support.command_line import trainmedic

from trainmedic.launcher.checks.coverage import coverage
from trainmedic.launcher.dry_run.events import Data
from trainmedic.launcher.dry_run.histogram import histogram
from trainmedic.launcher.dry_run.measured import data_findings
from trainmedic.launcher.frameworks.resolver import resolve

ONE_STEP = """
import sys, torch
net = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(net.parameters(), 0.1)
torch.save(net.state_dict(), "start.pt")
net.load_state_dict(torch.load("start.pt"))
net(torch.ones(2, int(sys.argv[1]))).sum().backward()
optimizer.step()
raise RuntimeError("a dry run never gets here")
"""
# It calls the rewards as a driver does, from inside a real dry run.
REWARDS = """
from importlib import import_module
events = import_module("trainmedic_dry_run.events")
try_reward = import_module("trainmedic_dry_run.rewards").try_reward
events.enter("reward", "Calling the reward")
try_reward("exact", "sums", "42", lambda answer: float(answer.endswith("#### 42")))
try_reward("flat", "sums", "42", lambda answer: 0)
try_reward("raises", "late", "42", lambda answer: int(answer))
try_reward("nan", None, None, lambda answer: float("nan"))
events.finish()
"""


def statuses(result):
    return {item.area: item.status for item in result.over(coverage(result.checks))}


@pytest.mark.slow
def test_a_sound_script_takes_one_step_and_only_what_was_tried_passes(dry, project):
    result = dry(ONE_STEP, "4")
    assert (result.ending, result.own_findings) == ("complete", [])
    assert [area for area, status in statuses(result).items() if status != "passed"] == [
        *("gpus", "memory", "data", "reward", "outputs")
    ]
    assert not (project / "start.pt").exists()


@pytest.mark.slow
def test_an_unknown_error_among_our_patches_is_a_warning_and_no_pass(dry):
    result = dry(ONE_STEP, "5")
    (finding,) = result.own_findings
    assert (result.ending, finding.severity) == ("failed", "warning")
    assert "may not have this one" in finding.explanation
    assert [statuses(result)[area] for area in ("code", "data")] == ["not-checked"] * 2


def test_a_known_cause_is_an_error_with_the_fix_that_a_run_would_get(dry, project):
    code = """
        import argparse, io, torch
        file = io.BytesIO()
        torch.save(argparse.Namespace(), file)
        torch.load(io.BytesIO(file.getvalue()))
    """
    result = dry(code)
    error = result.findings[0]
    assert (error.severity, error.kind) == ("error", "unsafe-pickle")
    assert "argparse.Namespace" in str([fix.env for fix in error.fixes])
    assert "failed" in statuses(result).values()


def test_needing_a_gpu_is_not_the_users_error(dry):
    result = dry("import torch; torch.ones(1).cuda()")
    assert [item.id for item in result.own_findings] == ["dry-run-incomplete"]
    assert result.reason.startswith("The program needs a GPU")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import sys; sys.modules['trainmedic_dry_run.events'].write_to(None)", "own code failed"),
        ("import os; os.abort()", "ended with signal 6"),
        ("print('nothing to do')", "ended before it began to train"),
    ],
)
def test_a_dry_run_that_breaks_or_ends_early_blames_nobody(dry, code, reason):
    result = dry(code)
    assert [(item.id, item.severity) for item in result.own_findings] == [
        ("dry-run-incomplete", "warning")
    ]
    assert (reason in result.reason, statuses(result)["data"]) == (True, "not-checked")


def test_an_error_points_at_its_line_of_the_log_and_shows_none_of_our_frames(dry):
    result = dry("print('one\\ntwo')\n{}['absent']")
    (error,) = result.own_findings
    assert (error.kind, error.severity) == ("user-code", "error")
    assert result.log.splitlines()[error.evidence.line - 1] == "KeyError: 'absent'"
    assert "trainmedic_dry_run" not in result.log


def test_a_program_that_prints_its_error_and_exits_is_diagnosed_once(dry):
    code = """
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--rate")
        parser.parse_args()
    """
    result = dry(code, "--rtae", "1")
    errors = [item for item in result.findings if item.severity == "error"]
    assert (result.ending, [item.kind for item in errors]) == ("failed", ["config"])


def test_rewards_are_scored_and_their_problems_are_told_apart(dry):
    result = dry(REWARDS)
    exact = result.rewards[0].scores
    assert ([name for name in exact if exact[name]], exact["junk"]) == (["after ####"], 0)
    assert [(item.id, item.kind, item.severity) for item in result.own_findings] == [
        ("reward-result", "user-code", "error"),
        ("unrecognised-exception", "user-code", "error"),
        ("reward-constant", "user-code", "warning"),
    ]
    assert "`raises` on a row of `late`" in result.own_findings[1].explanation
    assert statuses(result)["reward"] == "failed"


def test_the_result_is_stale_once_a_setting_or_a_file_that_it_read_changes(dry, project):
    names = ("helper.py", "rows.txt", "train.py")
    for name in (*names, "unread.txt"):
        (project / name).write_text("")
    result = dry("import helper; open('rows.txt').read()")
    inputs, settings = result.inputs, result.checks.config.settings

    (project / "unread.txt").write_text("other")
    assert inputs.why_stale(settings) is None
    assert inputs.why_stale(preset("demo")) == "The settings have changed."
    for name in names:
        path, stamp = project / name, (project / name).stat().st_mtime_ns
        path.write_text("# edited")
        assert inputs.why_stale(settings) == f"{name} has changed."
        os.utime(path, ns=(stamp, stamp))


def rows(lengths, kept, overlong, limit=100):
    option = "data.max_prompt_length"
    return Data("training", 500, len(lengths), kept, lengths, limit, option, overlong, None)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (rows([100] * 20, 20, "error"), []),
        (rows([50] * 19 + [101], 19, "dropped"), []),
        (rows([50] * 19 + [101], 20, "error"), [("long-rows", "error", "128")]),
        (rows([50] * 10 + [200] * 10, 20, "truncated"), [("long-rows", "warning", "256")]),
        (rows([130] * 20, 0, "dropped"), [("no-rows-left", "error", "192")]),
        (rows([50] * 20, 0, "dropped"), [("no-rows-left", "error", None)]),
        (rows([50] * 20, 10, "dropped"), [("dropped-rows", "warning", None)]),
    ],
)
def test_lengths_are_held_against_the_limit(data, expected):
    found = data_findings(data, resolve(preset("verl"), "command"))
    assert [
        (
            item.id,
            item.severity,
            item.fixes[0].changes.get(data.limit_option) if item.fixes else None,
        )
        for item in found
    ] == expected


@pytest.mark.parametrize("limit", [None, 1, 37, 100, 5000])
def test_the_histogram_counts_every_row_on_its_side_of_the_limit(limit):
    data = rows([*range(3, 400, 7), 37, 38, 100, 101], 0, "dropped", limit)
    bins = histogram(data)
    for item in bins:
        assert item.rows == sum(item.shortest <= length <= item.longest for length in data.lengths)
    assert sum(item.rows for item in bins) == len(data.lengths)
    assert sum(item.rows for item in bins if item.is_over) == data.overlong_rows


def test_the_command_line_prints_the_scores_and_what_was_checked(project):
    (project / "train.py").write_text(REWARDS)
    command = ("--", sys.executable, "train.py")
    text = trainmedic("dry-run", *command, cwd=project)
    report = trainmedic("dry-run", "--json", *command, cwd=project).json

    assert (text.status, "Calling the reward…" in text.err) == (1, True)
    lines = [" ".join(line.split()) for line in text.out.splitlines()]
    assert {"after #### 1", "junk 0", "What was checked"} <= set(lines)
    assert report["dry_run"]["rewards"][0]["scores"]["after ####"] == 1
    assert {item["area"]: item["status"] for item in report["checked"]}["reward"] == "failed"


@pytest.mark.slow
def test_dry_run_first_starts_nothing_after_an_error_unless_it_is_forced(project):
    (project / "train.py").write_text("open('started', 'w'); {}['absent']")
    words = ("run", "--json", "--wait", "--dry-run-first")
    command = ("--", sys.executable, "train.py")

    refused = trainmedic(*words, *command, cwd=project)
    assert (refused.status, refused.json["dry_run"]["ending"]) == (1, "failed")
    assert not (project / "started").exists()
    assert trainmedic(*words, "--force", *command, cwd=project).json["status"] == "failed"
    assert (project / "started").exists()


def test_a_command_that_is_not_python_is_not_run_and_nothing_is_green(project):
    result = trainmedic("dry-run", "--json", "--", "touch", "started", cwd=project)
    assert (result.json["dry_run"]["ending"], list(project.iterdir())) == ("not-run", [])
    assert {item["status"] for item in result.json["checked"]} == {"not-checked"}


def test_a_script_is_not_run_before_its_unset_variables_are_given(project):
    (project / "train.py").write_text("import sys; print(sys.argv[1:])")
    (project / "go.sh").write_text(f"{sys.executable} train.py --tag $TAG_OF_THE_RUN/x\n")
    words = ("dry-run", "--json", "--script", "go.sh")

    asked = trainmedic(*words, cwd=project)
    assert (asked.status, "dry_run" in asked.json) == (1, False)
    assert "TAG_OF_THE_RUN" in asked.json["findings"][0]["title"]
    given = trainmedic(*words, "--env", "TAG_OF_THE_RUN=a", cwd=project)
    assert given.json["dry_run"]["log"] == "['--tag', 'a/x']\n"


def test_a_process_group_without_a_launcher_fails_as_it_would_in_the_run(dry):
    result = dry("import torch.distributed as dist; dist.init_process_group('nccl')")
    assert (result.ending, "RANK" in result.own_findings[0].evidence.text) == ("failed", True)
