"""Reads the formats with a header and raw data: npy and safetensors."""

import ast
import json
import math
from typing import Any, BinaryIO

from ..core.numbers import size
from .contents import Contents, Tensor
from .dtypes import SAFETENSORS, numpy_item_size, numpy_type
from .limits import LARGEST_HEADER, Broken, PastLimit
from .tensors import shape_of

NPY_MAGIC = b"\x93NUMPY"
_LONGEST_NPY_HEADER = 10_000  # NumPy's own limit

_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, SyntaxError, RecursionError)


def npy_header_end(start: bytes) -> int:
    length = int.from_bytes(start[8:10] if start[6:7] == b"\1" else start[8:12], "little")
    return 12 + min(length, _LONGEST_NPY_HEADER)


def read_npy_header(stream: BinaryIO, end: int, contents: Contents, name: str) -> bool:
    """Returns whether a pickle follows, as it does for an array of objects."""
    version = stream.read(8)[6:7]
    length = int.from_bytes(stream.read(2 if version == b"\1" else 4), "little")
    if length > _LONGEST_NPY_HEADER:
        raise PastLimit(f"{_LONGEST_NPY_HEADER:,} bytes of NumPy header")
    try:
        text = stream.read(length).decode("utf-8" if version == b"\3" else "latin-1")
        header = ast.literal_eval(text)
        description, shape = header["descr"], shape_of(header["shape"])
        item_size, has_objects = _npy_layout(description)
    except (*_MALFORMED, IndexError, MemoryError):
        raise Broken("Its NumPy header is damaged or truncated.") from None
    if shape is None:
        raise Broken("Its NumPy header has no valid shape.")
    if not has_objects:
        dtype = numpy_type(description) if isinstance(description, str) else "record"
        contents.tensors.append(Tensor(name, dtype, shape))
        _require_length(stream.tell() + math.prod(shape) * item_size, end)
    return has_objects


def _npy_layout(description: Any) -> tuple[int, bool]:
    """Returns the least bytes that an element has, and whether it holds objects."""
    if isinstance(description, str):
        item_size = numpy_item_size(description)
        # NumPy spells the object type in many ways, so whatever is not plainly data counts.
        return item_size, "O" in description or not (item_size or description.endswith("0"))
    if isinstance(description, tuple):
        return _npy_layout(description[0])
    fields = [_npy_layout(field[1]) for field in description]
    return sum(item_size for item_size, _ in fields), any(objects for _, objects in fields)


def is_safetensors(head: bytes) -> bool:
    return head[4:9] == b"\0\0\0\0{"


def read_safetensors(stream: BinaryIO, end: int, contents: Contents) -> None:
    length = int.from_bytes(stream.read(8), "little")
    _require_length(8 + length, end)
    if length > LARGEST_HEADER:
        raise PastLimit(f"{size(LARGEST_HEADER)} of header")
    try:
        header = json.loads(stream.read(length))
        header.pop("__metadata__", None)
        spans = sorted(_span(name, entry, contents) for name, entry in header.items())
    except _MALFORMED:
        raise Broken("Its safetensors header is damaged.") from None
    reached = 0
    for start, stop in spans:
        if start != reached:
            raise Broken("Its tensors overlap, or leave a gap.")
        reached = stop
    _require_length(8 + length + reached, end)
    if extra := end - (8 + length + reached):
        raise Broken(f"It has {size(extra)} after its last tensor.")


def _span(name: str, entry: Any, contents: Contents) -> tuple[int, int]:
    shape, offsets = shape_of(tuple(entry["shape"])), shape_of(tuple(entry["data_offsets"]))
    if shape is None or offsets is None:
        raise ValueError
    start, stop = offsets
    dtype, item_size = SAFETENSORS.get(entry["dtype"], (entry["dtype"].lower()[:20], None))
    if stop < start or (item_size and stop - start != math.prod(shape) * item_size):
        raise ValueError
    contents.tensors.append(Tensor(name.encode(errors="replace").decode(), dtype, shape))
    return start, stop


def _require_length(needed: int, end: int) -> None:
    if needed > end:
        expected = f"{needed:,}" if needed < 1 << 63 else "far more"
        raise Broken(f"It is truncated: it has {end:,} bytes, and its header promises {expected}.")
