"""The launchers' lines here were captured from DeepSpeed, ms-swift, LLaMA-Factory and accelerate."""

import base64
import json
import subprocess
import sys

import pytest
from support.recovering import (
    LAUNCHER_OPTIONS,
    OUT_OF_MEMORY,
    REST,
    changes_of,
    command_of,
    crash,
    report_of,
)

from trainmedic.launcher.actions.public_json import report_json
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.settings import to_record

PYTHON = "/env/bin/python"
SWIFT = "/env/lib/python3.11/site-packages/swift/cli/sft.py"


def deepspeed_start(hosts, program, port=29500):
    world = base64.urlsafe_b64encode(json.dumps(hosts).encode()).decode()
    return (
        f"[2026-12-31 09:25:12,899] [INFO] [runner.py:618:main] cmd = {PYTHON} -u -m "
        f"deepspeed.launcher.launch --world_info={world} --master_addr=127.0.0.1 "
        f"--master_port={port} --enable_each_rank_log=None --log_level=info {program}\n"
    )


def deepspeed_end(script, *words):
    rank = [PYTHON, "-u", script, "--local_rank=0", *words]
    start = "[2026-12-31 09:25:23,878] [ERROR] [launch.py:259:sigkill_handler]"
    return f"{start} {rank} exits with return code = 1\n"


def failed_process(command, caller):
    error = subprocess.CalledProcessError(1, command)
    return crash(caller, f"subprocess.CalledProcessError: {error}\n")


@pytest.mark.parametrize(
    ("hosts", "port", "flags"),
    [
        ({"localhost": [0, 1]}, 29500, "--num_gpus 2"),
        ({"localhost": [2, 5]}, 29618, "--include localhost:2,5 --master_port 29618"),
        ({"a": [0], "b": [0]}, 29500, f"--include a:0@b:0 {LAUNCHER_OPTIONS}"),
        ([], 29500, LAUNCHER_OPTIONS),
    ],
)
def test_deepspeeds_inner_command_becomes_the_users(hosts, port, flags):
    log = deepspeed_start(hosts, "train.py --betas 0.9 0.95", port) + crash()
    assert " ".join(command_of(log)) == f"deepspeed {flags} train.py --betas 0.9 0.95"


def test_deepspeeds_last_line_settles_what_its_first_leaves_open():
    start = deepspeed_start({"localhost": [0]}, "train.py --note a b") + crash()
    end = deepspeed_end("train.py", "--note", "a b")
    assert command_of(start)[3:] == ["train.py", "--note", "⟨a b⟩"]
    assert command_of(start + end) == ["deepspeed", "--num_gpus", "1", "train.py", "--note", "a b"]
    assert command_of(crash() + end) == ["deepspeed", LAUNCHER_OPTIONS, "train.py", "--note", "a b"]


def test_the_shells_line_wins_over_the_launchers():
    inner = deepspeed_start({"localhost": [0, 1]}, "train.py --lr 1")
    log = f"+ deepspeed train.py --lr 1\n{inner}{crash()}"
    assert command_of(log) == ["deepspeed", "train.py", "--lr", "1"]


@pytest.mark.parametrize("flag", ["micro_train_batch_size", "train.micro_batch_size"])
def test_openrlhf_is_fixed_with_its_own_releases_option(flag):
    program = f"--module openrlhf.cli.train_sft --{flag} 8"
    log = deepspeed_start({"localhost": [0]}, program) + OUT_OF_MEMORY
    assert changes_of(log)[0] == {flag: "4"}


def test_swifts_inner_command_becomes_the_users():
    log = (
        f"run sh: `{PYTHON} -m torch.distributed.run --nproc_per_node 2 --master_port 29617 {SWIFT}"
        ' --dataset one two --system You are kind. --model_kwargs {"a": false}`\n'
    )
    settings = report_of(log + OUT_OF_MEMORY).settings
    assert settings.env == {"NPROC_PER_NODE": "2", "MASTER_PORT": "29617"}
    options = ("--dataset", "one", "two", "--system", "⟨You are kind.⟩", "--model_kwargs")
    assert settings.command == ("swift", "sft", *options, '{"a": false}')


def test_swifts_line_without_its_end_is_marked():
    log = f"run sh: `{PYTHON} {SWIFT} --model a/b\n{OUT_OF_MEMORY}"
    assert command_of(log) == ["swift", "sft", "--model", "a/b", REST]


def test_llamafactorys_inner_command_becomes_the_users():
    torchrun = "torchrun --nnodes 1 --node_rank 0 --nproc_per_node 2 --master_addr 127.0.0.1"
    inner = f"{torchrun} --master_port 48659 /src/llamafactory/launcher.py a.yaml seed=1".split()
    settings = report_of(failed_process(inner, "llamafactory/launcher.py")).settings
    assert settings.command == ("llamafactory-cli", "train", "a.yaml", "seed=1")
    assert settings.env == {"FORCE_TORCHRUN": "1", "NPROC_PER_NODE": "2"}


def test_only_a_launchers_failed_process_is_the_run():
    inner = [PYTHON, "train.py", "--note", "a b"]
    by_accelerate = command_of(failed_process(inner, "accelerate/commands/launch.py"))
    assert by_accelerate == ["accelerate", "launch", LAUNCHER_OPTIONS, *inner[1:]]
    assert command_of(failed_process(inner, "reward.py")) is None
    assert command_of(failed_process(["ninja", "-v"], "accelerate/commands/launch.py")) is None


