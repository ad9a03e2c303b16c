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
    unlisted_keys: int = 0  # how many keys it has besides `keys`
    in_statement: bool = False  # the failing expression of its frame uses it

    @property
    def is_empty(self) -> bool:
        return self.length == 0 or 0 in (self.shape or ())

    @property
    def summary(self) -> str:
        """Returns words that can follow "`name` is"."""
        if self.number is not None:
            return str(self.number)
        if self.type == "NoneType":
            return "None"
        text = f"{'an' if self.type.lower().startswith(tuple('aeio')) else 'a'} {self.type}"
        if self.shape is not None:
            text = f"{self.dtype or self.type}[{', '.join(map(str, self.shape))}]"
        elif self.keys:
            is_batch = self.length not in {None, len(self.keys) + self.unlisted_keys}
            text += f" of length {self.length}" if is_batch else ""
            text += f" with the keys {', '.join(self.keys)}"
            text += f" and {self.unlisted_keys} more" if self.unlisted_keys else ""
        elif self.length is not None:
            text += f" of length {self.length}"
        text += f" on {self.device}" if self.device and self.device != "cpu" else ""
        return text + (f" with {self.true_count} true" if self.true_count is not None else "")


@dataclass(frozen=True)
class FrameValues:
    path: str
    line: int
    function: str
    variables: tuple[Variable, ...] = ()  # first those that are used nearest to the line


@dataclass(frozen=True)
class RecordedCrash:
    exception: str  # its class's name
    frames: tuple[FrameValues, ...]  # innermost last
    # How many letters and digits its message starts with, and their CRC-32.
    message_check: tuple[int, int] = (0, 0)
    time: float = 0
    pid: int | None = None
    rank: int | None = None
    loader_worker: int | None = None
