"""Prints a data file's columns and its number of rows, or where it is broken.

Trainmedic's own interpreter runs it.
"""

import codecs
import csv
import importlib
import json
import re
import sys
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, cast

import msgspec

_MOST_BYTES = 1 << 30
_LONGEST_ROW = 1 << 26  # of those that span lines
_SHOWN = 200
_SPACE = re.compile(r"\s*")

Answer = dict[str, Any]


class Invalid(Exception):
    def __init__(self, why: str, line: int | None = None, text: str = "") -> None:
        self.answer = {
            "error": why,
            "is_invalid": True,
            "line": line,
            "text": text[:_SHOWN].strip(),
        }


def describe(path: Path) -> Answer:
    if path.suffix == ".parquet":
        return describe_parquet(path)
    is_small = path.stat().st_size <= _MOST_BYTES
    if path.suffix == ".csv":
        return describe_csv(path, is_small)
    with path.open("rb") as file:
        start = file.read(4096)
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise Invalid("It is saved as UTF-16, and must be UTF-8.")
        file.seek(len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0)
        if not start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"["):
            return describe_lines(file)
        return describe_array(file.read()) if is_small else {"columns": []}


def describe_parquet(path: Path) -> Answer:
    pyarrow = importlib.import_module("pyarrow")
    try:
        file = importlib.import_module("pyarrow.parquet").ParquetFile(path)
    except pyarrow.ArrowInvalid as error:
        raise Invalid(first_line(error)) from None
    return {"columns": file.schema_arrow.names, "rows": file.metadata.num_rows}


def describe_csv(path: Path, is_small: bool) -> Answer:
    csv.field_size_limit(_MOST_BYTES)
    with path.open(encoding="utf-8-sig", newline="") as text:
        table = filter(None, csv.reader(text))
        columns = next(table, list[str]())
        return {"columns": columns, "rows": sum(1 for _ in table) if is_small else None}


def describe_array(content: bytes) -> Answer:
    try:
        rows: list[Any] = json.loads(decoded(content, 1), strict=False)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":  # a list on each line, which only some readers take
            raise
        raise invalid_json(error, 1) from None
    objects = (cast(Answer, row) for row in rows if isinstance(row, dict))
    return {"columns": list(dict.fromkeys(chain.from_iterable(objects))), "rows": len(rows)}


def describe_lines(file: BinaryIO) -> Answer:
    """Reads a row from each line. Like `datasets`, it also takes rows that span or share lines."""
    decoder = msgspec.json.Decoder(dict[str, msgspec.Raw])
    columns: Answer = {}
    rows = number = size = 0
    while line := file.readline(_MOST_BYTES):
        number, size = number + 1, size + len(line)
        if size > _MOST_BYTES:
            return {"columns": list(columns)}
        text = decoded(line, number)
        try:
            found: list[Answer] = [decoder.decode(line)] if text.strip() else []
        except msgspec.DecodeError:
            found, more = irregular_rows(text, number, file)
            number, size = number + more.count("\n"), size + len(more)
        rows += len(found)
        for row in found:
            columns |= row
    return {"columns": list(columns), "rows": rows}


def irregular_rows(first: str, number: int, file: BinaryIO) -> tuple[list[Answer], str]:
    """Returns the rows that start in this line, and the further lines that were read for them."""
    more, first_error = "", None
    while True:
        try:
            return rows_in(first + more, number), more
        except json.JSONDecodeError as error:
            first_error = first_error or error
            is_unfinished = error.pos >= len(error.doc.rstrip())
            # An indented row is read in doubling steps, so that it is parsed only a few times.
            lines = file.readlines(len(more) + 1) if is_unfinished else []
            if lines and len(more) > _LONGEST_ROW:
                raise ValueError("A row that spans lines is larger than 64 MiB.") from None
            if not lines:
                is_one_line = more.lstrip("\r\n").startswith("{") and len(first.strip()) > 1
                raise invalid_json(first_error if is_one_line else error, number) from None
            more += decoded(b"".join(lines), number + 1 + more.count("\n"))


def rows_in(text: str, number: int) -> list[Answer]:
    decoder, rows, at = json.JSONDecoder(), list[Answer](), 0
    while (at := cast(re.Match[str], _SPACE.match(text, at)).end()) < len(text):
        row, end = decoder.raw_decode(text, at)
        if not isinstance(row, dict):
            line = number + text.count("\n", 0, at)
            raise Invalid("The row is not a JSON object.", line, text[at:end])
        rows.append(cast(Answer, row))
        at = end
    return rows


def invalid_json(error: json.JSONDecodeError, first_number: int) -> Invalid:
    text = error.doc.rstrip()
    at = min(error.pos, len(text))
    line = text[text.rfind("\n", 0, at) + 1 :].partition("\n")[0]
    why = f"{error.msg.removesuffix(' at')} at column {error.colno:,}."
    if error.pos >= len(text):
        why = "The row is truncated."
    return Invalid(why, first_number + text.count("\n", 0, at), line)


def decoded(content: bytes, first_number: int) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        before = content.count(b"\n", 0, error.start)
        line = content.split(b"\n", before + 1)[before].decode(errors="replace")
        raise Invalid("The text is not UTF-8.", first_number + before, line) from None


def first_line(error: Exception) -> str:
    return str(error).split("\n")[0][:300]


if __name__ == "__main__":
    answer: Answer
    try:
        answer = describe(Path(sys.argv[1]))
    except Invalid as error:
        answer = {"columns": [], **error.answer}
    except Exception as error:
        answer = {"columns": [], "error": first_line(error)}
    print(json.dumps({"watch": [sys.argv[1]], **answer}))
