"""Reads from an error's message what some code asked for and did not get."""

import re
from typing import Literal, NamedTuple

Form = Literal["name", "member", "keyword", "argument", "count", "length"]

_DOTTED = r"[A-Za-z_][\w.]{0,200}"
_CALLEE = r"(?P<callee>[A-Za-z_][\w.<>]{0,200})\(\) "
_IMPORT = rf"cannot import name '(\w+)' from '({_DOTTED})'(?: \(([^)]{{1,500}})\))?"
_SUBMODULE = r"No module named '?(\w+\.[\w.]{0,200}\w)"
_OF_MODULE = rf"\bmodule '?({_DOTTED})'? has no attribute '?(\w+)"
_MODEL_TYPE = r"model type `([\w-]+)` but Transformers does not recognize"
_MEMBER = r"(?:'([\w.]+)'(?: object)?|\b([A-Z]\w+)) has no attribute '?(\w+)"
_CALLS: dict[Form, str] = {
    "keyword": rf"{_CALLEE}got an unexpected keyword argument '(?P<name>\w+)",
    "argument": rf"{_CALLEE}missing \d+ required [\w-]+ arguments?: '(?P<name>\w+)",
    "count": rf"{_CALLEE}(?:takes [\w ]{{1,30}} positional|got multiple values)(?P<name>)",
}
_UNPACKED = r"(?:too many|not enough) values to unpack \(expected (\d+)"
_UNPACKED_CALL = r"[^=]*,[^=]*= *(?:\w+\.)*(\w+)\("
_BUILT_IN = frozenset(
    {"NoneType", "Namespace", "Tensor", "Parameter", "OrderedDict", "SimpleNamespace", "DictConfig"}
    | {"DistributedDataParallel", "DataParallel", "FullyShardedDataParallel", "DeepSpeedEngine"}
)


class Missing(NamedTuple):
    form: Form
    owner: str  # a module, a class or a function
    part: str  # as the tables of names spell it: `.name`, `.method(parameter)` or `->length`
    name: str = ""  # the attribute or the parameter
    found_at: str = ""  # the file of the module that lacks it, where the message gives it

    @property
    def is_call(self) -> bool:
        return self.form in {"keyword", "argument", "count"}

    @property
    def callee(self) -> str:
        return self.owner + self.part.partition("(")[0].removesuffix(".__init__")

    @property
    def words(self) -> str:
        if self.form == "length":
            return f"the result of `{self.owner}()` with {self.part[2:]} values"
        if self.form == "count":
            return f"`{self.callee}()` with these arguments"
        if self.is_call:
            return f"the parameter `{self.name}` of `{self.callee}()`"
        return f"`{self.owner}{self.part}`"


def missing_in(message: str, source: str) -> Missing | None:
    """`source` is the line of code that raised."""
    if "partially initialized" in message or "is not a package" in message:
        return None
    return _name_in(message) or _member_in(message) or _call_in(message, source)


def _name_in(message: str) -> Missing | None:
    if found := re.search(_IMPORT, message):
        return Missing("name", found[2], f".{found[1]}", found[1], found[3] or "")
    if found := re.search(_SUBMODULE, message):
        module, _, name = found[1].rpartition(".")
        return Missing("name", module, f".{name}", name)
    if found := re.search(_OF_MODULE, message):
        return Missing("name", found[1], f".{found[2]}", found[2])
    if found := re.search(_MODEL_TYPE, message):
        name = found[1].replace("-", "_")
        return Missing("name", "transformers.models", f".{name}", name)
    return None


def _member_in(message: str) -> Missing | None:
    if not (found := re.search(_MEMBER, message)):
        return None
    owner = (found[1] or found[2]).rpartition(".")[2]
    # A wrong type of value is not a matter of versions, and neither is a model's wrapper.
    if owner in _BUILT_IN or not owner.lstrip("_")[:1].isupper():
        return None
    return Missing("member", owner, f".{found[3]}", found[3])


def _call_in(message: str, source: str) -> Missing | None:
    for form, pattern in _CALLS.items():
        if found := re.search(pattern, message):
            owner, _, method = found["callee"].partition(".")
            # Before Python 3.10, the message leaves out the class.
            if owner == "__init__" and (made := re.search(r"\b([A-Z]\w+)\(", source)):
                owner, method = made[1], owner
            part = (f".{method}" if method else "") + f"({found['name']})"
            return Missing(form, owner, part, found["name"])
    if (found := re.search(_UNPACKED, message)) and (call := re.match(_UNPACKED_CALL, source)):
        return Missing("length", call[1], f"->{found[1]}")
    return None
