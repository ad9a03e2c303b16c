"""Compressed logs. The fixtures hold one log, each as the program of its format wrote it."""

import gzip
import lzma
import shutil
from pathlib import Path

import pytest
from support.command_line import trainmedic

from trainmedic.app.cli import main

FOLDER = Path(__file__).parents[2] / "fixtures/packed-logs"
FORMATS = {
    **dict.fromkeys(("a.log.zst", "parallel.log.zst"), "zstd"),
    **dict.fromkeys(("a.log.lz4", "legacy.log.lz4"), "lz4"),
    **dict.fromkeys(("a.log.tar", "a.log.tar.gz", "posix.log.tar.gz"), "tar"),
    "a.log.xz": "xz",
    "a.log.lzma": "lzma",
    "a.log.bz2": "bzip2",
    "a.log.lzo": "lzop",
    "a.log.Z": "compress",
    "a.log.br": "brotli",
    "a.log.zip": "zip",
    "a.log.7z": "7z",
}
TEXT = lzma.decompress((FOLDER / "a.log.xz").read_bytes())


@pytest.mark.parametrize(("name", "format_name"), FORMATS.items())
def test_the_format_is_named_for_a_file_and_for_its_folder(name, format_name, tmp_path, capsys):
    shutil.copy(FOLDER / name, tmp_path)
    for path in (tmp_path / name, tmp_path):
        assert main(["diagnose", str(path)]) == 2
        assert f"{name} is in {format_name} format" in capsys.readouterr().err


def test_the_content_tells_the_format_on_standard_input():
    result = trainmedic("diagnose", "-", stdin=(FOLDER / "a.log.zst").read_bytes())
    assert result.status == 2
    assert "`zstd -dc FILE | trainmedic diagnose -`" in result.err


def test_a_folder_says_which_logs_were_left_out(tmp_path):
    (tmp_path / "rank0.log.gz").write_bytes(gzip.compress(TEXT))
    shutil.copy(FOLDER / "a.log.zst", tmp_path / "rank1.log.zst")
    cause, note = trainmedic("diagnose", "--json", tmp_path).json["findings"]
    assert (cause["kind"], note["id"], note["severity"]) == ("gpu-memory", "unread-logs", "info")
    assert "rank1.log.zst is in zstd format" in note["explanation"]


@pytest.mark.parametrize("start", [b"BZh9 is a name", b"PK is a name", b" " * 257 + b"ustar"])
def test_text_that_looks_like_a_mark_is_read(start, tmp_path, capsys):
    (tmp_path / "a.log.br").write_bytes(start + b"\n" + TEXT)
    assert main(["diagnose", str(tmp_path / "a.log.br")]) == 1
    assert "CUDA out of memory" in capsys.readouterr().out
