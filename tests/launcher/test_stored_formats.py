"""Users have folders like these: a new format adds a fixture, and leaves the old ones alone."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from trainmedic.launcher.host.preferences import Preferences, stored_preferences
from trainmedic.launcher.host.presets import kept_draft, saved_presets
from trainmedic.launcher.host.process_ids import ProcessId
from trainmedic.launcher.monitoring.metrics.collector import Collector
from trainmedic.launcher.runs.members import recorded_members
from trainmedic.launcher.runs.notices import notices
from trainmedic.launcher.runs.origin import origin
from trainmedic.launcher.runs.record import RunPolicy
from trainmedic.launcher.runs.samples import last_samples
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.supervision.queue import Entry, Queue


@pytest.fixture(autouse=True)
def format_1(home):
    shutil.copytree(Path(__file__).parents[1] / "fixtures/home-format-1", home, dirs_exist_ok=True)


def test_a_run_from_the_queue_opens_whole():
    run = RunStore().find("lr-sweep")
    assert (run.status, run.note, run.gpus) == ("succeeded", "the baseline", (0,))
    assert (run.output, run.settings.pre_command) == ("/srv/project/out", "umask 077")
    assert run.policy == RunPolicy(is_queued=True, gpu_count=1, retries=2, stall_minutes=30)
    assert run.seconds == pytest.approx(2.18, abs=0.01)
    assert origin(run).versions == {"python": "3.11.7", "numpy": "2.4.6"}
    assert [item.id for item in notices(run)] == ["edited-since-queueing"]
    assert recorded_members(run.folder) == [run.state.trainer]
    metrics, _ = Collector(run.log, run).read(run)
    assert metrics["critic/rewards/mean"].values.tolist() == [0.25, 0.5]
    (reading,) = last_samples(run.folder, 1)[0].gpus
    assert (reading.celsius, reading.throttled_by) == (91, "heat")


def test_presets_preferences_and_the_queue_open_whole(home):
    presets, problems = saved_presets()
    assert (presets["mine"].command, problems) == (("python3", "train.py", "--lr", "0.1"), [])
    assert kept_draft() == presets["mine"]
    assert stored_preferences() == Preferences(allowed_gpus="0,1", free_seconds=0)
    # That queue serves only while a run of this boot waits in it.
    entry = Entry("waiting", ProcessId.own(), [1], 1, None)
    stored = json.loads((home / "queue.json").read_text())
    (home / "queue.json").write_text(json.dumps(stored | {"entries": [asdict(entry)]}))
    assert (Queue.load().entries, len(Queue.load().free_since)) == ([entry], 2)
