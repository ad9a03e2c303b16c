"""Holds what torch's restricted loader, `weights_only=True`, can and cannot do."""

from .contents import Format
from .dtypes import numpy_dtype_class
from .pickle_globals import as_torch_spells
from .pickle_values import Made, part

OPCODES = frozenset(b"c\x81Rbaesu(t\x85\x86\x87N\x88\x89)]}\x8fJKMGXUQhjqr\x8a\x80.")

CALLS_A_RESULT = "It calls something that it first builds, and torch calls only imported names."
REFERS_OUTSIDE = (
    "It refers to an outside object that is not a tensor storage, as old complete models do."
)
ALTERS_A_CLASS = "It alters a class or function that it imports."

ABOUT_FORMATS: dict[Format, str] = {
    "pickle": "It is a bare pickle, and `torch.load` reads only what `torch.save` wrote.",
    "torchscript": "It is a TorchScript program, which only `torch.jit.load` reads.",
    "npy": "It is a NumPy file, which `numpy.load` reads.",
    "npz": "It is a NumPy archive, which `numpy.load` reads.",
    "safetensors": "It is not a pickle: `safetensors.torch.load_file` reads it.",
    "zip": "It is a zip archive that `torch.save` did not write.",
    "unknown": "It is nothing that `torch.save` wrote.",
}

_MAPPINGS = {"dict", "builtins.dict", "collections.OrderedDict", "collections.Counter"}
_RANDOM = "numpy.random._pickle."
_MADE_BY_FUNCTIONS = {
    f"{_RANDOM}__randomstate_ctor": "numpy.random.mtrand.RandomState",
    f"{_RANDOM}__generator_ctor": "numpy.random._generator.Generator",
}


def about_opcode(name: str, protocol: int) -> str:
    if protocol == 2:
        return f"It uses the pickle instruction {name}, which torch's restricted loader lacks."
    return (
        f"It was saved with pickle protocol {protocol or '0 or 1'}, and torch's restricted "
        f"loader lacks its instruction {name}."
    )


def about_filling(maker: str, *, is_keyed: bool) -> str | None:
    name = as_torch_spells(maker) if "." in maker else maker
    if name in (_MAPPINGS if is_keyed else ("list", "builtins.list")):
        return None
    return f"It fills a `{name or 'container'}`, and torch fills only plain lists and dictionaries."


def unnamed_class(target: Made) -> str | None:
    """torch sets an object's state only if its class is allowed, named in the file or not."""
    if target.maker == "numpy.dtype":
        return numpy_dtype_class(part(target.arguments, 0))
    return _MADE_BY_FUNCTIONS.get(target.maker)