def test_hydras_list_gives_the_command_of_any_script():
    log = "Error executing job with overrides: ['data.batch_size=64', 'name=a b']\n" + crash()
    assert command_of(log) == ["python3", "/src/train.py", "data.batch_size=64", "name=a b"]
    assert changes_of(log)[0] == {"data.batch_size": "32"}
    assert command_of(log.replace("b']", "b")) == [*command_of(log)[:3], REST]


@pytest.mark.parametrize(
    ("start", "words", "env"),
    [
        ("(rl) me@box:~/x$ python train.py --lr 1", ["--lr", "1"], {}),
        ("[me@box x]# A=1 nohup python train.py 'a b' > out 2>&1 &", ["a b"], {"A": "1"}),
        ("$ export A=1\n$ cd x && python train.py \\\n> --lr 1|tee out", ["--lr", "1"], {"A": "1"}),
        ("```\nA=1 \\\npython train.py \\\n  --lr 1\n```", ["--lr", "1"], {"A": "1"}),
        (
            '$ python train.py --a "$A" b=$B --c ~/c',
            ["--a", '⟨"$A"⟩', "b=⟨$B⟩", "--c", "⟨~⟩/c"],
            {},
        ),
        ("$ python train.py --lr 1 \\", ["--lr", "1", REST], {}),
        ('Running entrypoint for job raysubmit_1: python train.py "a b"', ["a b"], {}),
    ],
)
def test_a_typed_command_is_read_as_the_shell_would(start, words, env):
    settings = report_of(f"{start}\n{crash()}").settings
    assert (settings.command, settings.env) == (("python", "train.py", *words), env)


@pytest.mark.parametrize(
    "line",
    [
        "python train.py fails on two GPUs.",
        "python train.py --fp16 does not work for me",
        "$ python -m pip install -U torch",
        "$ grep -r swift sft",
        pytest.param("$ python train.py " + "$( " * 3000, id="nested"),
        "Please run python train.py --help",
    ],
)
def test_prose_and_chores_are_not_the_command(line):
    assert command_of(f"{line}\n{OUT_OF_MEMORY}") is None


def test_a_command_typed_after_the_failure_is_not_its_cause():
    assert command_of(f"{crash()}me@box:~$ python train.py --lr 2\n") is None


def test_secrets_are_withheld_and_the_settings_are_not_trusted():
    key = "9f8e7d6c5b4a" * 3
    log = f"+ export WANDB_API_KEY={key}\n+ /tmp/x/python train.py --hub_token {key[::-1]}\n"
    report = report_of(log + crash())
    assert report.settings.env == {"WANDB_API_KEY": "<secret:WANDB_API_KEY>"}
    assert report.settings.command[-1] == "<secret:HUB_TOKEN>"
    assert report.settings.trusted == "none"
    assert key not in str(report_json(report.findings, report.settings))
    assert "log_origin" not in to_record(report.settings)


def test_a_program_that_reads_only_its_file_gets_no_argument():
    dump = "".join(f"field_{number}=0,\n" for number in range(20))
    dump = f"TrainingArguments(\n{dump}lr_scheduler_type=linear,\nper_device_train_batch_size=4,\n)"
    flags = "--per_device_train_batch_size 4 --seed 1 --output_dir out"
    assert changes_of(f"$ python train.py {flags}\n{dump}\n{crash()}")
    fixes = report_of(f"$ python train.py all.json\n{dump}\n{crash()}").findings[0].fixes
    assert {fix.command for fix in fixes if fix.changes} == {None}


WATCHED_DIAGNOSIS = """
import sys
from trainmedic.launcher.diagnosis.of_log import diagnose_log
from trainmedic.triage.reading.files import read_text

def watch(event, details):
    if event == "subprocess.Popen" or (event == "open" and "theirs" in str(details[0])):
        print(event, details[0])

sys.addaudithook(watch)
for log in sys.argv[1:]:
    report = diagnose_log(read_text(log))
    assert any(fix.command for fix in report.findings[0].fixes), log
"""


def test_nothing_that_a_command_names_is_read_or_run(tmp_path):
    (tmp_path / "theirs.py").write_text("import argparse\n")
    for name in ("theirs.yaml", "theirs.json"):
        (tmp_path / name).write_text('{"batch_size": 2}')
    sizes = "--per_device_train_batch_size 8 --gradient_accumulation_steps 1"
    commands = (
        f"python {tmp_path}/theirs.py --config theirs.yaml --batch_size 8",
        f"swift sft theirs.yaml {sizes} --deepspeed theirs.json",
        f"trl sft --config {tmp_path}/theirs.yaml {sizes}",
        "llamafactory-cli train theirs.yaml per_device_train_batch_size=8"
        " gradient_accumulation_steps=1",
        f"python3 {tmp_path}/theirs.py actor_rollout_ref.model.path=m data.train_batch_size=8",
        "python3 -m verl.trainer.main config=theirs.yaml"
        " worker.actor.micro_batch_size_per_device_for_update=8",
    )
    logs = [f"+ {command}\n{OUT_OF_MEMORY}" for command in commands]
    watched = [sys.executable, "-c", WATCHED_DIAGNOSIS, *logs]
    assert subprocess.check_output(watched, cwd=tmp_path, text=True) == ""


def test_this_machines_variables_do_not_count(monkeypatch):
    log = f"+ swift sft --model a/b --per_device_train_batch_size 8\n{OUT_OF_MEMORY}"
    monkeypatch.setenv("NPROC_PER_NODE", "7")
    assert not resolve(report_of(log).settings, "command").is_given("NPROC_PER_NODE")


def test_a_paste_without_a_command_does_not_load_the_readers():
    code = f"{WATCHED_DIAGNOSIS}\ndiagnose_log(read_text({crash()!r}))\nprint(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in loaded if ".recovery." in name or "tree_sitter" in name] == []
