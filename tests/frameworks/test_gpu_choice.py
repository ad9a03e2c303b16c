"""Holds the GPUs that the queue books against those that the trainer really gets."""

import os
import sys

import pytest
from support.gpu_machine import HOLD, GpuMachine, gpus_of, why_waiting
from support.shell_runs import ended, eventually, status_of

from trainmedic.launcher.runs.record import Run
from trainmedic.launcher.runs.samples import read_header
from trainmedic.launcher.runs.store import RunStore

SLICES = "MIG-00000100-stand-in", "MIG-00000102-stand-in"
PRINT = "import os\nos.write(1, f\"gpus={os.environ['CUDA_VISIBLE_DEVICES']}\\n\".encode())\n"
ACCELERATE_CONFIG = """\
compute_environment: LOCAL_MACHINE
distributed_type: 'NO'
gpu_ids: '{}'
mixed_precision: 'no'
num_machines: 1
num_processes: 1
use_cpu: false
"""


@pytest.fixture
def machine(tmp_path):
    (tmp_path / "train.py").write_text(PRINT)
    return GpuMachine(tmp_path)


def variable(value):
    return "--env", f"CUDA_VISIBLE_DEVICES={value}"


def waits_for_and_gets(machine, gpus, *flags, **how):
    """Shows that the queue waits for the last of these GPUs, and that the trainer gets them."""
    machine.use((gpus[-1], os.getpid()))
    run = machine.run("--queue", *flags, **how)
    assert f"GPU {gpus[-1]} is used by" in why_waiting(run)
    machine.use()
    assert gpus_of(run) == gpus
    assert ",".join(map(str, Run.load(run.folder).gpus)) == gpus


def finding_of(machine, check_id, *words, shell=None):
    findings = machine.ask("check", "--json", *words, shell=shell).json["findings"]
    return next((item for item in findings if item["id"] == check_id), None)


def test_uuids_in_the_runs_variables_become_their_numbers(machine):
    waits_for_and_gets(machine, "3,1", *variable("GPU-00000003-stand-in,GPU-00000001"))


@pytest.mark.parametrize("value", ["", "-1"])
@pytest.mark.parametrize("is_from_shell", [True, False])
def test_a_run_whose_gpus_are_hidden_gets_and_books_none(machine, value, is_from_shell):
    flags, shell = ((), value) if is_from_shell else (variable(value), None)
    assert gpus_of(machine.run("--queue", *flags, shell=shell)) == value
    assert gpus_of(machine.run("--gpu-count", "4")) == "0,1,2,3"


def test_a_run_that_asks_for_no_gpu_sees_none(machine):
    assert gpus_of(machine.run("--gpu-count", "0")) == ""


@pytest.mark.parametrize(
    ("flags", "shell", "error"),
    [
        (("--gpu-count", "3"), "2,3", "may use 2. The shell has CUDA_VISIBLE_DEVICES=2,3."),
        (("--gpu-count", "1"), "", "allows none"),
        (("--queue",), "GPU-unknown", "names a GPU that is not there"),
        (("--queue", *variable("GPU-0000")), None, "names a GPU that is not there"),
        (("--queue", *variable("GPU-00000001")), "2,3", "does not allow GPU 1"),
        (("--sweep", "lr=1,2", "--force", "--gpus", "1"), "2,3", "does not allow GPU 1"),
        (("--setup", "export CUDA_VISIBLE_DEVICES=0"), "2,3", "`0` from the set-up snippet"),
        (("--gpus", "1", "--setup", "export CUDA_VISIBLE_DEVICES=0"), None, "was not chosen"),
    ],
)
def test_a_launch_that_cannot_have_its_gpus_says_why(machine, flags, shell, error):
    assert error in machine.run(*flags, shell=shell)
    assert RunStore().listing().runs == []


