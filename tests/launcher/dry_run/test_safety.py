"""A dry run sees no GPU, starts no Ray, writes only to its scratch folder, and leaves nothing."""

import signal
import subprocess
import sys

import psutil
import pytest
from support.clicking import wait_until
from support.command_line import EXECUTABLE

from trainmedic.launcher.dry_run import landlock
from trainmedic.launcher.dry_run.process import Control

needs_landlock = pytest.mark.skipif(not landlock.version(), reason="the kernel has no Landlock")

# It leaves a daemon behind, whose command line holds the project's folder, and then hangs.
HANGS = """
import os, subprocess, sys, time
daemon = [sys.executable, "-c", "import os, time; os.fork() or time.sleep(600)", os.getcwd()]
subprocess.run(daemon, start_new_session=True, env={})
print("hanging")
time.sleep(600)
"""


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def daemons(project):
    listed = psutil.process_iter(["cmdline"])
    return [item for item in listed if (item.info["cmdline"] or [""])[-1] == str(project)]


def is_hanging(temporary):
    return any("hanging" in log.read_text() for log in temporary.glob("*/output.log"))


def test_the_program_finds_what_it_wrote_and_the_real_files_stay(dry, project, temporary, tmp_path):
    (project / "old").mkdir()
    for name in ("notes.txt", "old/weights", "gone.txt", "moved.txt"):
        (project / name).write_text("mine\n")
    (project / "helper.py").write_text("")
    code = f"""
        import logging, os, pathlib, shutil, helper
        os.makedirs("out/deep", exist_ok=True)
        pathlib.Path("out/deep/a.tmp").write_text("new")
        os.replace("out/deep/a.tmp", "out/deep/a")
        logging.FileHandler("out/log")
        with open("notes.txt", "a") as file: file.write("more")
        shutil.copy("notes.txt", {str(tmp_path / "elsewhere")!r})
        shutil.rmtree("old")
        os.remove("gone.txt")
        os.rename("moved.txt", "out/moved.txt")
        print(os.listdir("out/deep"), open("out/deep/a").read(), open("notes.txt").read().split())
        print(sorted(os.listdir("out")), open("out/moved.txt").read())
    """
    before = contents(project)
    result = dry(code)

    assert result.log == "['a'] new ['mine', 'more']\n['deep', 'log', 'moved.txt'] mine\n\n"
    (project / "train.py").unlink()
    assert (contents(project), list(temporary.iterdir())) == (before, [])
    assert not (tmp_path / "elsewhere").exists()


def test_a_write_into_a_missing_folder_fails_as_it_would_in_the_run(dry):
    (error, *_) = dry("open('absent/log.txt', 'w')").findings
    assert (error.severity, error.kind) == ("error", "access")


@needs_landlock
def test_a_write_by_native_code_or_another_program_is_refused_and_is_no_error(dry, project):
    result = dry(
        """
        import os, pyarrow
        os.system("echo x > by_shell")
        pyarrow.OSFile("by_arrow", "w")
        """
    )
    assert list(project.iterdir()) == [project / "train.py"]
    assert (result.ending, [item.id for item in result.own_findings]) == (
        "incomplete",
        ["dry-run-incomplete"],
    )
    assert "writes outside the scratch folder" in result.reason


def test_no_gpu_is_seen_whatever_the_settings_the_snippet_or_the_script_say(dry):
    code = """
        import os
        print(repr(os.environ["CUDA_VISIBLE_DEVICES"]), os.environ["MINE"], os.environ["WANDB_MODE"])
        os.environ["CUDA_VISIBLE_DEVICES"] = "3"
        os.system('echo "[$CUDA_VISIBLE_DEVICES]"')
    """
    snippet = "export CUDA_VISIBLE_DEVICES=2 MINE=set"
    result = dry(code, gpus=(0,), env={"WANDB_MODE": "online"}, pre_command=snippet)
    assert result.log == "'' set disabled\n[]\n"


@pytest.mark.parametrize(
    "code",
    [
        # Even without the guard, these would start nothing.
        "import ray; ray.init(no_such_option=1)",
        "import os; os.system('ray start --help')",
        "import subprocess; subprocess.run(['/absent/ray', 'start'])",
    ],
)
def test_it_ends_where_the_program_would_start_ray(dry, code):
    result = dry(code)
    assert (result.ending, "starts Ray" in result.reason) == ("incomplete", True)


def test_a_snippet_that_starts_a_server_is_not_run(dry):
    result = dry("print('ran')", pre_command="sleep 600 &")
    assert (result.ending, result.log) == ("not-run", "")


def test_cancelling_leaves_no_process_and_no_file(dry, project, temporary):
    seen = []

    def is_wanted():
        seen.extend(daemons(project) if is_hanging(temporary) else ())
        return not seen

    result = dry(HANGS, control=Control(is_wanted=is_wanted))
    assert (result.ending, result.own_findings) == ("cancelled", [])
    assert (daemons(project), list(temporary.iterdir())) == ([], [])


def test_the_time_limit_ends_it_with_a_warning(dry, project, temporary):
    result = dry(HANGS, control=Control(seconds=0.5))
    assert [(item.id, item.severity) for item in result.own_findings] == [
        ("dry-run-incomplete", "warning")
    ]
    assert "time limit" in result.reason
    assert (daemons(project), list(temporary.iterdir())) == ([], [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_when_trainmedic_itself_is_ended(qapp, project, temporary, number):
    (project / "train.py").write_text(HANGS)
    command = [EXECUTABLE, "dry-run", "--", sys.executable, "train.py"]
    with subprocess.Popen(command, cwd=project, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: is_hanging(temporary) and daemons(project))
        process.send_signal(number)
    wait_until(lambda: not daemons(project) and not list(temporary.iterdir()))


def test_the_hubs_cache_is_read_through_a_mirror(dry, tmp_path):
    repo = tmp_path / "hf/hub/models--a--b"
    for name in ("blobs", "refs", "snapshots/abc"):
        (repo / name).mkdir(parents=True)
    (repo / "blobs/1").write_text("cached")
    (repo / "refs/main").write_text("abc")
    (repo / "snapshots/abc/config.json").symlink_to("../../blobs/1")
    code = """
        import os
        os.chdir(os.environ["HF_HUB_CACHE"] + "/models--a--b")
        print(open("snapshots/abc/config.json").read())
        open("refs/main", "w").write("newer")
        open("blobs/2", "w")
    """
    before = contents(repo)
    assert dry(code, env={"HF_HOME": str(tmp_path / "hf")}).log == "cached\n"
    assert contents(repo) == before
