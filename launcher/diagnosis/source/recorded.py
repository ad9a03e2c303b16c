"""Lets a formula work on a value of which a crash recorded only the outline."""

import math
from typing import Any

from ....triage.core.crash_values import Variable
from ...options.config import Unknown


class Recorded:
    """Raises Unknown for whatever the outline does not say."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable

    @property
    def shape(self) -> tuple[int, ...]:
        return _known(self.variable.shape)

    def could_be(self, value: Any) -> bool:
        """Returns False for a value that the outline rules out."""
        if type(value) in {str, list} and self.variable.length is not None:
            return len(value) == self.variable.length
        return value is not None

    # These answer as a tensor's or a dict's methods of the same names would.

    def keys(self) -> "Recorded":
        return self

    def size(self, axis: int | None = None) -> int | tuple[int, ...]:
        return self.shape if axis is None else self.shape[axis]

    def dim(self) -> int:
        return len(self.shape)

    def numel(self) -> int:
        return math.prod(self.shape)

    def sum(self) -> int:
        return _known(self.variable.true_count)

    def any(self) -> bool:
        return self.sum() > 0

    def all(self) -> bool:
        return self.sum() == self.numel()

    def __len__(self) -> int:
        return self.shape[0] if self.variable.shape else _known(self.variable.length)

    def __bool__(self) -> bool:
        return _known(self.variable.length) > 0

    def __contains__(self, key: object) -> bool:
        keys = _known(self.variable.keys)
        if key not in keys and (not isinstance(key, str) or self.variable.unlisted_keys):
            raise Unknown  # only some of its keys were recorded
        return key in keys

    def __repr__(self) -> str:
        return self.variable.summary

    def __eq__(self, other: object) -> bool:
        raise Unknown

    def __hash__(self) -> int:
        raise Unknown


def value_of(variable: Variable) -> Any:
    if variable.type == "NoneType":
        return None
    is_number = variable.number is not None and not variable.shape
    return variable.number if is_number else Recorded(variable)


def _known(value: Any) -> Any:
    if value is None:
        raise Unknown
    return value
