import json
import shutil
from pathlib import Path

import pytest

from trainmedic.launcher.diagnosis.fix_outcome import fix_outcome
from trainmedic.launcher.diagnosis.of_run import diagnose_run
from trainmedic.launcher.host.gpus import Gpu, Reading
from trainmedic.launcher.monitoring.metrics.collector import Collector
from trainmedic.launcher.runs.record import AppliedFix
from trainmedic.launcher.runs.samples import Sample, last_samples, read_header
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.settings import Settings
from trainmedic.triage.core.errors import UserError

# Users have folders like this one: a new format adds a fixture, and leaves this as it is.
FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "run-format-1"


def add_run(run_id, **fields):
    folder = shutil.copytree(FORMAT_1, RunStore().folder / run_id)
    record = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(record | fields))
    return folder


def test_a_folder_of_format_1_opens_whole():
    add_run("old")
    run = RunStore().find("old")
    assert (run.name, run.status, run.exit_code, run.seconds) == ("grpo-fix", "failed", 1, 2.5)
    assert run.settings == Settings(
        ("python", "train.py", "--batch-size", "8"),
        "/srv/project",
        "/srv/env/bin/python",
        {"HF_TOKEN": "<secret:HF_TOKEN>"},
        (1,),
    )
    assert run.added_env == {"PYTHONUNBUFFERED": "1", "CUDA_VISIBLE_DEVICES": "1"}
    assert run.parent == "20260101-115900-0a1b2c"
    assert run.fix == AppliedFix(
        "Lower the batch to 8", "The batch is too large", {"batch-size": "16"}, {"batch-size": "8"}
    )

    findings = diagnose_run(run)
    assert (findings[0].kind, findings[0].evidence.line) == ("parallel-divisibility", 6)
    assert fix_outcome(run, findings) == "other-failure"
    metrics, readings = Collector(run.log, run).read(run)
    assert metrics["reward/mean"].values.tolist() == [0.25, 0.5]
    assert readings.of_gpus("use_percent").tolist() == [[0, 41]]
    assert last_samples(run.folder, 9) == [
        Sample(1767268800.5, 0, None, 4096, [Reading(0, 1024, None)]),
        Sample(1767268801.5, 52, 99.5, 8192, [Reading(41, 2048, 250.5)]),
    ]
    assert read_header(run.folder).gpus == [
        Gpu(1, "GPU-00000001-stand-in", "Stand-in GPU", 80 << 30)
    ]


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("run.json", lambda text: ""),
        ("run.json", lambda text: text[:40]),
        ("run.json", lambda text: "[]"),
        ("run.json", lambda text: text.replace('"settings"', '"other"')),
        ("run.json", lambda text: text.replace('"train.py"', "7")),
        ("state.json", lambda text: "\0" * len(text)),
        ("state.json", lambda text: text.replace('"pid"', '"other"')),
        ("state.json", lambda text: text.replace("1767268802.5", "null")),
    ],
)
def test_a_damaged_folder_spoils_only_itself(file, damage):
    add_run("whole")
    path = add_run("broken") / file
    path.write_text(damage(path.read_text()))
    runs, (problem,) = RunStore().listing()
    assert [run.id for run in runs] == ["whole"]
    assert "broken" in problem
    with pytest.raises(UserError, match="damaged"):
        RunStore().find("broken")


def test_a_log_that_cannot_be_read_is_a_finding():
    (add_run("old") / "output.log").unlink()
    assert [finding.id for finding in diagnose_run(RunStore().find("old"))] == ["unreadable-log"]


def test_a_newer_format_is_refused():
    add_run("new", format=2)
    with pytest.raises(UserError, match="newer Trainmedic"):
        RunStore().find("new")


def test_a_sample_cut_by_a_crash_costs_only_itself():
    folder = add_run("old")
    header, first, second = (folder / "samples.jsonl").read_text().splitlines()
    (folder / "samples.jsonl").write_text(f"{header}\n{first[:20]}\n{second}\n{first[:20]}")
    assert [sample.log_bytes for sample in last_samples(folder, 9)] == [52]


def test_runs_are_found_by_id_by_name_and_as_last():
    add_run("a", name="same", created=2)
    add_run("b", name="same", created=1)
    add_run("c", name="same-2", created=3)
    store = RunStore()
    assert [store.find(reference).id for reference in ("b", "same", "last")] == ["b", "a", "c"]
    assert store.unused_name("same") == "same-3"
    with pytest.raises(UserError, match="No run has the id or name"):
        store.find("../runs/a")
