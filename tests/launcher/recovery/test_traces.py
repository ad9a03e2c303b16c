"""Runs real shells under `set -x`, and holds the recovered command against what the program got."""

import json
import os
import subprocess
import sys

import pytest
from support.recovering import OUT_OF_MEMORY, REST, STEP, command_of, crash, report_of

PROGRAM = """
import json, os, sys
name = os.path.basename(sys.argv[0])
with open(os.environ["RECORD"] + name, "w") as file:
    json.dump({"words": sys.argv[1:], "env": dict(os.environ), "folder": os.getcwd()}, file)
if "--trains" in sys.argv:
    print("step 1 loss 0.5", flush=True)
if "--fails" in sys.argv:
    raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
"""


@pytest.fixture
def traced(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "python3").symlink_to(sys.executable)
    for name in ("prepare.py", "train.py", "merge.py", "sub/train.py"):
        (tmp_path / name).write_text(PROGRAM)

    def run(script, shell="bash", program="train.py"):
        env = {"PATH": f"{tmp_path}:{os.defpath}", "RECORD": f"{tmp_path}/got-", "LANG": "C.UTF-8"}
        (tmp_path / "run.sh").write_text(f"set -x\n{script}\n")
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        log = subprocess.run([shell, "run.sh"], cwd=tmp_path, env=env, check=False, **output).stdout
        return report_of(log).settings, json.loads((tmp_path / f"got-{program}").read_text())

    return run


@pytest.mark.parametrize(
    "words",
    [
        "--lr 1e-4 --name plain",
        """--note "it's here" --empty '' --quote "'" """,
        """trainer.logger="['console','wandb']" '+a.b={"c": 1}' '~d.e' f='${g.h}'""",
        r"""--tab $'a\tb' --both $'\t\'' --slash 'a\b' --name 模型""",
        "--system 'two\nlines' --glob '*.json' --pipe 'a | b; c' --home '~/x'",
    ],
)
def test_every_word_is_what_the_program_got(traced, words):
    settings, got = traced(f"python3 train.py {words} --fails 2>&1 | tee out.log")
    assert settings.command == ("python3", "train.py", *got["words"])


def test_the_trace_of_tee_is_no_part_of_a_word_that_it_interrupts():
    log = "+ python3 train.py --system 'two\n+ tee out.log\nlines'\n" + OUT_OF_MEMORY
    assert report_of(log).settings.command == ("python3", "train.py", "--system", "two\nlines")


def test_variables_and_the_folder_are_those_of_the_program(traced, tmp_path):
    (tmp_path / "env.sh").write_text("export FROM_FILE=1\n")
    (tmp_path / "activate").write_text("export OF_THE_ENVIRONMENT=1\n")
    settings, got = traced(f"""
        export PLAIN="a b" GONE=1 PATH=$PATH
        LATER=2; export LATER; unset GONE
        source ./env.sh; source ./activate
        here=$(cd / && export INNER=1 && pwd)
        cd {tmp_path}; pushd /; popd; cd sub
        rate=3
        DATA=/data/set
        CUDA_VISIBLE_DEVICES=0,1 nohup python3 train.py --data $DATA --rate $rate --fails
    """)
    names = ("PLAIN", "LATER", "FROM_FILE", "CUDA_VISIBLE_DEVICES")
    assert settings.env == {name: got["env"][name] for name in names}
    assert settings.folder == got["folder"]
    assert settings.command == ("python3", "train.py", *got["words"])


@pytest.mark.parametrize(
    ("script", "program"),
    [
        ("python3 prepare.py; python3 train.py --fails; python3 merge.py", "train.py"),
        ("python3 prepare.py --fails; python3 merge.py --fails", "prepare.py"),
        ("python3 train.py --trains; python3 merge.py --fails", "merge.py"),
        ("python3 prepare.py; python3 train.py --trains; python3 merge.py", "train.py"),
        ("for n in 1 2; do python3 train.py --trains --n $n; done", "train.py"),
        ("python3 train.py --trains; python3 train.py --n 2 --fails", "train.py"),
        ("n=$(python3 prepare.py); python3 train.py; m=$(python3 merge.py)", "train.py"),
        ("eval 'python3 train.py --fails'; echo python3 merge.py; which python3", "train.py"),
    ],
)
def test_of_several_commands_the_one_that_failed_or_trained_counts(traced, script, program):
    settings, got = traced(script, program=program)
    assert settings.command == ("python3", program, *got["words"])


def test_dash_prints_no_quotes_so_that_a_doubt_is_marked(traced):
    words = """--keys '["a", "b"]' --note 'two words' --fails"""
    settings, _ = traced(f"python3 train.py {words}", shell="dash")
    assert settings.command[2:] == ("--keys", '["a", "b"]', "--note", "⟨two words⟩", "--fails")


@pytest.mark.parametrize(
    "log",
    [
        "+ python3 train.py --lr 1 --note 'never clos\n" + crash(),
        "+ python3 train.py --lr 1 --note\n--batch_size 8\n" + crash(),
        "+ python3 train.py --lr 1 --note",
    ],
)
def test_a_truncated_command_ends_in_a_mark(log):
    assert command_of(log) == ["python3", "train.py", "--lr", "1", "--note", REST]


def test_a_command_of_any_length_is_exact_or_marked():
    for length in range(60, 90):
        command = ["python3", "train.py", "--name", "x" * length]
        recovered = command_of(f"+ {' '.join(command)}\nLoading\n{crash()}")
        assert recovered == command or recovered[-1] == REST


def test_a_very_long_list_is_shortened_with_a_mark():
    files = [f"{number}.jsonl" for number in range(150)]
    log = f"+ swift sft --dataset {' '.join(files)} --seed 1\n{OUT_OF_MEMORY}"
    assert command_of(log)[3:] == [*files[:100], "⟨50 more⟩", "--seed", "1"]


def test_a_truncated_command_is_not_taken_to_leave_the_defaults():
    start = "+ python3 -m verl.trainer.main_ppo actor_rollout_ref.rollout.name=vllm"
    error = "\nAssertionError: rollout world_size: 1 is not divisible by infer_tp: 2\n"
    name = "actor_rollout_ref.rollout.tensor_model_parallel_size"
    complete, truncated = (report_of(start + end + error).findings[0] for end in ("", " ..."))
    assert complete.fixes[0].before[name] == "2"
    assert truncated.fixes[0].before[name] is None


def test_a_job_for_ray_keeps_its_flags_and_takes_the_fix_at_its_end():
    job = "python3 -m verl.trainer.main_ppo actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu="
    submit = "ray job submit --no-wait --working-dir . --"
    log = f"+ {submit} {job}8\nRunning entrypoint for job raysubmit_1: {job}8\n{OUT_OF_MEMORY}"
    assert " ".join(report_of(log).findings[0].fixes[0].command).startswith(f"{submit} {job}4")


@pytest.mark.parametrize(
    "output",
    [
        "(TaskRunner pid=7) + python3 solve.py --n 3\n",
        "[prompt] Solve it.\n[response] Like this:\n+ torchrun solve.py --n 3\n[score] 0\n",
        f"{STEP}Completion:\n+ python3 solve.py --n 3\n",
        f"{STEP}Completion:\nme@box:~$ torchrun solve.py --n 3\n",
        "Completion:\n+ python3 solve.py --n 3\n",
    ],
)
def test_what_a_model_wrote_is_not_the_command(output):
    assert command_of(output + crash()) is None
    assert command_of(f"+ python3 train.py\n{output}{crash()}") == ["python3", "train.py"]
