"""Imports scripts that need variables, start other scripts, activate environments and loop."""

import os
import subprocess
import sys
from dataclasses import replace
from itertools import product

import pytest
from support.importing import bash_passes, import_text

from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.sweep import sweep_members
from trainmedic.launcher.host.environment import for_probes, require_startable
from trainmedic.launcher.scripts.importer import import_file
from trainmedic.launcher.scripts.patcher import patcher_for
from trainmedic.launcher.settings import from_record, require_known, to_record, with_interpreter
from trainmedic.launcher.settings.script_inputs import ScriptInputs
from trainmedic.launcher.settings.secret_placeholders import without_secrets
from trainmedic.triage.core.errors import UserError
from trainmedic.triage.core.findings import Fix

VERL = "python3 -m verl.trainer.main_ppo"


@pytest.mark.parametrize(
    ("text", "unset", "missing"),
    [
        ("torchrun t.py data=$DIR/train.parquet --n $N", ("DIR", "N"), ()),
        (
            "A=$(basename $M); B=$((N * K)); echo $NOISE; torchrun t.py a=${A,,} b=$B",
            ("M", "N", "K"),
            (),
        ),
        ("export OUT=$ROOT/out; cd $TOP; torchrun t.py", ("ROOT", "TOP"), ()),
        ("DIR=$DIR/sub; torchrun t.py d=$DIR", ("DIR",), ()),
        ("torchrun --nproc_per_node=8 $PROGRAM a=1", ("PROGRAM",), ()),
        ('[ -z "$KEY" ] && { echo usage; exit 1; }; torchrun t.py', ("KEY",), ()),
        (': "${M:?}"; torchrun t.py', ("M",), ()),
        ('if [ "$MODE" = a ]; then X=1; fi; torchrun t.py mode=$MODE', ("MODE",), ()),
        ("for lr in $RATES; do torchrun t.py --lr $lr; done", ("RATES",), ()),
        ('n=$1; shift; torchrun t.py --n $n --out $1 "${@:2}"', (), (1, 2)),
        ('main() { torchrun t.py --a $1 --b $2; }; main x "$@"', (), (1,)),
        ("case $1 in train) torchrun t.py;; *) exit 1;; esac", (), (1,)),
        ("while getopts m: o; do M=$OPTARG; done; torchrun t.py --model $M", ("M",), ()),
    ],
)
def test_what_the_command_needs_is_asked_for(text, unset, missing):
    imported = import_text(text)
    assert (imported.unset, imported.missing_arguments) == (unset, missing)
    assert (imported.findings[0].id, imported.findings[0].severity) == ("unset-variables", "error")
    if unset:
        with pytest.raises(UserError):
            require_known(imported.settings)
    arguments = ("train",) * max(missing, default=0)
    answered = import_text(text, variables=dict.fromkeys(unset, "2"), arguments=arguments)
    assert (answered.unset, answered.missing_arguments) == ((), ())
    require_known(answered.settings)


