import json
import shutil

import pytest
from support.logs import traceback
from support.shell_runs import ended, start_script

from trainmedic.launcher.diagnosis.of_run import diagnose_run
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
    fields = ("ram_bytes", "ram_available", "oom_kills")
    same = {"time": 1, "log_bytes": 0, "cpu_percent": 0, "gpus": []}
    lines = (json.dumps(same | dict(zip(fields, row, strict=True))) + "\n" for row in rows)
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
