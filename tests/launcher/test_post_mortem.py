import json
import shutil
import subprocess
import sys

import pytest
from support.checking import write_files
from support.command_line import EXECUTABLE
from support.logs import traceback
from support.shell_runs import ended, start_script

from trainmedic.launcher.diagnosis.of_run import diagnose_run
from trainmedic.launcher.host.oom_kills import group_counter, oom_kills
from trainmedic.launcher.runs.samples import SAMPLES_FILE, last_samples

GIB = 1 << 30
ACTOR_DIED = traceback(
    "ray.exceptions.ActorDiedError: The actor died unexpectedly before finishing this task."
)
EMPTY = "RuntimeError: max(): Expected reduction dim to be specified for input.numel() == 0."


@pytest.fixture
def failed(tmp_path):
    folders = []

    def fail(script, **files):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        run = ended(start_script(script, tmp_path))
        folders.append(run.added_env["RAY_TMPDIR"])
        return run

    yield fail
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def record(run, *rows):
    fields = ("ram_bytes", "ram_available", "oom_kills", "group_oom_kills", "ended_workers")
    same = {"time": 1, "log_bytes": 0, "cpu_percent": 0, "gpus": []}
    lines = (json.dumps(same | dict(zip(fields, row, strict=False))) + "\n" for row in rows)
    (run.folder / SAMPLES_FILE).write_text("".join(lines))


def with_worker_log(failed, shown):
    script = (
        'logs=$RAY_TMPDIR/ray/session_1/logs; mkdir -p "$logs"; cp worker "$logs/worker-a-7.err";'
        'ln -s session_1 "$RAY_TMPDIR/ray/session_latest"; cat shown; exit 1'
    )
    return failed(script, worker="starting\n" + traceback(EMPTY), shown=shown)


def test_a_wrapper_alone_sends_it_to_rays_worker_logs(failed):
    cause = diagnose_run(with_worker_log(failed, ACTOR_DIED))[0]
    assert (cause.kind, cause.evidence.line) == ("empty-reduction", 5)
    assert cause.evidence.file.endswith("worker-a-7.err")
    assert "ActorDiedError" in cause.follow_ups[0].text


def test_a_cause_in_the_runs_own_log_stands(failed):
    cause = diagnose_run(with_worker_log(failed, traceback("NameError: name 'x' is not defined")))[
        0
    ]
    assert (cause.kind, cause.evidence.file) == ("user-code", None)


def test_the_last_sample_is_taken_after_the_end(failed):
    run = failed("echo -n hello; exit 1")
    last = last_samples(run.folder, 5)[-1]
    assert last.log_bytes == 5
    assert last.ram_available > 0


@pytest.mark.parametrize(
    ("rows", "kind"),
    [
        ([(GIB, 60 * GIB, 4), (61 * GIB, 1 * GIB, 4), (0, 62 * GIB, 5)], "host-memory"),
        ([(GIB, 60 * GIB, None), (61 * GIB, GIB // 2, None), (0, 62 * GIB, None)], "host-memory"),
        ([(GIB, 60 * GIB, 4), (61 * GIB, GIB // 2, 4)], "interrupted"),
        ([(GIB, 60 * GIB, 4)] + [(GIB, 60 * GIB, 5)] * 200, "interrupted"),
        ([], "interrupted"),
    ],
)
def test_a_silent_kill_is_put_down_to_memory_only_on_evidence(failed, rows, kind):
    run = failed("echo loading; kill -KILL $$")
    record(run, *rows)
    cause = diagnose_run(run)[0]
    assert cause.kind == kind
    assert ("61.0 GiB" in cause.explanation.replace("61 GiB", "61.0 GiB")) == (
        kind == "host-memory"
    )


KILLED, LOST_A_WORKER = "kill -KILL $$", "cat shown; exit 1"
QUIET = [(GIB, 60 * GIB, 5, 1, 0)] * 30


@pytest.mark.parametrize(
    ("script", "cases"),
    [
        (
            KILLED,
            [
                ([(GIB, 60 * GIB, 4, 0, 0), (0, 60 * GIB, 5, 1, 0)], True),
                ([(GIB, GIB, 4, 0, 0), (0, GIB, 5, 0, 0)], False),  # in another control group
                ([(GIB, 60 * GIB, 4, 0, 0), *QUIET], False),  # long before it was killed
            ],
        ),
        (
            LOST_A_WORKER,
            [
                ([(GIB, 60 * GIB, 4, 0, 0), (GIB, 60 * GIB, 5, 1, 1), *QUIET], True),
                ([(GIB, 60 * GIB, 4, 0, 0), *QUIET], False),  # none of its processes ended then
                ([(GIB, GIB, 4, 0, 0), (GIB, GIB, 5, 0, 1)], False),
                ([(GIB, 60 * GIB, 4), (GIB, 60 * GIB, 5)], False),  # as the first release recorded
                ([(61 * GIB, GIB, 4), (GIB, 60 * GIB, 5)], True),
            ],
        ),
    ],
)
def test_a_kill_for_memory_is_the_cause_only_if_it_hit_this_run(failed, script, cases):
    run = failed(script, shown=ACTOR_DIED)
    for rows, is_the_cause in cases:
        record(run, *rows)
        assert (diagnose_run(run)[0].id == "oom-kill") == is_the_cause, rows


def test_the_samples_have_the_groups_count_and_the_workers_that_ended(failed):
    samples = last_samples(failed("sleep 1.5; exit 1").folder, 9)
    assert sum(sample.ended_workers for sample in samples) == 1
    assert samples[-1].group_oom_kills == oom_kills(group_counter())


@pytest.mark.parametrize(
    ("groups", "counter"),
    [
        ("0::/user.slice/session-3.scope", "user.slice/session-3.scope/memory.events"),
        ("0::/user.slice/session-3.scope", "user.slice/memory.events"),
        ("4:memory:/docker/ab12\n0::/", "memory/memory.oom_control"),
    ],
)
def test_the_count_is_that_of_the_nearest_control_group(tmp_path, groups, counter):
    counts = "oom_kill_disable 0\noom_kill 3\n"
    write_files(tmp_path, {"proc/self/cgroup": groups, f"sys/fs/cgroup/{counter}": counts})
    assert oom_kills(group_counter(tmp_path)) == 3


@pytest.mark.slow
def test_a_run_that_dies_of_a_full_log_disk_leads_with_that(tmp_path):
    mounted = 'mount -t tmpfs -o size=512k none "$0" && TRAINMEDIC_HOME="$0" "$@"'
    program = "import time; time.sleep(0.5)\nwhile True: print('step 1 loss 0.5', flush=True)"
    command = [EXECUTABLE, "run", "--json", "--wait", "--", sys.executable, "-c", program]
    result = subprocess.run(
        ["unshare", "-rm", "sh", "-c", mounted, tmp_path, *command],
        capture_output=True,
        check=False,
        timeout=120,
    )
    if b"unshare" in result.stderr or b"mount" in result.stderr:
        pytest.skip("no small file system can be mounted here")
    found = [(item["id"], item["severity"]) for item in json.loads(result.stdout)["findings"]]
    assert (result.returncode, found) == (1, [("full-disk", "error")])
