import pickle

import pytest
from support.checkpoint_samples import copy, marker, samples
from support.command_line import trainmedic

from trainmedic.app.text.checkpoint_wording import VERDICTS


@pytest.mark.parametrize(
    ("name", "verdict", "status"),
    [
        ("weights.pt", "plain", 0),
        ("rng_state.pth", "needs-allow-list", 0),
        ("custom.pt", "unknown-imports", 0),
        ("dangerous_zip.pt", "dangerous", 1),
        ("lab_settings.py", "unreadable", 1),
    ],
)
def test_each_verdict_and_its_exit_status(name, verdict, status):
    result = trainmedic("inspect", "--json", samples() / name)
    (file,) = result.json["files"]
    assert (file["path"], file["verdict"], result.status) == (
        str(samples() / name),
        verdict,
        status,
    )
    text = trainmedic("inspect", samples() / name)
    assert (VERDICTS[verdict] in text.out, text.status) == (True, status)
    assert "safe" not in text.out.lower().replace("safetensors", "").split()
    assert not marker().exists()


def test_a_folder_has_its_world_size_missing_shards_and_newest_complete_step(tmp_path):
    for step, ranks in ((10, (0, 1)), (20, (0,))):
        for rank in ranks:
            copy("weights.pt", tmp_path / f"global_step_{step}/model_world_size_2_rank_{rank}.pt")
    found = trainmedic("inspect", "--json", tmp_path).json
    assert found["missing"] == [str(tmp_path / "global_step_20/model_world_size_2_rank_1.pt")]
    assert (found["world_size"], found["newest_complete"]["step"]) == (2, 10)
    assert {"name": "0.weight", "dtype": "float32", "shape": [4, 3]} in found["files"][0]["tensors"]
    assert "The newest complete step is 10." in trainmedic("inspect", tmp_path).out


def test_a_missing_path_and_an_empty_folder_are_errors(tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        result = trainmedic("inspect", "--json", path)
        assert result.status == 2
        assert str(path) in result.json["error"]


def test_a_name_in_the_file_cannot_steer_the_terminal(tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.PROTO + b"\x02cos\x1b[2J\nsystem\n.")
    result = trainmedic("inspect", tmp_path / "a.pkl")
    assert result.status == 1
    assert "\x1b" not in result.out