@pytest.mark.parametrize(
    "text",
    [
        'torchrun t.py a=${A:-1} b=${B-} ${C:+--c $C} d=${1:-2} "$@" "${LIST[@]}"',
        'B=$A; if [ -z "$B" ]; then B=1; fi; C=$D; torchrun t.py b=$B c=${C:-2}',
        'if [[ -n $A ]]; then echo yes; fi; [ "$B" == "" ] && echo no; torchrun t.py a=$A b=$B',
        'if [ "$DEBUG" = 1 ]; then A=1; else A=2; fi; [ $E != x ] && A=3; torchrun t.py a=$A',
        'export PYTHONPATH=$PYTHONPATH:src MY_DIRS=x:$MY_DIRS; F="$F -x"; torchrun t.py $F p=$LD_PRELOAD',
        "torchrun t.py --lr 1 $EXTRA a=2 ${MORE} $1",
        "torchrun t.py name=exp${TAG:+-}$TAG",
        "[ a = b ] && SUFFIX=_x; torchrun t.py name=exp$SUFFIX",
        "n=$((n + 1)); ((k++)); unset U; f() { local L; torchrun t.py n=$n k=$k u=$U l=$L a=$1; }; f",
        'torchrun t.py; [ -z "$LATER" ] && exit 1',
    ],
)
def test_what_the_script_leaves_optional_is_empty_as_in_bash(text, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    imported = import_text(text)
    assert (imported.unset, imported.missing_arguments) == ((), ())
    assert [list(imported.settings.command[1:])] == bash_passes(text, tmp_path)
    require_known(imported.settings)


def test_a_variable_can_be_said_to_be_empty():
    imported = import_text("torchrun t.py name=a$TAG", variables={"TAG": ""})
    assert (imported.settings.command[2], imported.findings) == ("name=a", ())


@pytest.mark.parametrize(
    "text",
    [
        'HIDDEN=1; export A=2; B=3 bash -ex sub/inner.sh x "$@"',
        "cd sub; nohup env A=5 ./inner.sh y > log",
        "HIDDEN=1; source sub/inner.sh z",
        ". sub/settings.sh; train $LR",
        "bash sub/settings.sh; torchrun t.py lr=${LR:-none}",
        "A=1 bash -c 'torchrun $A $0 $1' zero one",
    ],
)
def test_another_script_is_followed_as_bash_would(text, tmp_path):
    (tmp_path / "sub").mkdir()
    inner = (
        '#!/bin/bash\ntorchrun t.py "${HIDDEN:-}" "${A:-}" "${B:-}" $(dirname $BASH_SOURCE) "$@"\n'
    )
    (tmp_path / "sub/inner.sh").write_text(inner)
    (tmp_path / "sub/inner.sh").chmod(0o755)
    (tmp_path / "sub/settings.sh").write_text("LR=3\ntrain() { torchrun $1; }\nreturn\nLR=4\n")
    expected = bash_passes(text, tmp_path, "more")
    for saved in (inner, "\ufeff" + inner.replace("\n", "\r\n")):
        (tmp_path / "sub/inner.sh").write_bytes(saved.encode())
        imported = import_text(text, tmp_path, arguments=("more",))
        assert ([list(imported.settings.command[1:])], imported.sourced) == (expected, ())


def test_following_ends_at_a_cycle_a_depth_and_a_pipe(tmp_path):
    (tmp_path / "a.sh").write_text("bash b.sh")
    (tmp_path / "b.sh").write_text("bash a.sh")
    (tmp_path / "deep.sh").write_text("bash deep.sh x$1")
    (tmp_path / "once.sh").write_text('[ -n "$IN" ] && torchrun t.py; [ -z "$IN" ] && IN=1 bash $0')
    os.mkfifo(tmp_path / "pipe.sh")
    with pytest.raises(UserError, match=r"a\.sh starts itself"):
        import_text("bash a.sh", tmp_path)
    with pytest.raises(UserError, match="more than 8 scripts deep"):
        import_text("bash deep.sh", tmp_path)
    assert import_text("bash once.sh", tmp_path).settings.command == ("torchrun", "t.py")
    assert import_text("bash pipe.sh", tmp_path).settings.command == ("bash", "pipe.sh")


def test_a_sourced_file_with_an_unknown_export_is_left_to_the_set_up(tmp_path):
    (tmp_path / "env.sh").write_text("export A=1 B=$(probe)")
    imported = import_text("source env.sh\ntorchrun t.py", tmp_path)
    assert (imported.settings.env, imported.sourced) == ({"A": "1"}, ("source env.sh",))


@pytest.fixture
def environment(tmp_path, monkeypatch):
    """Returns a folder that is laid out as conda's environment `rl`."""
    folder = tmp_path / "miniconda3/envs/rl"
    for part in ("bin", "conda-meta"):
        (folder / part).mkdir(parents=True)
    for program in ("python", "python3", "swift"):
        (folder / "bin" / program).symlink_to(sys.executable)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CONDA_EXE", "MAMBA_ROOT_PREFIX", "CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.mark.parametrize(
    "start",
    [
        "source ~/.bashrc; conda activate rl;",
        'eval "$(conda shell.bash hook)"; conda activate rl || exit 1;',
        "source ~/miniconda3/etc/profile.d/conda.sh; mamba activate rl;",
        "source activate rl;",
        "conda activate miniconda3/envs/rl;",
        ". miniconda3/envs/rl/bin/activate;",
        "WORKON_HOME=~/miniconda3/envs; workon rl;",
        "conda run --no-capture-output -n rl",
    ],
)
def test_an_activation_names_an_interpreter_that_is_not_trusted(start, environment, tmp_path):
    imported = import_text(f"{start} swift sft", tmp_path)
    settings = imported.settings
    assert (settings.interpreter, settings.env) == (f"{environment}/bin/python", {})
    assert (imported.sourced, for_probes(settings).python) == ((), None)
    assert require_startable(settings) == environment / "bin/swift"
    assert for_probes(replace(settings, trusted="all")).python == settings.interpreter


def test_another_interpreter_replaces_all_of_the_activated_one(environment, tmp_path):
    settings = import_text("conda activate rl; PATH=/x:$PATH swift sft", tmp_path).settings
    other = with_interpreter(settings, "/other/bin/python")
    assert (other.command[0], other.env["PATH"].split(":")[:2]) == ("swift", ["/x", "/other/bin"])


@pytest.mark.parametrize(
    ("start", "sourced"),
    [
        ("conda activate rl; conda activate absent", ("conda activate absent",)),
        ("conda activate rl; conda deactivate", ()),
        ("if probe; then conda activate rl; fi", ("conda activate rl",)),
    ],
)
def test_an_environment_that_is_not_certain_is_not_taken(start, sourced, environment, tmp_path):
    imported = import_text(f"{start}; swift sft", tmp_path)
    assert (imported.settings.interpreter, imported.settings.env) == (None, {})
    assert imported.sourced == sourced


def test_a_name_that_two_installations_have_is_not_guessed(environment, tmp_path):
    subprocess.run(["cp", "-a", tmp_path / "miniconda3", tmp_path / "miniforge3"], check=True)
    assert import_text("conda activate rl; swift sft").settings.interpreter is None
    text = "source ~/miniforge3/etc/profile.d/conda.sh; conda activate rl; swift sft"
    assert "miniforge3" in import_text(text).settings.interpreter


LOOPS = f"""\
for lr in 1e-5 1e-6; do for n in $(seq 2 4); do
  {VERL} a.lr=$lr a.n=$n a.fixed=1 trainer.experiment_name=grpo_${{lr}}_$n
done; done
"""


def test_loops_become_a_sweep_whose_runs_have_the_loops_values_and_own_names():
    imported = import_text(LOOPS)
    assert imported.grid == {"a.lr": ("1e-5", "1e-6"), "a.n": ("2", "3", "4")}
    members = sweep_members(Launch(imported.settings, grid=imported.grid))
    commands = [member.settings.command for _, member in members]
    assert [command[3:6] for command in commands] == [
        (f"a.lr={lr}", f"a.n={n}", "a.fixed=1") for lr, n in product(*imported.grid.values())
    ]
    names = {command[6] for command in commands}
    assert [name.split("-")[0] for name in names] == ["trainer.experiment_name=grpo"] * 6


@pytest.mark.parametrize(
    "body",
    ["a.n=$n a.twice=$((n * 2))", "a.n=$n a.only_$n=1", "a.n=$n; export CUDA_VISIBLE_DEVICES=$n"],
)
def test_rounds_that_no_grid_gives_are_commands_to_pick(body):
    imported = import_text(f"for n in 1 2; do {VERL} {body}; done", pick=2)
    assert (imported.grid, len(imported.choices), imported.settings.command[3]) == ({}, 2, "a.n=2")


def test_any_of_several_commands_can_be_picked():
    text = "mkdir out\npython prepare.py\nswift sft --lr 1 --x\nswift sft --lr 2 --x\n"
    imported = import_text(text)
    assert [(choice.place, choice.label) for choice in imported.choices] == [
        ("2", "python prepare.py"),
        ("3", "swift sft --lr … 1"),
        ("4", "swift sft --lr … 2"),
    ]
    assert (imported.pick, imported.findings[0].severity) == (2, "warning")
    assert import_text(text, pick=3).settings.command[3] == "2"
    for pick in (0, 4):
        with pytest.raises(UserError, match="3 commands"):
            import_text(text, pick=pick)


def test_a_secret_does_not_tell_two_commands_apart():
    imported = import_text("swift sft --x 1 --api_key first-word\nswift sft --x 1 --api_key other")
    assert [choice.label for choice in imported.choices] == ["swift sft --x …"] * 2


def stored_patch(folder, text, changes, **inputs):
    """Returns the added lines of a patch, made from settings that a run's record has held."""
    (folder / "go.sh").write_text(text)
    settings = import_file(folder / "go.sh", ScriptInputs(str(folder), **inputs)).settings
    patcher = patcher_for(from_record(to_record(settings)))
    assert patcher.imported.settings == settings
    patch = patcher.with_patch(Fix("", "", "safe", changes)).patch or ""
    return [line[1:] for line in patch.splitlines()[2:] if line.startswith("+")]


def test_a_patch_is_made_with_the_imports_time_arguments_variables_and_pick(tmp_path):
    text = f"cd sub\n{VERL} a.tp=1\n{VERL} a.tp=2 a.t=$(date +%s) a.n=$1 a.d=$D\n"
    inputs = {"time": 5.0, "arguments": ("8",), "variables": {"D": "x"}, "pick": 2}
    added = stored_patch(tmp_path, text, {"a.tp": "4"}, **inputs)
    assert added == [f"{VERL} a.tp=4 a.t=$(date +%s) a.n=$1 a.d=$D"]


def test_a_patch_changes_the_outer_script_and_never_undoes_a_loop(tmp_path):
    (tmp_path / "inner.sh").write_text(f'{VERL} a.n=1 "$@"')
    outer = "TP=2\nbash inner.sh a.tp=$TP\n"
    assert stored_patch(tmp_path, outer, {"a.tp": "4"}) == ["TP=4"]
    assert stored_patch(tmp_path, outer, {"a.n": "3"}) == ["bash inner.sh a.tp=$TP a.n=3"]
    assert "a.fixed=2" in stored_patch(tmp_path, LOOPS, {"a.fixed": "2"})[0]
    assert stored_patch(tmp_path, LOOPS, {"a.lr": "3"}) == []


def test_a_secret_among_the_inputs_is_not_stored(tmp_path):
    (tmp_path / "go.sh").write_text("export WANDB_API_KEY=$1\ntorchrun t.py --n $2")
    inputs = ScriptInputs(str(tmp_path), ("first-word", "8"), {"MY_TOKEN": "second-word"})
    settings = import_file(tmp_path / "go.sh", inputs).settings
    record = to_record(without_secrets(settings))
    assert ("-word" in str(record), record["script_inputs"]["arguments"][1]) == (False, "8")
