"""An interpreter that fails is asked once, since it may take a long time to do so."""

import os
from dataclasses import replace

import pytest
from support.checking import check, write_files
from support.command_line import trainmedic

from trainmedic.launcher.host import probes
from trainmedic.launcher.host.app_log import LOG_NAME
from trainmedic.launcher.settings import Settings


@pytest.fixture
def broken(tmp_path):
    """Its interpreter adds a line to `asked` whenever a probe starts it."""
    script = f'#!/bin/sh\ncase "$1" in */probes/*) echo >> {tmp_path}/asked; exit 1;; esac\n'
    write_files(tmp_path, {"env/bin/python": script, "env/lib/python3.11/site-packages/a.py": ""})
    (tmp_path / "env/bin/python").chmod(0o755)
    return Settings(
        (str(tmp_path / "env/bin/python"), "-m", "verl.trainer.main_ppo"), str(tmp_path)
    )


def times_asked(folder, name="asked"):
    return len((folder / name).read_text())


def test_the_checks_and_the_launch_of_another_process_share_one_failure(broken, tmp_path, home):
    assert "unchecked-modules" in [item.id for item in check(broken)]
    result = trainmedic("run", "--force", "--wait", "--", *broken.command, cwd=tmp_path)
    assert (result.status, times_asked(tmp_path)) == (0, 1)
    assert "The probe packages failed" in (home / LOG_NAME).read_text()


def test_it_is_asked_again_after_an_install_a_new_variable_or_some_time(
    broken, tmp_path, monkeypatch
):
    check(broken)
    os.utime(tmp_path / "env/lib/python3.11/site-packages", (0, 0))
    check(broken)
    check(replace(broken, env={"LD_LIBRARY_PATH": "/opt/lib"}))
    assert times_asked(tmp_path) == 3
    monkeypatch.setattr(probes, "_RETRY_SECONDS", 0)
    with pytest.raises(probes.ProbeFailed):
        probes.packages(broken)
    assert times_asked(tmp_path) == 4


def test_condas_activation_runs_once_for_many_checks(broken, tmp_path):
    files = {"conda-meta/history": "", "etc/conda/activate.d/a.sh": f"echo >> {tmp_path}/sourced"}
    write_files(tmp_path / "env", files)
    for _ in range(3):
        check(broken)
    assert times_asked(tmp_path, "sourced") == 1
