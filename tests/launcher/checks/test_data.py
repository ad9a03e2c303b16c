"""Tests the checks of data files. What is valid here is what `datasets` 5.2 was seen to load."""

import json
import shlex
import shutil
import sys

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf
from support.checking import found, ids, preset, verl, write_files

from trainmedic.launcher.frameworks.fixes import applied
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.settings import Settings
from trainmedic.resources.probes import data_file
from trainmedic.triage.core.roles import Role

ROW = b'{"prompt": "p"}'
INDENTED = b'{\n  "prompt": "p"\n}\n'
BOM = b"\xef\xbb\xbf"


def described(tmp_path, content):
    (tmp_path / "rows.jsonl").write_bytes(content)
    return data_file.describe(tmp_path / "rows.jsonl")


@pytest.mark.parametrize(
    "content",
    [
        BOM + (ROW + b"\r\n") * 3,
        ROW + b"\n\n" + ROW + b"\n" + ROW,
        ROW + ROW + b"\n" + ROW,
        (ROW + b"\r") * 3,
        INDENTED * 3,
        BOM + b"[" + b",\n".join([ROW] * 3) + b"]",
    ],
)
def test_the_ways_to_save_rows_give_the_same(tmp_path, content):
    assert described(tmp_path, content) == {"columns": ["prompt"], "rows": 3}


@pytest.mark.parametrize("after", [b"", ROW + b"\n" + ROW])
@pytest.mark.parametrize(
    "line",
    [
        b'{"prompt": "p',
        b'{"prompt":',
        b'{"prompt": "p",',
        b"null",
        b'{"a": "\xe9"}',
        ROW + b",",
        BOM + ROW,
    ],
)
def test_a_late_invalid_line_is_found_by_its_number(tmp_path, line, after):
    with pytest.raises(data_file.Invalid) as raised:
        described(tmp_path, (ROW + b"\r\n") * 5000 + line + b"\r\n" + after)
    assert raised.value.answer["line"] == 5001


def test_utf_16_is_named(tmp_path):
    with pytest.raises(data_file.Invalid) as raised:
        described(tmp_path, ROW.decode().encode("utf-16"))
    assert "UTF-16" in raised.value.answer["error"]


def test_past_the_limit_the_rows_are_not_known(tmp_path, monkeypatch):
    monkeypatch.setattr(data_file, "_MOST_BYTES", 100)
    assert described(tmp_path, (ROW + b"\n") * 20 + b"broken") == {"columns": ["prompt"]}


def command(folder, text):
    words = (sys.executable if word == "python" else word for word in shlex.split(text))
    return Settings(tuple(words), str(folder))


def about_data(settings, severity="error"):
    return [item for item in found(settings, severity, machine=True) if item.kind == "data"]


def test_a_broken_line_is_an_error_unless_own_code_may_skip_it(tmp_path):
    write_files(
        tmp_path,
        {
            "set/train.jsonl": '{"text": "t"}\n{"text": \n',
            "own.py": "",
            "hub.py": "def main(datasets):\n    datasets.load_dataset('json')",
        },
    )
    for text in ("trl sft --dataset_name set", "python hub.py --train_data set/train.jsonl"):
        (error,) = about_data(command(tmp_path, text))
        assert (error.id, error.evidence.line) == ("unreadable-data", 2)
    own = command(tmp_path, "python own.py --train_data set/train.jsonl")
    assert [item.id for item in about_data(own, "warning")] == ["unreadable-data"]


def test_a_scripts_missing_inputs_are_warnings_and_its_outputs_are_not(tmp_path):
    write_files(tmp_path, {"own.py": ""})
    text = "python own.py --config a.yaml --val_data b.jsonl --train_log c.jsonl --out d.csv"
    warnings = found(command(tmp_path, text), "warning", machine=True)
    assert [item.options for item in warnings if item.id == "missing-file"] == [
        ("config",),
        ("val_data",),
    ]


@pytest.mark.parametrize(
    ("entry", "absent"),
    [
        ({}, ["instruction"]),
        ({"columns": {"prompt": "question", "response": "answer"}}, []),
        ({"columns": {"prompt": "question", "response": "reply"}}, ["reply"]),
        ({"formatting": "sharegpt"}, ["conversations"]),
    ],
)
def test_llamafactorys_entries_name_the_columns(tmp_path, entry, absent):
    info = json.dumps({"mine": {"file_name": "mine.json", **entry}})
    rows = '[{"question": "q", "answer": "a"}]'
    write_files(tmp_path, {"data/dataset_info.json": info, "data/mine.json": rows})
    errors = about_data(command(tmp_path, "lmf train --dataset mine --dataset_dir data"))
    assert [item.title for item in errors] == [f"mine.json has no column {name}" for name in absent]


def test_verls_presets_find_the_data_that_its_script_writes(checkout, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    settings = preset("verl", folder=str(checkout))
    config = resolve(settings)
    for role, name in ((Role.TRAIN_FILES, "train"), (Role.VAL_FILES, "test")):
        (word,) = (word for word in settings.command if word.startswith(config.name(role)))
        value = OverridesParser.create().parse_override(word).value()
        expected = f"{tmp_path}/data/gsm8k/{name}.parquet"
        assert OmegaConf.create({"path": value}).path == config.get(role) == expected


@pytest.mark.parametrize(
    ("reader", "errors"), [("datasets.load_dataset", 1), ("pd.read_parquet", 0)]
)
def test_a_tilde_is_an_error_where_verls_reader_keeps_it(
    checkout, tmp_path, monkeypatch, reader, errors
):
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = shutil.copytree(checkout, tmp_path / "verl")
    write_files(folder, {"verl/utils/dataset/rl_dataset.py": f"{reader}(file)"})
    write_files(tmp_path, {"rows.jsonl": '{"prompt": "p"}\n' * 64})
    settings = verl(folder, "data.train_files=\"'~/rows.jsonl'\"")
    listed = found(settings, machine=True)
    assert [item.id for item in listed] == ["unexpanded-home"] * errors
    assert [ids(applied(settings, item.fixes[0]), machine=True) for item in listed] == [[]] * errors
