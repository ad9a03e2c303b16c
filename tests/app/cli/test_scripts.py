"""Gives `check` and `run` what a script needs."""

from pathlib import Path

from support.command_line import trainmedic
from support.stand_in_driver import compile_driver

VERL = "python3 -m verl.trainer.main_ppo"


def call(folder, text, *words, env=None):
    (folder / "go.sh").write_text(text)
    return trainmedic(*words, "--json", "--script", "go.sh", cwd=folder, env=env)


def test_unset_variables_are_named_instead_of_the_paths_that_they_would_give(tmp_path):
    result = call(tmp_path, f"{VERL} data.train_files=$DATA_DIR/a.parquet a.n=$1", "check")
    script, (first, *others) = result.json["script"], result.json["findings"]
    assert (script["unset_variables"], script["missing_arguments"]) == (["DATA_DIR"], [1])
    assert (result.status, first["id"]) == (1, "unset-variables")
    assert "--env DATA_DIR=… --args '…'" in first["fixes"][0]["detail"]
    assert [item for item in others if "a.parquet" in item["title"]] == []


def test_a_run_waits_for_its_answers_and_then_starts_the_picked_command(tmp_path):
    text = 'printenv HOME\nA="$1|$NAME|$TAG" printenv A\n'
    refused = call(tmp_path, text, "run", "--pick", "2")
    assert (refused.status, refused.json["script"]["unset_variables"]) == (1, ["NAME", "TAG"])
    answers = ("--args", "'x y'", "--env", "NAME=n", "--env", "TAG=")
    ran = call(tmp_path, text, "run", "--pick", "2", "--wait", *answers)
    assert Path(ran.json["log"]).read_text() == "x y|n|\n"


def test_the_gpus_are_counted_as_the_script_counts_them(tmp_path):
    text = """\
if [ -z "$CUDA_VISIBLE_DEVICES" ]; then
    N=$(nvidia-smi --query-gpu=name --format=csv,noheader | wc -l)
else
    N=$(echo $CUDA_VISIBLE_DEVICES | tr , '\\n' | wc -l)
fi
torchrun t.py $N $(nvidia-smi -L 2>/dev/null | wc -l) $(nvidia-smi --query-gpu=name --format=csv | wc -l)
"""
    env = compile_driver(tmp_path) | {"CUDA_VISIBLE_DEVICES": None}

    def exported(gpu_count, *flags):
        (tmp_path / "go.sh").write_text(text)
        variables = env | {"STAND_IN_GPUS": gpu_count}
        return trainmedic("export", "--script", "go.sh", *flags, cwd=tmp_path, env=variables).out

    assert "torchrun t.py 3 3 4 " in exported("3")
    assert "torchrun t.py 2 3 4 " in exported("3", "--gpus", "0,2")
    assert "⟨$(nvidia-smi -L" in exported("0")


def test_a_loop_is_queued_as_a_sweep_without_the_option_that_the_user_sets(tmp_path):
    (tmp_path / "t.py").write_text("")
    text = "for a in 1 2; do for b in x y; do python3 t.py --a $a --b $b; done; done"
    runs = call(tmp_path, text, "run", "--force", "--set", "b=z").json
    assert sorted(" ".join(run["command"][2:6]) for run in runs) == ["--a 1 --b z", "--a 2 --b z"]
