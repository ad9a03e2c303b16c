import gzip
import io
import random

import pytest

from trainmedic.triage.core.errors import UserError
from trainmedic.triage.reading.files import read_file, read_stream

TEXT = "first\nzweite Zeile: ü\nthird"
SAVED = {
    "plain": TEXT.encode(),
    "crlf with a mark": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16 without a mark": TEXT.encode("utf-16-le"),
    "utf-32": TEXT.encode("utf-32"),
    "gzip": gzip.compress(TEXT.encode()),
    "gzip without its end": gzip.compress(TEXT.encode())[:-8],
    "two gzip members": gzip.compress(TEXT[:9].encode()) + gzip.compress(TEXT[9:].encode()),
    "gzip of utf-16": gzip.compress(TEXT.encode("utf-16")),
}


def read(data):
    return read_stream(io.BytesIO(data), "The log")


@pytest.mark.parametrize("form", SAVED)
def test_reads_a_log_however_it_was_saved(form):
    assert read(SAVED[form]).lines == list(enumerate(TEXT.split("\n"), 1))


def test_an_invalid_byte_costs_one_character():
    assert read(b"one\ncaf\xe9 two").lines[1] == (2, "caf\ufffd two")


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "is empty"),
        (b" \r\n\n", "is empty"),
        (random.Random(0).randbytes(5000), "binary data"),
        (b"PK\x03\x04 a checkpoint", "zip format"),
        (bytes(5000), "binary data"),
        (gzip.compress(TEXT.encode())[:10] + b"\xff" * 9, "damaged gzip"),
    ],
    ids=["nothing", "blanks", "noise", "zip", "zeros", "broken gzip"],
)
def test_refuses_what_is_no_log(data, complaint):
    with pytest.raises(UserError, match=complaint):
        read(data)


def test_names_a_missing_file(tmp_path):
    with pytest.raises(UserError, match=r"There is no file .*gone\.log"):
        read_file(tmp_path / "gone.log")