def test_mig_slices_are_kept_and_booked_each_by_itself(tmp_path):
    machine = GpuMachine(tmp_path, STAND_IN_MIG="2")
    first = machine.run("--queue", "--name", "first", shell=SLICES[0])
    same = machine.run("--queue", *variable(SLICES[0]))
    machine.use((102, os.getpid()))
    sibling = machine.run("--queue", *variable(SLICES[1]))
    assert gpus_of(first) == SLICES[0]
    assert [gpu.index for gpu in eventually(lambda: read_header(first.folder)).gpus] == [2]
    assert f"GPU {SLICES[0]} is booked by your run first" in why_waiting(same)
    assert f"GPU {SLICES[1]} is used by" in why_waiting(sibling)
    machine.use()
    assert gpus_of(sibling) == SLICES[1]
    assert gpus_of(machine.run("--gpu-count", "3")) == "0,1,3"
    assert "does not allow GPU 2" in machine.run("--gpus", "2", shell=SLICES[0])
    assert status_of(same) == "queued"


@pytest.mark.parametrize("shell", ["2,3", SLICES[1]])
def test_a_retry_gets_the_same_gpus_whichever_shell_started_the_queue(tmp_path, shell):
    machine = GpuMachine(tmp_path, STAND_IN_MIG="1")
    machine.use((0, os.getpid()))
    machine.run("--queue", shell="0")
    script = (
        "import argparse\nparser = argparse.ArgumentParser()\n"
        "parser.add_argument('--master_port')\nparser.parse_args()\n"
        f"{PRINT}raise OSError(98, 'The server socket has failed to listen on any local network "
        "address. port: 29500, useIpv6: 0, code: -98, name: EADDRINUSE, message: address already "
        "in use')"
    )
    (tmp_path / "train.py").write_text(script)
    command = (sys.executable, "train.py", "--master_port", "29500")
    run = ended(machine.run("--queue", "--retries", "1", shell=shell, command=command))
    (retry,) = eventually(lambda: [r for r in RunStore().listing().runs if r.parent == run.id])
    assert gpus_of(retry) == gpus_of(run) == shell.partition(",")[0]


def test_without_samples_of_processes_the_gpus_own_use_decides(tmp_path):
    machine = GpuMachine(tmp_path, STAND_IN_NO_SAMPLES="1", STAND_IN_UNSUPPORTED="0")
    machine.use((0, os.getpid(), 100), (1, os.getpid(), -1), (2, os.getpid(), 100))
    assert gpus_of(machine.run("--queue")) == "2"


def test_the_preference_decides_what_is_small(machine):
    machine.use((0, os.getpid(), 700))
    run = machine.run("--queue", "--gpus", "0")
    assert "GPU 0 is used by" in why_waiting(run)
    warning = finding_of(machine, "busy-gpus", "--gpus", "0", "--", "true")
    assert "GPU 0 is used by" in warning["explanation"]
    machine.ask("config", "small_process_mib", "800")
    assert gpus_of(run) == "0"


def test_starting_anyway_passes_the_line_but_keeps_to_the_allowed_gpus(machine):
    machine.ask("config", "allowed_gpus", "0,1,2")
    machine.use((2, os.getpid()))
    first, urged = machine.run("--gpu-count", "3"), machine.run("--queue", shell="2,3")
    machine.ask("queue", "--start-anyway", urged.id)
    assert (gpus_of(urged), status_of(first)) == ("2", "queued")
    eventually(lambda: status_of(urged) == "running")
    assert "is not in the queue" in machine.ask("queue", "--start-anyway", urged.id).err


@pytest.mark.parametrize("snippet", ["export CUDA_VISIBLE_DEVICES=2,3", "source env.sh"])
def test_the_queue_waits_for_the_gpus_that_the_snippet_names(machine, snippet):
    (machine.folder / "env.sh").write_text("first=2\nexport CUDA_VISIBLE_DEVICES=$first,3\n")
    waits_for_and_gets(machine, "2,3", "--setup", snippet)


def test_gpus_that_a_snippet_computes_give_way_to_those_of_the_queue(machine):
    snippet = f"export CUDA_VISIBLE_DEVICES=$({sys.executable} -c 'print(0)')"
    run = machine.run("--queue", "--setup", snippet, shell="2,3")
    assert gpus_of(run) == "2"
    assert "the set-up snippet chose GPUs 0" in run.log.read_text()


