"""Fixes, outcomes and comparisons of real runs, whose values are wherever users keep them."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest
from support.checking import write_files
from support.command_line import trainmedic
from support.shell_runs import ended, eventually, start_script

from trainmedic.launcher.actions.fix import choose_fix, fix_launch
from trainmedic.launcher.actions.launch import launch
from trainmedic.launcher.actions.report import run_report
from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.diagnosis.comparison import differences
from trainmedic.launcher.diagnosis.fix_outcome import fix_outcome
from trainmedic.launcher.host.preferences import Preferences
from trainmedic.launcher.runs.origin import origin
from trainmedic.launcher.settings import Settings
from trainmedic.launcher.supervision.attendance import attended_runs

# A stand-in for ms-swift on a GPU: the larger its batch, the more it fails to allocate.
SWIFT = f"""#!{sys.executable}
import sys
size = int(sys.argv[sys.argv.index("--per_device_train_batch_size") + 1]) if sys.argv[3:] else 8
raise RuntimeError(f"CUDA out of memory. Tried to allocate {{size * 200}}.00 MiB. GPU 0 has a total capacity of 23.5 GiB")
"""


def run_of(folder, *command):
    return ended(start(Launch(Settings(command, str(folder)))))


def test_a_value_in_a_config_file_gets_its_fix_and_a_second_failure_is_the_same(tmp_path):
    config = "model: m\ndataset: d\nper_device_train_batch_size: 8\ngradient_accumulation_steps: 2"
    write_files(tmp_path, {"bin/swift": SWIFT, "swift/__init__.py": "", "c.yaml": config})
    (tmp_path / "bin/swift").chmod(0o755)
    first = run_of(tmp_path, "bin/swift", "sft", "c.yaml")
    cause, fix = choose_fix(first)
    assert fix.changes == {"per_device_train_batch_size": "4", "gradient_accumulation_steps": "4"}
    assert fix.before == {"per_device_train_batch_size": "8", "gradient_accumulation_steps": "2"}
    assert (cause.source, 1600 << 20 in cause.values.values()) == ("signature", True)

    (second,) = launch(fix_launch(first, cause, fix)).runs
    report = run_report(ended(second))
    assert report.findings[0].title != cause.title
    assert report.fix_outcome == "same-failure"
    as_first_released = second.amend(fixed_finding=None)
    assert fix_outcome(as_first_released, report.findings) == "same-failure"
    other = [replace(cause, id="another", title="Something else")]
    assert {fix_outcome(run, other) for run in (report.run, as_first_released)} == {"other-failure"}


def test_compare_names_the_keys_that_differed_at_each_launch(tmp_path):
    def run(config, stage, *words):
        files = {"c.yaml": config, "ds.json": json.dumps({"zero": {"stage": stage}, "same": 1})}
        write_files(tmp_path, files)
        return run_of(tmp_path, "true", "--config", "c.yaml", "--deepspeed", "ds.json", *words)

    runs = [
        run("optim: {lr: 1.0e-3}\nepochs: 3\nseed: 1\nhub_token: swordfish-1", 2),
        run(
            "# edited\noptim: {lr: 0.5}\nepochs: 9\nseed: 1\nhub_token: swordfish-2",
            3,
            "--epochs",
            "3",
        ),
    ]
    (tmp_path / "c.yaml").unlink()
    assert trainmedic("compare", "--json", *(item.id for item in runs)).json["differences"] == {
        "optim.lr": ["0.001", "0.5"],
        "ds.json: zero.stage": ["2", "3"],
    }
    assert not any("swordfish" in path.read_text() for path in runs[0].folder.iterdir())


def test_compare_falls_back_on_digests_for_a_run_of_the_first_release(tmp_path):
    runs = []
    for text in ("lr: 1", "lr: 2"):
        (tmp_path / "c.yaml").write_text(text)
        runs.append(run_of(tmp_path, "true", "--config", "c.yaml"))
    replace(origin(runs[0]), options=None, file_keys={}).save(runs[0])
    assert list(differences(runs)) == ["content of c.yaml"]


def test_a_default_is_compared_with_the_argument_that_changes_it(tmp_path):
    (tmp_path / "t.py").write_text(
        "if 0: p.add_argument('--lr', default=0.1); p.add_argument('--n', default=3)"
    )
    runs = [
        run_of(tmp_path, sys.executable, "t.py", *words)
        for words in ((), ("--lr", "1e-1", "--n", "4"))
    ]
    assert differences(runs) == {"n": ["3", "4"]}


def test_a_notification_has_the_same_findings_as_show(tmp_path):
    Preferences(notify_command=f"cat > {tmp_path}/heard").save()
    run = start_script("echo 'step:1 - loss:1.0'; echo 'step:2 - loss:nan'", tmp_path)
    eventually(lambda: not attended_runs())
    heard = json.loads((tmp_path / "heard").read_text())["findings"]
    assert [item["id"] for item in heard] == ["not-finite"]
    assert heard == trainmedic("show", "--json", run.id).json["findings"]


@pytest.mark.parametrize("module", ["helper", "relay"])
def test_the_first_releases_module_names_still_lead_to_their_code(module, tmp_path):
    """Its supervisors start these. tests/frameworks/test_upgrade.py runs the real ones."""
    run = ended(start_script("true", tmp_path))
    Preferences(notify_command="echo notified >&2").save()
    job = json.dumps({"address": "not an address", "job": {}})
    result = subprocess.run(
        [sys.executable, "-m", f"trainmedic.launcher.runs.{module}", "ended", run.folder],
        input="{}",
        capture_output=True,
        text=True,
        env={**os.environ, "TRAINMEDIC_RAY_JOB": job},
        check=False,
    )
    assert {"helper": "notified", "relay": "is not the address"}[module] in result.stderr
