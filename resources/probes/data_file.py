"""Prints a data file's columns and its number of rows. Trainmedic's own interpreter runs it."""

import csv
import importlib
import json
import sys
from itertools import islice
from pathlib import Path
from typing import Any

_LARGEST_COUNTED = 1 << 30
_ROWS_FOR_COLUMNS = 100


def describe(path: Path) -> tuple[list[str], int | None]:
    if path.suffix == ".parquet":
        file = importlib.import_module("pyarrow.parquet").ParquetFile(path)
        return file.schema_arrow.names, file.metadata.num_rows
    is_small = path.stat().st_size <= _LARGEST_COUNTED
    with path.open(encoding="utf-8-sig", newline="") as text:
        if path.suffix == ".csv":
            csv.field_size_limit(_LARGEST_COUNTED)
            table = filter(None, csv.reader(text))
            return next(table, list[str]()), sum(1 for _ in table) if is_small else None
        is_array = text.read(100).lstrip().startswith("[")
        text.seek(0)
        if is_array and not is_small:
            return [], None
        rows: Any = iter(json.load(text)) if is_array else filter(str.strip, text)
        first = [row if is_array else json.loads(row) for row in islice(rows, _ROWS_FOR_COLUMNS)]
        columns = list(dict.fromkeys(str(name) for row in first for name in row))
        return columns, len(first) + sum(1 for _ in rows) if is_small else None


if __name__ == "__main__":
    try:
        columns, rows = describe(Path(sys.argv[1]))
        answer = {"columns": columns, "rows": rows}
    except Exception as error:
        answer = {"error": str(error).split("\n")[0][:300]}
    print(json.dumps({"watch": [sys.argv[1]], **answer}))
