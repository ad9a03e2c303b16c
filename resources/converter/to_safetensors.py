# pyright: reportUnknownMemberType=false
"""Writes a checkpoint's tensors as safetensors: to_safetensors.py SOURCE map|read.

It runs in the user's interpreter and needs only torch. The output is the open file on standard
input. It is written a piece at a time, since the safetensors package needs all tensors in memory.
"""

from __future__ import annotations

import json
import os
import shutil
import struct
import sys
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, cast

MARK = "trainmedic-converter:"
CHUNK = 16 << 20
WEIGHT_KEYS = ("state_dict", "model_state_dict", "model", "module", "net")
CODES = {
    "torch.bool": "BOOL",
    "torch.bfloat16": "BF16",
    "torch.complex64": "C64",
    "torch.float8_e4m3fn": "F8_E4M3",
    "torch.float8_e5m2": "F8_E5M2",
    **{f"torch.float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"torch.int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"torch.uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
}


class Refusal(Exception):
    """Its message is a sentence for the user."""


def tell(**message: object) -> None:
    """Fails once Trainmedic is gone, which ends this process too."""
    print(f"\n{MARK}{json.dumps(message)}", flush=True)


try:
    import torch
except ImportError as error:
    tell(error=f"{sys.executable} cannot import torch ({error}). Choose another interpreter.")
    raise SystemExit(1) from None


def load(source: str, may_map: bool) -> object:
    if torch.__version__ < "2.6":
        raise Refusal(
            f"torch {torch.__version__} can be made to run code even with weights_only=True "
            "(CVE-2025-32434). Choose an interpreter with 2.6 or newer."
        )
    try:
        return torch.load(source, map_location="cpu", weights_only=True, mmap=may_map)
    except Exception as error:
        cause = str(error.__context__ or error).strip().split(" Please use ")[0]
        raise Refusal(f"torch could not load it: {cause[:400]}") from None


def leaves(value: object, name: str, inside: tuple[int, ...] = ()) -> Iterator[tuple[str, object]]:
    """Containers without any tensor stay whole, so that each is left out under one name."""
    children: Any = ()
    if isinstance(value, torch.nn.Module):
        children = value.state_dict().items()
    elif isinstance(value, Mapping):
        children = cast("Any", value).items()
    elif isinstance(value, (list, tuple)):
        children = enumerate(cast("Any", value))
    item = cast("object", value)
    found = [
        leaf
        for key, child in (() if id(item) in inside else children)
        for leaf in leaves(child, f"{name}.{key}" if name else str(key), (*inside, id(item)))
    ]
    has_tensor = any(isinstance(leaf, torch.Tensor) for _, leaf in found)
    yield from found if has_tensor else [(name or "tensor", item)]


def why_left_out(value: object) -> str | None:
    if not isinstance(value, torch.Tensor):
        return f"a value of type {type(value).__name__}, not a tensor"
    if type(value) not in (torch.Tensor, torch.nn.Parameter):
        return f"a {type(value).__name__}, which safetensors cannot hold"
    if value.is_meta:
        return "a meta tensor, which has no data"
    if value.layout != torch.strided or value.is_nested:
        return "a sparse or nested tensor, which safetensors cannot hold"
    return None if str(value.dtype) in CODES else f"safetensors has no type for {value.dtype}"


def choose(loaded: object) -> tuple[str | None, dict[str, torch.Tensor], dict[str, str]]:
    """Picks only the model from a complete training state, under the names that it loads by."""
    left_out: dict[str, str] = {}
    entries: Mapping[object, object] = cast("Any", loaded) if isinstance(loaded, Mapping) else {}
    holders = (key for key in WEIGHT_KEYS if not isinstance(entries.get(key), torch.Tensor))
    key = next((key for key in holders if has_tensors(entries.get(key))), None)
    if key:
        left_out = {str(name): f"outside `{key}`" for name in entries if name != key}
    tensors: dict[str, torch.Tensor] = {}
    for name, value in leaves(entries[key] if key else cast("object", loaded), ""):
        if reason := why_left_out(value):
            left_out[name] = reason
        elif name in tensors or name == "__metadata__":
            raise Refusal(f"The name {name!r} would be used twice.")
        else:
            tensors[name] = cast("torch.Tensor", value).detach()
    if not tensors:
        reasons = "; ".join(f"{name}: {why}" for name, why in list(left_out.items())[:3])
        raise Refusal(f"It has no tensor that safetensors can hold ({reasons}).")
    return key, tensors, left_out


def has_tensors(value: object) -> bool:
    return any(isinstance(leaf, torch.Tensor) for _, leaf in leaves(value, ""))


def tied_names(tensors: dict[str, torch.Tensor]) -> list[list[str]]:
    groups: dict[object, list[str]] = {}
    for name, tensor in tensors.items():
        if tensor.numel():
            view = (tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride())
            groups.setdefault(view, []).append(name)
    return [names for names in groups.values() if len(names) > 1]


def pieces(tensor: torch.Tensor) -> Iterator[torch.Tensor]:
    """Yields views of at most CHUNK, row by row, so that a strided tensor is not copied whole."""
    if tensor.nbytes <= CHUNK:
        yield from [tensor] if tensor.numel() else []
    elif len(tensor) == 1:
        yield from pieces(tensor[0])
    else:
        rows = max(1, CHUNK // (tensor.nbytes // len(tensor)))
        for start in range(0, len(tensor), rows):
            yield from pieces(tensor[start : start + rows])


def bytes_of(piece: torch.Tensor) -> bytearray:
    data = bytearray(piece.nbytes)
    torch.frombuffer(data, dtype=piece.dtype).view(piece.shape).copy_(piece)
    return data


def header_for(tensors: dict[str, torch.Tensor]) -> bytes:
    fields: dict[str, object] = {"__metadata__": {"format": "pt"}}
    offset = 0
    for name, tensor in tensors.items():
        span = [offset, offset + tensor.nbytes]
        fields[name] = {
            "dtype": CODES[str(tensor.dtype)],
            "shape": tensor.shape,
            "data_offsets": span,
        }
        offset = span[1]
    text = json.dumps(fields, separators=(",", ":"), ensure_ascii=False).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text


class Meter:
    """Writing is the first half of the job, and verifying the second."""

    def __init__(self, total: int) -> None:
        self._total, self._done = max(1, 2 * total), 0

    def add(self, stage: str, length: int) -> None:
        self._done += length
        tell(stage=stage, fraction=self._done / self._total)


def write(tensors: dict[str, torch.Tensor], file: BinaryIO, meter: Meter) -> None:
    file.write(header_for(tensors))
    for tensor in tensors.values():
        for piece in pieces(tensor):
            meter.add("Writing", file.write(bytes_of(piece)))
    file.flush()
    os.fsync(file.fileno())


def verify(tensors: dict[str, torch.Tensor], file: BinaryIO, meter: Meter) -> None:
    """Reads the file by its own header, and compares bits, so that NaN equals NaN."""
    file.seek(0)
    (length,) = struct.unpack("<Q", file.read(8))
    header = json.loads(file.read(length))
    for name, tensor in tensors.items():
        entry, differs = header[name], Refusal(f"{name!r} read back differently than it was.")
        if (entry["dtype"], entry["shape"]) != (CODES[str(tensor.dtype)], list(tensor.shape)):
            raise differs
        file.seek(8 + length + entry["data_offsets"][0])
        for piece in pieces(tensor):
            stored = bytearray(file.read(piece.nbytes))
            plain = piece.resolve_conj().resolve_neg().clone(memory_format=torch.contiguous_format)
            original = plain.reshape(-1).view(torch.uint8)
            if not stored or not torch.frombuffer(stored, dtype=torch.uint8).equal(original):
                raise differs
            meter.add("Verifying", len(stored))


def identity(path: str) -> tuple[int, ...]:
    status = os.stat(path)  # noqa: PTH116
    return status.st_ino, status.st_size, status.st_mtime_ns


def convert(source: str, may_map: bool, file: BinaryIO) -> dict[str, object]:
    if sys.byteorder != "little":
        raise Refusal("safetensors is little-endian, and this machine is not.")
    before = identity(source)
    tell(stage="Loading", fraction=0)
    key, tensors, left_out = choose(load(source, may_map))
    tied = tied_names(tensors)
    # The widest types first, so that every tensor is aligned.
    tensors = dict(sorted(tensors.items(), key=lambda item: -item[1].element_size()))
    total = sum(tensor.nbytes for tensor in tensors.values())
    if os.name == "posix" and 0 < (free := shutil.disk_usage(file.fileno()).free) < total:
        raise Refusal(f"It needs {total:,} bytes, and the disk has {free:,} free.")
    meter = Meter(total)
    write(tensors, file, meter)
    verify(tensors, file, meter)
    if identity(source) != before:
        raise Refusal("The checkpoint changed meanwhile.")
    return {"key": key, "tensors": len(tensors), "tied": tied, "left_out": left_out}


def main(source: str, loading: str) -> int:
    try:
        with open(sys.stdin.fileno(), "r+b", closefd=False) as file:
            result = convert(source, loading == "map", file)
    except Refusal as refusal:
        tell(error=str(refusal))
    except OSError as error:
        tell(error=f"{error.strerror or error}.")
    else:
        tell(result=result)
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
