import json

import pytest
from support.checkpoint_samples import copy

from trainmedic.triage.checkpoints.advice import findings_about
from trainmedic.triage.checkpoints.inspection import inspect
from trainmedic.triage.core.errors import UserError


def trainer_step(folder, ranks=2):
    copy("weights.safetensors", folder / "model.safetensors")
    for name in ("optimizer.pt", "scheduler.pt", "training_args.bin"):
        copy(name, folder / name)
    for rank in range(ranks):
        copy("rng_state.pth", folder / f"rng_state_{rank}.pth")
    (folder / "trainer_state.json").write_text("{}")
    return folder


def verl_step(folder, world_size):
    for rank in range(world_size):
        for prefix, name in (("model", "weights.pt"), ("optim", "optimizer.pt")):
            copy(name, folder / "actor" / f"{prefix}_world_size_{world_size}_rank_{rank}.pt")
    return folder


def test_the_newest_complete_step(tmp_path):
    steps = {
        number: trainer_step(tmp_path / f"checkpoint-{number}") for number in (9, 10, 20, 30, 40)
    }
    (steps[20] / "optimizer.pt").unlink()
    (steps[30] / "rng_state_0.pth").unlink()
    cut = steps[40] / "model.safetensors"
    cut.write_bytes(cut.read_bytes()[:-1])
    (tmp_path / "checkpoint-100").mkdir()
    (tmp_path / "last").symlink_to(steps[40])
    (tmp_path / "loop").symlink_to(tmp_path)

    inspection = inspect(tmp_path)

    assert [(step.number, step.problem) for step in inspection.steps] == [
        (9, None),
        (10, None),
        (20, "it lacks what the step before has: optimizer"),
        (30, "rng_state_0.pth is missing"),
        (40, "model.safetensors is unreadable"),
        (100, "it has no weights"),
    ]
    assert (inspection.newest_complete.path, inspection.world_size) == (steps[10], 2)


def test_a_missing_last_rank_is_known_from_the_names(tmp_path):
    verl_step(tmp_path / "global_step_1", 2)
    lost = verl_step(tmp_path / "global_step_2", 4) / "actor/model_world_size_4_rank_3.pt"
    lost.unlink()
    inspection = inspect(tmp_path)
    assert inspection.missing == (lost,)
    assert [step.world_size for step in inspection.steps] == [2, 4]
    assert inspection.newest_complete.number == 1
    assert findings_about(inspection)[0].title == "1 shard is missing"


def test_a_missing_last_rank_is_known_from_the_saved_arguments(tmp_path):
    (trainer_step(tmp_path) / "args.json").write_text('{"global_world_size": 3}')
    inspection = inspect(tmp_path)
    assert (inspection.missing, inspection.world_size) == ((tmp_path / "rng_state_2.pth",), 3)


def test_shards_by_their_numbers_and_by_their_index(tmp_path):
    first = copy("weights.safetensors", tmp_path / "model-00001-of-00002.safetensors")
    for index, shards in {
        "model.safetensors.index.json": [first.name, "extra.safetensors"],
        "pytorch_model.bin.index.json": ["pytorch_model-00001-of-00001.bin"],  # not downloaded
    }.items():
        (tmp_path / index).write_text(json.dumps({"weight_map": dict(enumerate(shards))}))
    (tmp_path / "broken.index.json").write_text("[")
    missing = [path.name for path in inspect(tmp_path).missing]
    assert missing == ["extra.safetensors", "model-00002-of-00002.safetensors"]


def test_ordinary_files_are_passed_over_but_not_disguised_or_broken_ones(tmp_path):
    texts = {"README.md": "I1\nMr. N.", "vocab.txt": "cat\ndog\n", "config.json": "{}", "x.pt": "?"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    copy("dangerous_0.pkl", tmp_path / "notes.txt")
    (tmp_path / "gone.bin").symlink_to("nowhere")
    assert {file.path.name: file.verdict for file in inspect(tmp_path).files} == {
        "gone.bin": "unreadable",
        "notes.txt": "dangerous",
        "x.pt": "unreadable",
    }


def test_nothing_to_inspect(tmp_path):
    with pytest.raises(UserError, match="holds no torch"):
        inspect(tmp_path)
    with pytest.raises(UserError, match="No such file"):
        inspect(tmp_path / "absent")
