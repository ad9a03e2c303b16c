"""The values at a crash in real runs: the switch, the queue, findings and signatures."""

import sys

import pytest
from support.checking import write_files
from support.recording import by_name
from support.shell_runs import ended, eventually

from trainmedic.launcher.actions.public_json import run_json
from trainmedic.launcher.actions.report import run_report
from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.diagnosis.crash_values import recorded_crashes
from trainmedic.launcher.host.preferences import Preferences
from trainmedic.launcher.runs.record import RunPolicy
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.settings import Settings
from trainmedic.launcher.supervision.stored_launch import stored_launch
from trainmedic.triage.core.errors import UserError

TRAIN = """
def split(rows, parts):
    raise ValueError("The flux is uneven")
def main(parts):
    split([1, 2, 3], parts * 2)
main(2)
"""
SIGNATURE = """
format = 1
[[signature]]
id = "uneven-flux"
kind = "batch-size"
match = ["The flux is uneven"]
title = "{{ variable('rows').length }} rows, {{ variable('parts').summary }} parts, {{ variable('other') }}"
explanation = "{{ variables | selectattr('name', 'eq', 'parts') | map(attribute='number') | list }}"
source = "train.py"
examples = ["ValueError: The flux is uneven"]
"""
TRANSIENT = "The server socket has failed to listen on any local network address. port: 29500, useIpv6: 0, code: -98, name: EADDRINUSE, message: address already in use"
SWITCH = "TRAINMEDIC_RECORD_VALUES"


def started(folder, policy=None, **settings):
    (folder / "train.py").write_text(TRAIN)
    settings = Settings((sys.executable, "train.py"), str(folder), **settings)
    return start(Launch(settings, policy=policy or RunPolicy()))


def test_a_finding_and_a_signature_get_the_values_and_no_record_names_the_hook(tmp_path, home):
    write_files(home, {"signatures/own.toml": SIGNATURE})
    run = ended(started(tmp_path, env={"PYTHONPATH": "/mine"}))
    report = run_report(run)
    cause = report.findings[0]
    assert (cause.title, cause.explanation[:6]) == ("3 rows, 4 parts, None", "[4, 2]")
    assert [frame.function for frame in cause.crash_values] == ["main", "split"]
    texts = [path.read_text() for path in run.folder.glob("*.json")]
    assert [
        text for text in (*texts, str(run_json(run, report.findings))) if "values_hook" in text
    ] == []


@pytest.mark.parametrize(
    ("preference", "env", "is_recorded"),
    [(False, {}, False), (True, {SWITCH: "0"}, False), (False, {SWITCH: "true"}, True)],
)
def test_the_runs_variable_beats_the_preference(tmp_path, preference, env, is_recorded):
    Preferences(record_values=preference).save()
    assert bool(recorded_crashes(ended(started(tmp_path, env=env)))) == is_recorded


def test_an_automatic_retry_records_into_its_own_folder(tmp_path):
    script = "import os\ntries = len(os.listdir())\nopen(str(tries), 'w').close()\n"
    (tmp_path / "train.py").write_text(f"{script}raise RuntimeError({TRANSIENT!r})")
    settings = Settings((sys.executable, "train.py"), str(tmp_path))
    first = ended(start(Launch(settings, policy=RunPolicy(retries=1))))
    (retry,) = eventually(lambda: [run for run in RunStore().listing().runs if run.parent])
    frames = [recorded_crashes(run)[0].frames[-1] for run in (first, ended(retry))]
    assert [by_name([frame])["tries"].number for frame in frames] == [1, 2]


def test_an_unclear_switch_is_refused(tmp_path):
    with pytest.raises(UserError, match=f"{SWITCH} is 1 or 0, not 'maybe'"):
        started(tmp_path, env={SWITCH: "maybe"})
    assert not RunStore().listing().runs


def test_it_survives_the_queue_and_a_snippet_that_replaces_pythonpath(tmp_path):
    policy = RunPolicy(is_queued=True, gpu_count=0)
    run = started(tmp_path, policy, pre_command="export PYTHONPATH=/mine; sleep 0.3")
    recovered = stored_launch(run)[0].spec.env
    assert recovered["TRAINMEDIC_VALUES_FOLDER"] == str(run.folder / "values")
    assert [crash.exception for crash in recorded_crashes(ended(run))] == ["ValueError"]