@pytest.mark.parametrize(
    "command", [("bash", "train.sh"), ("env", "CUDA_VISIBLE_DEVICES=3", *HOLD)]
)
def test_the_queue_waits_for_the_gpus_that_the_command_names(machine, command):
    (machine.folder / "train.sh").write_text(f"CUDA_VISIBLE_DEVICES=3 {sys.executable} train.py\n")
    waits_for_and_gets(machine, "3", command=command)


def test_a_direct_run_books_the_gpus_that_its_snippet_names(machine):
    assert gpus_of(machine.run("--setup", "export CUDA_VISIBLE_DEVICES=0,2")) == "0,2"
    assert gpus_of(machine.run("--gpu-count", "2")) == "1,3"


@pytest.fixture
def accelerate(framework_python, machine):
    """Gives a release that sets CUDA_VISIBLE_DEVICES even where torch has no CUDA."""
    default = machine.folder / "cache/accelerate/default_config.yaml"
    default.parent.mkdir(parents=True)
    default.write_text(ACCELERATE_CONFIG.format(1))
    for name, ids in (("three", 3), ("all", "all")):
        (machine.folder / f"{name}.yaml").write_text(ACCELERATE_CONFIG.format(ids))
    return framework_python("llamafactory").with_name("accelerate"), "launch"


@pytest.mark.parametrize(
    ("flags", "gpus"),
    [
        ((), "1"),
        (("--config_file", "three.yaml"), "3"),
        (("--config_file", "three.yaml", "--gpu-ids=2"), "2"),
    ],
)
def test_the_queue_waits_for_accelerates_gpu_ids(machine, accelerate, flags, gpus):
    waits_for_and_gets(machine, gpus, command=(*accelerate, *flags, "train.py"))


@pytest.mark.parametrize("flags", [("--config_file", "all.yaml"), ("--gpu_ids", "all"), ("--cpu",)])
def test_accelerate_without_gpu_ids_takes_what_the_queue_gives(machine, accelerate, flags):
    run = machine.run("--queue", shell="2,3", command=(*accelerate, *flags, "train.py"))
    assert gpus_of(run) == "2"


def test_gpu_ids_outside_the_shell_are_refused_and_the_fix_works(machine, accelerate):
    command = (*accelerate, "train.py")
    assert "in the default config of accelerate" in machine.run(shell="2,3", command=command)
    assert gpus_of(machine.run("--fix-all", shell="2,3", command=command)) == "2"


def test_the_trl_command_hands_gpu_ids_to_accelerate(machine, accelerate, framework_python):
    trl = framework_python("trl").with_name("trl"), "sft", "--model_name_or_path", "m"
    for flags, gpu in ((("--gpu_ids", "0"), 0), (("--accelerate_config", "three.yaml"), 3)):
        found = finding_of(machine, "gpu-not-allowed", "--", *trl, *flags, shell="2")
        assert found["title"] == f"The shell does not allow GPU {gpu}"


@pytest.fixture
def deepspeed(framework_python, machine):
    machine.env |= {"DS_ACCELERATOR": "cpu", "LOCAL_SIZE": "4"}  # which is its count of devices
    return framework_python("deepspeed").with_name("deepspeed")


@pytest.mark.parametrize(
    ("flags", "gpus"),
    [
        (("--include", "localhost:3,2"), "2,3"),
        (("-i", "localhost:1"), "1"),
        (("--exclude=localhost:0,1,2",), "3"),
        (("--num_gpus", "2"), "0,1"),
    ],
)
def test_the_queue_waits_for_the_gpus_of_deepspeeds_flags(machine, deepspeed, flags, gpus):
    waits_for_and_gets(machine, gpus, command=(deepspeed, *flags, "train.py"))


def test_num_gpus_counts_from_0_whatever_the_shell_says_and_the_fix_works(machine, deepspeed):
    command = (deepspeed, "--num_gpus", "2", "train.py")
    assert "does not allow GPU 0, 1" in machine.run(shell="2,3", command=command)
    assert gpus_of(machine.run("--fix-all", shell="2,3", command=command)) == "2,3"
