"""Gives element types the names that torch prints, whichever format holds them."""

import re

# The name in `torch.NAMEStorage`, with the type and its bytes.
_STORAGES = {
    "Double": ("float64", 8),
    "Float": ("float32", 4),
    "Half": ("float16", 2),
    "BFloat16": ("bfloat16", 2),
    "Long": ("int64", 8),
    "Int": ("int32", 4),
    "Short": ("int16", 2),
    "Char": ("int8", 1),
    "Byte": ("uint8", 1),
    "Untyped": ("uint8", 1),
    "Bool": ("bool", 1),
    "ComplexDouble": ("complex128", 16),
    "ComplexFloat": ("complex64", 8),
    "QInt32": ("qint32", 4),
    "QInt8": ("qint8", 1),
    "QUInt8": ("quint8", 1),
    "QUInt4x2": ("quint4x2", 1),
    "QUInt2x4": ("quint2x4", 1),
}
SAFETENSORS = {
    "BOOL": ("bool", 1),
    "BF16": ("bfloat16", 2),
    "C64": ("complex64", 8),
    "F8_E4M3": ("float8_e4m3fn", 1),
    "F8_E5M2": ("float8_e5m2", 1),
    **{f"F{bits}": (f"float{bits}", bits // 8) for bits in (16, 32, 64)},
    **{f"I{bits}": (f"int{bits}", bits // 8) for bits in (8, 16, 32, 64)},
    **{f"U{bits}": (f"uint{bits}", bits // 8) for bits in (8, 16, 32, 64)},
}

_NUMPY_CODE = re.compile(r"[<>|=]?([A-Za-z])(\d{0,9})(?:\[\w+\])?", re.ASCII)
_SIZED_KINDS = {"i": "Int", "u": "UInt", "f": "Float", "c": "Complex"}
_OTHER_KINDS = {
    "b": "Bool",
    "U": "Str",
    "S": "Bytes",
    "O": "Object",
    "V": "Void",
    "M": "DateTime64",
    "m": "TimeDelta64",
}
_LONG_DOUBLES = {"Float128": "LongDouble", "Complex256": "CLongDouble"}


def storage_type(name: str) -> tuple[str, int]:
    """An unknown type counts as one byte, the least that it can have."""
    return _STORAGES.get(name.rpartition(".")[2].removesuffix("Storage"), ("unknown", 1))


def numpy_type(code: object) -> str:
    return (_numpy_class(code) or "unknown").lower()


def numpy_item_size(code: str) -> int:
    found = _NUMPY_CODE.fullmatch(code)
    return int(found[2] or 0) * (4 if found[1] == "U" else 1) if found else 0


def numpy_dtype_class(code: object) -> str | None:
    name = _numpy_class(code)
    return name and f"numpy.dtypes.{name}DType"


def _numpy_class(code: object) -> str | None:
    found = _NUMPY_CODE.fullmatch(code) if isinstance(code, str) else None
    if not found:
        return None
    if found[1] in _SIZED_KINDS and found[2] in {"1", "2", "4", "8", "16", "32"}:
        name = f"{_SIZED_KINDS[found[1]]}{int(found[2]) * 8}"
        return _LONG_DOUBLES.get(name, name)
    return _OTHER_KINDS.get(found[1])
