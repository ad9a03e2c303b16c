"""Gathers what the source says about one exception, in the frame that helps most."""

import ast
from dataclasses import dataclass
from functools import cached_property

from ....triage.core.crash_values import FrameValues
from ....triage.parsing.frames import library_of
from ....triage.parsing.tracebacks import Raised
from ...options.config import Config
from .calls import only_forwards
from .files import SourceFiles
from .guards import Guard, guard_at
from .stack import Place, Stack
from .terms import Logic, Term
from .tracer import Tracer

# An error inside one of these is nearly always about what its caller passed.
_TOOLS = {
    *("python", "torch", "numpy", "pandas", "pyarrow", "tensordict", "einops"),
    *("omegaconf", "hydra", "ray", "yaml", "pydantic"),
}
_ACCESSORS = {"__getitem__", "__getattr__", "__getattribute__", "__setattr__", "__missing__"}
_FARTHEST = 25


@dataclass(frozen=True)
class SourceContext:
    """Says where source may be read, and which settings the program had."""

    files: SourceFiles
    config: Config | None
    has_values: bool = True  # or else the Config only says which options exist


class Failure:
    def __init__(
        self, raised: Raised, context: SourceContext, recorded: tuple[FrameValues, ...] = ()
    ) -> None:
        self.stack, self._context = Stack(raised, context.files, recorded), context

    @cached_property
    def tracer(self) -> Tracer:
        return Tracer(self.stack, self._context.config, has_values=self._context.has_values)

    @cached_property
    def depth(self) -> int:
        """Returns the frame to show: the innermost that does more than pass a call on."""
        innermost = self.stack.innermost
        outwards = range(innermost, max(innermost - _FARTHEST, -1), -1)
        return next((depth for depth in outwards if not self._is_thin(depth)), innermost)

    @property
    def place(self) -> Place | None:
        return self.stack.place(self.depth)

    @property
    def is_deliberate(self) -> bool:
        """Returns whether the statement that is shown raised the error on purpose."""
        return bool(self.place and self.stack.is_raised_at(self.place))

    @cached_property
    def guard(self) -> Guard | None:
        return guard_at(self.place.point) if self.place and self.is_deliberate else None

    def escape(self, guard: Guard) -> Term:
        """Returns the formula that is true where the program gets past the guard."""
        tests = [self.tracer.term(*test) for test in (*guard.needed, *guard.outer)]
        return Logic(tests, is_or=True)

    def _is_thin(self, depth: int) -> bool:
        frame = self.stack.frames[depth]
        library = library_of(frame)
        if not frame.path.endswith(".py") or (library and frame.function in _ACCESSORS):
            return True
        if library in _TOOLS and depth != self.stack.innermost:
            return True
        if not (place := self.stack.place(depth)):
            return library in _TOOLS
        if self.stack.is_raised_at(place):
            is_unwritten = self.stack.exception == "NotImplementedError"
            return library in _TOOLS and not guard_at(place.point) and not is_unwritten
        calls = (node for node in place.running if isinstance(node, ast.Call))
        passes_on = isinstance(place.statement, ast.Raise) or any(map(only_forwards, calls))
        return library in _TOOLS or (passes_on and depth != self.stack.innermost)
