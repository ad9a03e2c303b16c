"""Installs into overlays from the command line, with real pip and wheels from a local index."""

import os
import signal
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest
from support.checking import write_files
from support.command_line import EXECUTABLE, Result
from support.shell_runs import eventually

from trainmedic.app.cli import main
from trainmedic.launcher.runs.notices import notices
from trainmedic.launcher.runs.store import RunStore
from trainmedic.triage.core.numbers import size


@pytest.fixture
def cli(capfd, monkeypatch, tmp_path):
    """Runs the command line in this process, which spares its start."""
    monkeypatch.chdir(tmp_path)

    def run(verb, *words):
        status = main([verb, *map(str, words)])
        return Result(status, *capfd.readouterr())

    return run


@pytest.fixture
def train(cli, environment, tmp_path):
    def run(code, *flags):
        (tmp_path / "train.py").write_text(code)
        command = [environment.python, "-B", "train.py"]
        return cli("run", "--json", "--wait", "--force", *flags, "--", *command).json

    return run


def log_of(run):
    return Path(run["log"]).read_text()


def is_empty(home):
    return not list(home.glob("overlays/*"))


SEES_ALL_KINDS = """
import os, subprocess, sys, time, bs4, soupsieve, lab.old, lab.new
from importlib.metadata import version
print(bs4.VERSION, soupsieve.VERSION, version("soupsieve"), sys.from_pth, flush=True)
subprocess.run([sys.executable, "-B", "-c", "import bs4; print('child')"], check=True)
subprocess.run(["lab-tool"], check=True)
while os.path.exists("hold"): time.sleep(0.02)
"""


@pytest.mark.slow
def test_an_overlay_from_the_crash_to_its_removal(cli, train, environment, index, tmp_path, home):
    environment.add("soupsieve", "1.0")
    environment.add("lab-old", "1.0", files={"lab/old.py": ""})
    environment.add("scraper", "1.0", requires=["soupsieve<3"])
    index.add("soupsieve", "3.0")
    wheels = [
        index.add(
            "beautifulsoup4",
            "4.1",
            files={"bs4.py": "VERSION = '4.1'"},
            requires=["soupsieve>=2", "lab-new"],
        ),
        index.add(
            "lab-new",
            "1.0",
            files={
                "lab/new.py": "def main(): print('tool')",
                "lab.pth": "import sys; sys.from_pth = True",
            },
            scripts="lab-tool = lab.new:main",
        ),
        index.add("soupsieve", "2.0"),
    ]
    before = environment.contents()

    failed = train(SEES_ALL_KINDS, "--retries", "2", "--trust")
    (notice,) = eventually(lambda: notices(RunStore().find(failed["id"])))
    assert notice.id == "no-retry"
    assert failed["findings"][0]["fixes"][0]["packages"] == ["beautifulsoup4"]
    refused = cli("fix", "last")
    assert (refused.status, index.requests) == (2, [])
    assert "nothing was installed. Add --trust." in refused.err

    fixed = cli("fix", "--json", "--trust", "--wait", "last")
    assert [
        line.split()[:-2] for line in fixed.err.splitlines() if line.endswith(("B", "bytes"))
    ] == [
        ["beautifulsoup4", "not", "installed", "4.1"],
        ["lab-new", "not", "installed", "1.0"],
        ["soupsieve", "1.0", "2.0"],  # and not the 3.0 that scraper refuses
    ]
    assert f"The download is {size(sum(path.stat().st_size for path in wheels))}." in fixed.err
    assert log_of(fixed.json) == "4.1 2.0 2.0 True\nchild\ntool\n"
    assert "beautifulsoup4==4.1\n```" in fixed.json["findings"][-1]["explanation"]
    assert environment.contents() == before
    assert train(SEES_ALL_KINDS)["status"] == "failed"
    without = cli("run", "--json", "--wait", "--force", "--no-overlay", "--from", fixed.json["id"])
    assert "No module named 'bs4'" in log_of(without.json)

    (tmp_path / "hold").touch()
    clone = cli("run", "--json", "--force", "--from", fixed.json["id"]).json
    (listed,) = cli("overlays", "--json").json["overlays"]
    assert listed["packages"] == {"beautifulsoup4": "4.1", "lab-new": "1.0", "soupsieve": "2.0"}
    assert set(listed["runs"]) == {fixed.json["id"], clone["id"]}
    assert "Stop it first" in cli("overlays", "--remove", listed["id"]).err
    assert cli("overlays", "--json", "--remove-unused").json["removed"] == []
    cli("stop", clone["id"])
    assert cli("overlays", "--remove", listed["id"]).out == f"Removed {listed['id']}.\n"
    assert is_empty(home)
    assert "Its overlay is gone" in cli("run", "--force", "--from", clone["id"]).err


