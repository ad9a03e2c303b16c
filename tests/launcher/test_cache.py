"""The cache of signatures and scanners saves time, and never changes a result."""

import pytest
from support.command_line import trainmedic

from trainmedic.launcher.host.cache import cached
from trainmedic.triage.engines.signatures import catalogue

CHATTER = "(Loader pid=9) reading a shard of the corpus\n" * 60_000
OWN = """[[signature]]
id = "own"
kind = "config"
match = ["the widget has no sprocket"]
title = "No sprocket"
"""
DAMAGE = {
    "emptied": lambda data: b"",
    "truncated": lambda data: data[:-1],
    "a changed byte": lambda data: data[:-1] + b"?",
    "a later format": lambda data: data.replace(b"format=1", b"format=2"),
}


def test_a_result_is_made_once_for_the_same_inputs(home):
    assert cached("thing", b"a", lambda: b"first\nresult") == b"first\nresult"
    assert cached("thing", b"a", lambda: b"second") == b"first\nresult"
    assert cached("thing", b"b", lambda: b"third") == b"third"
    assert [path.name for path in (home / "cache").iterdir()] == ["thing.bin"]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_replaced(home, damage):
    cached("thing", b"a", lambda: b"first")
    path = home / "cache/thing.bin"
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert cached("thing", b"a", lambda: b"second") == b"second"
    assert cached("thing", b"a", lambda: b"third") == b"second"


@pytest.mark.parametrize("blocked", ["data", "data/cache"])
def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path, monkeypatch, blocked):
    monkeypatch.setenv("TRAINMEDIC_HOME", str(tmp_path / "data"))
    (tmp_path / blocked).parent.mkdir(exist_ok=True)
    (tmp_path / blocked).write_text("a file, not a folder")
    assert [cached("thing", b"a", lambda made=made: made) for made in (b"1", b"2")] == [b"1", b"2"]


def test_a_data_folder_that_the_cache_creates_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINMEDIC_HOME", str(tmp_path / "data"))
    cached("thing", b"a", lambda: b"first")
    assert (tmp_path / "data").stat().st_mode & 0o077 == 0


def test_stored_signatures_equal_their_files():
    def described(signatures):
        return [
            vars(item)
            | {
                "patterns": [pattern.template for pattern in item.patterns],
                "clues": {key: [one.template for one in all_] for key, all_ in item.clues.items()},
            }
            for item in signatures
        ]

    folder = catalogue.FOLDER / "signatures"
    expected = described(catalogue.read_catalogue(folder, catalogue.signature_from).signatures)
    for _ in range(2):
        assert described(catalogue._read_built_in(folder, cached).signatures) == expected


def test_an_edited_or_broken_signature_file_counts_at_once(tmp_path):
    def read(text):
        (tmp_path / "one.toml").write_text(text)
        found = catalogue._read_built_in(tmp_path, cached)
        return [item.title for item in found.signatures], len(found.problems)

    assert read(OWN) == (["No sprocket"], 0)
    assert read(OWN.replace("No sprocket", "No sprockit")) == (["No sprockit"], 0)
    assert read(OWN + OWN.replace("config", "nonsense")) == (["No sprocket"], 1)
    assert read("[[") == ([], 1)


@pytest.mark.slow
def test_a_new_signature_is_found_in_a_long_log_after_the_scanner_was_stored(home, tmp_path):
    log = tmp_path / "train.log"
    log.write_text(f"{CHATTER}the widget has no sprocket\n{CHATTER}")
    assert "No sprocket" not in trainmedic("diagnose", log).out
    (home / "signatures").mkdir()
    (home / "signatures/own.toml").write_text(OWN)
    first = trainmedic("diagnose", log).out
    stamps = {path: path.stat().st_mtime_ns for path in (home / "cache").glob("*.bin")}
    assert "No sprocket" in first
    assert trainmedic("diagnose", log).out == first
    assert len(stamps) >= 3
    assert {path: path.stat().st_mtime_ns for path in stamps} == stamps
