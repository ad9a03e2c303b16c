"""Tests the main ways to a run's GPUs. The rarer ones are in tests/frameworks/test_gpu_choice.py."""

import getpass
import os
import subprocess

import psutil
import pytest
from support.gpu_machine import GpuMachine, gpus_of, why_waiting
from support.shell_runs import eventually, status_of

from trainmedic.launcher.host.gpu_blockers import why_busy
from trainmedic.launcher.host.gpus import Gpu, GpuProcess, GpuState, Reading, visible_gpus
from trainmedic.launcher.host.preferences import Preferences
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.settings.variables import keeping_gpus
from trainmedic.triage.core.errors import UserError

MIB = 1 << 20


@pytest.fixture
def machine(tmp_path):
    return GpuMachine(tmp_path)


@pytest.mark.slow
def test_the_queue_keeps_to_the_shells_gpus_and_a_run_from_another_shell_passes(machine):
    direct = machine.run("--name", "direct", shell="3")
    both = machine.run("--gpu-count", "2", shell="2,3")
    other = machine.run("--queue", shell="GPU-00000003,GPU-00000001-stand-in")
    assert (gpus_of(direct), gpus_of(other)) == ("3", "1")
    assert "GPU 3 is booked by your run direct. Idle now: 2." in why_waiting(both)
    (machine.folder / "go").touch()
    assert gpus_of(both) == "2,3"


def test_the_gpus_that_one_run_has_booked_are_named_together(machine):
    machine.run("--name", "direct", shell="1,3")
    reason = "GPUs 1, 3 are booked by your run direct. Idle now: 0, 2."
    assert reason in why_waiting(machine.run("--gpu-count", "3"))


def test_not_even_force_takes_a_gpu_that_the_shell_leaves_out(machine):
    refusal = machine.run("--force", "--gpus", "0,2", shell="2,3")
    assert "The shell does not allow GPU 0." in refusal
    assert RunStore().listing().runs == []


@pytest.mark.slow
def test_a_small_idle_process_is_ignored_and_others_are_named_and_can_be_overruled(machine):
    pid = os.getpid()
    machine.use((0, pid, 300, 60), (1, pid, 300), (2, pid, 9000), (3, pid, 600))
    first, second = machine.run("--queue", "--name", "first"), machine.run("--gpu-count", "2")
    assert gpus_of(first) == "1"
    used = f"is used by {psutil.Process().name()} (PID {pid}, user {getpass.getuser()})."
    eventually(lambda: "GPU 0" in why_waiting(second))
    assert why_waiting(second) == (
        f"It waits for 2 GPUs to be free for 0 s. GPU 0 {used} GPU 2 {used} GPU 3 {used} "
        "GPU 1 is booked by your run first. Idle now: none."
    )
    assert status_of(second) == "queued"
    assert machine.ask("queue", "--start-anyway", second.id).status == 0
    assert gpus_of(second) == "0,3"


@pytest.mark.parametrize(
    ("processes", "gpu_use", "unlisted_mib", "small_mib", "is_busy"),
    [
        ([(512, 5)], 90, 0, 512, False),
        ([(513, 0)], 0, 0, 512, True),
        ([(100, 6)], 0, 0, 512, True),
        ([(100, 0)], 0, 0, 0, True),
        ([(None, 0)], 0, 0, 512, True),
        ([(100, None)], 0, 0, 512, False),
        ([(100, None)], 50, 0, 512, True),
        ([(100, None)], None, 0, 512, True),
        ([(400, 0)], 0, 900, 512, False),
        ([(400, 0)] * 4, 0, 0, 512, True),
        ([(3000, 0)], 0, 0, 4000, False),
        ([], 0, 1100, 4000, True),
    ],
)
def test_what_makes_a_gpu_busy(processes, gpu_use, unlisted_mib, small_mib, is_busy):
    listed = tuple(GpuProcess(1, mib and mib * MIB, use) for mib, use in processes)
    used = unlisted_mib * MIB + sum(item.memory_bytes or 0 for item in listed)
    state = GpuState(Gpu(0, "GPU-a", None, 8192 * MIB), Reading(gpu_use, used, 20), listed)
    assert bool(why_busy(state, small_mib)) == is_busy


@pytest.mark.parametrize("text", ["", "-1", "1.5", "much", "9" * 5000])
def test_the_size_of_a_small_process_is_a_whole_number(text):
    with pytest.raises(UserError, match="whole number of MiB"):
        Preferences().with_text("small_process_mib", text)


@pytest.mark.parametrize(
    ("variable", "uuids"),
    [
        (None, ["GPU-a", "GPU-b"]),
        ("1", ["GPU-b"]),
        ("MIG-y", ["MIG-y1"]),
        ("MIG-z", []),
        ("MIG-GPU-b/1/0", ["GPU-b"]),
    ],
)
def test_a_mig_id_names_its_slice(variable, uuids):
    devices = [(0, "GPU-a"), (1, "GPU-b"), (1, "MIG-x1"), (1, "MIG-y1")]
    visible = visible_gpus([Gpu(*device, None, None) for device in devices], variable)
    assert [gpu.uuid for gpu in visible] == uuids


@pytest.mark.parametrize(
    ("before", "snippet", "after"),
    [
        ("2,3", "export CUDA_VISIBLE_DEVICES=$(echo 0,2)", "2,3"),
        ("12,3", "export CUDA_VISIBLE_DEVICES=2", "12,3"),
        ("2,3", "set -u; unset CUDA_VISIBLE_DEVICES", "2,3"),
        ("", "CUDA_VISIBLE_DEVICES=0", ""),
        ("2,3", "CUDA_VISIBLE_DEVICES=3 # one is enough", "3"),
        ("2,3", "set -u; CUDA_VISIBLE_DEVICES=", ""),
        ("2,3", "CUDA_VISIBLE_DEVICES=-1", "-1"),
        (None, "export CUDA_VISIBLE_DEVICES=1", "1"),
    ],
)
def test_a_snippet_can_give_up_gpus_but_not_take_others(before, snippet, after):
    env = {"PATH": os.defpath} | ({} if before is None else {"CUDA_VISIBLE_DEVICES": before})
    script = f"set -e\n{keeping_gpus(snippet)}\nprintenv CUDA_VISIBLE_DEVICES"
    shell = subprocess.run(["bash", "-c", script], env=env, capture_output=True, check=True)
    assert shell.stdout.decode() == f"{after}\n"
    assert (b"the set-up snippet chose GPUs" in shell.stderr) == (before == after)