def test_trust_covers_an_unknown_name_only_if_the_project_states_it(
    cli, train, index, tmp_path, home
):
    index.add("lab-kit", "2.0")
    wheel = index.add("lab-kit", "1.0")
    train("import lab_kit")

    refused = cli("fix", "--trust", "--allow-package", "other", "last")
    assert (refused.status, is_empty(home)) == (2, True)
    assert "add --allow-package lab-kit." in refused.err

    (tmp_path / "requirements.txt").write_bytes(b"\xef\xbb\xbfLab_Kit<2  # ours\r\nnumpy\r\n")
    plan = cli("fix", "--json", "--dry-run", "last").json["install"]
    length = wheel.stat().st_size
    assert plan["wheels"] == [
        {"name": "lab-kit", "version": "1.0", "replaces": None, "size": length}
    ]
    assert (plan["unknown_names"], is_empty(home)) == ([], True)


def test_a_source_package_is_not_built_or_avoided_by_an_ancient_release(
    train, index, tmp_path, home
):
    write_files(tmp_path, {"einops-1.0/setup.py": f"open({str(tmp_path / 'built')!r}, 'w')"})
    with tarfile.open(index.folder / "einops-1.0.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "einops-1.0", "einops-1.0")

    index.add("timm", "0.1")  # pip would settle for this one
    index.add("timm", "1.3", requires=["einops"])

    error = train("", "--trust", "--install", "timm")["error"]

    assert "An overlay takes wheels only" in error
    assert "No matching distribution found for einops" in error
    assert not (tmp_path / "built").exists()
    assert not [path for path in index.requests if path.endswith(".tar.gz")]
    assert is_empty(home)


@pytest.mark.parametrize(
    ("asked", "reason"),
    [
        ("torch>=3", "This would install torch, and an overlay never holds"),
        ("timm", "keeps the installed torch"),
        ("kornia", "This would install nvidia-cublas-cu12, and an overlay never holds"),
        ("einops @ file:///tmp/einops.whl", "A requirement is a package's name"),
    ],
)
def test_what_an_overlay_must_not_hold_is_refused(train, environment, index, home, asked, reason):
    environment.add("torch", "2.0+cpu")
    index.add("torch", "3.0")
    index.add("nvidia-cublas-cu12", "12.0")
    index.add("timm", "1.0", requires=["torch>=3"])
    index.add("kornia", "1.0", requires=["torch", "nvidia-cublas-cu12"])

    assert reason in train("", "--trust", "--install", asked)["error"]
    assert is_empty(home)
    assert not RunStore().listing().runs


def test_a_failed_install_leaves_the_failed_run_as_it_was(cli, train, environment, index, home):
    environment.add("lab", "1.0", files={"lab/__init__.py": ""})
    index.add("lab-kit", "1.0", files={"lab_kit.py": "", "lab/plugin.py": ""})
    failed = train("import lab_kit")

    result = cli("fix", "--trust", "--allow-package", "Lab_Kit", "last")

    assert result.status == 2
    assert "adds files to the environment's `lab`" in result.err
    assert is_empty(home)
    assert cli("show", "--json", "last").json == failed


@pytest.mark.slow
def test_a_terminal_asks_for_a_yes_and_the_name_and_ctrl_c_cancels(train, index, home):
    index.add("lab-kit", "1.0", files={"lab_kit.py": "#" * 4_000_000})
    train("import lab_kit")
    keyboard, terminal = os.openpty()

    with subprocess.Popen(
        [EXECUTABLE, "fix", "last"], stdin=terminal, stderr=subprocess.PIPE, text=True
    ) as process:
        # Words that never come then fail the test, where they would hang it.
        watchdog = threading.Timer(120, process.kill)
        watchdog.start()

        def wait_for(words):
            assert any(words in line for line in process.stderr)

        wait_for("Install them and start? [y/N]")
        index.is_stalled = True
        os.write(keyboard, b"y\n")
        wait_for("type its name:")
        os.write(keyboard, b"lab-kit\n")
        wait_for("Downloading lab-kit 1.0")
        process.send_signal(signal.SIGINT)
        wait_for("The install was cancelled, and nothing was changed.")
    watchdog.cancel()
    os.close(keyboard)
    os.close(terminal)

    assert process.returncode == 130
    assert is_empty(home)
    assert len(RunStore().listing().runs) == 1
