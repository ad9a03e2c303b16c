"""Defines the values that a run's processes recorded when an exception was raised."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Variable:
    """Describes one value. What does not apply to its type, or was not read, is None."""

    name: str  # as code would spell it: `mask`, `self.size`, `batch['mask']`
    type: str
    number: bool | int | float | None = None
    length: int | None = None
    keys: tuple[str, ...] | None = None
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    device: str | None = None
    true_count: int | None = None  # of a mask

    @property
    def is_empty(self) -> bool:
        return self.length == 0 or 0 in (self.shape or ())

    @property
    def summary(self) -> str:
        """Returns words that can follow "`name` is"."""
        if self.shape is not None:
            text = f"{self.dtype or self.type}[{', '.join(map(str, self.shape))}]"
            text += f" on {self.device}" if self.device and self.device != "cpu" else ""
            return text + (f" with {self.true_count} true" if self.true_count is not None else "")
        if self.number is not None:
            return str(self.number)
        if self.keys:
            return f"a {self.type} with the keys {', '.join(self.keys)}"
        if self.length is not None:
            return f"a {self.type} of length {self.length}"
        return "None" if self.type == "NoneType" else f"a {self.type}"


@dataclass(frozen=True)
class FrameValues:
    path: str
    line: int
    function: str
    variables: tuple[Variable, ...]


@dataclass(frozen=True)
class RecordedCrash:
    exception: str  # its class's name
    frames: tuple[FrameValues, ...]  # innermost last
