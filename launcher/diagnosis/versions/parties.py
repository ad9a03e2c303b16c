"""Works out which package asks for a missing name, and which should provide it."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ....triage.core.package_names import normalized, package_of
from ....triage.core.version_ranges import is_within
from ....triage.parsing.frames import Frame, library_of
from .failure import Failure
from .history import Lifetime, bases_of, lifetime, lifetimes, packages_with
from .missing import Missing

if TYPE_CHECKING:
    from .definitions import Definitions

MODEL_CODE = "transformers_modules"
_LOOKUPS = frozenset({"__getattr__", "__getattribute__", "_get_module", "import_module"})
# Other packages patch these with functions of their own, so `self` there proves nothing.
_PATCHED = ("Attention", "Attention2", "ForCausalLM", "Generation", "DecoderLayer", "Embedding")


@dataclass(frozen=True)
class Party:
    module: str | None  # None is the user's own code
    is_checkout: bool = False

    @property
    def package(self) -> str | None:
        if self.module is None or self.module == MODEL_CODE:
            return None
        return normalized(package_of(self.module))

    @property
    def is_editable(self) -> bool:
        return self.module is None or (self.is_checkout and self.module != MODEL_CODE)


def _party_of(frame: Frame) -> Party:
    return Party(library_of(frame), "-packages/" not in frame.path)


class Parties:
    def __init__(self, failure: Failure, missing: Missing) -> None:
        self._failure, self._missing, self._software = failure, missing, failure.software

    @cached_property
    def frame(self) -> Frame | None:
        """Returns the frame that asked, which is the innermost that does not only pass it on."""
        frames = [frame for frame in self._failure.frames if not self._only_forwards(frame)]
        if not frames or self._missing.owner == "transformers.models":
            return None
        inner = _party_of(frames[-1])
        # A release agrees with itself, so a name from another release came from its caller.
        is_passed_on = self._missing.form == "keyword" and not inner.is_checkout
        if is_passed_on and any(item.package == inner.package for item in self._own_lifetimes):
            outer = (frame for frame in reversed(frames) if _party_of(frame) != inner)
            return next(outer, None)
        return frames[-1]

    def _only_forwards(self, frame: Frame) -> bool:
        if frame.function in _LOOKUPS or library_of(frame) == "python":
            return True
        is_named = bool(self._missing.name) and self._missing.name in frame.source
        is_wrapper = re.search(r"\(.*\*(?:args|inputs?), *\*\*\w*kwargs\w*\)", frame.source)
        return self._missing.is_call and bool(is_wrapper) and not is_named

    @cached_property
    def asker(self) -> Party | None:
        return _party_of(self.frame) if self.frame else None

    @cached_property
    def provider(self) -> Party | None:
        """Returns whose code lacks it. A name that a class inherits is its base's to provide."""
        if self._missing.form == "name":
            module = self._missing.owner.partition(".")[0]
            return None if module in sys.stdlib_module_names else self._party(module)
        if (found := self.lifetime) and not self.is_override:
            return self._party(found.package.replace("-", "_"))
        return self._definer

    @cached_property
    def is_override(self) -> bool:
        """Returns whether a library called a method that another's subclass has replaced."""
        asker, missing = self.asker, self._missing
        is_method = missing.is_call and missing.part[0] == "." and "__init__" not in missing.part
        if not asker or not is_method or self._definer == asker:
            return False
        if self.lifetime and self.lifetime.package != asker.package:
            return False
        return any(asker.package in packages_with(base) for base in self._bases)

    @cached_property
    def lifetime(self) -> Lifetime | None:
        """Returns the releases that have the name, by the table that speaks of this failure."""
        missing, asker = self._missing, self.asker and self.asker.package
        if missing.form == "name":
            top = normalized(missing.owner.partition(".")[0])
            return lifetime(top, missing.owner + missing.part)
        own = self._own_lifetimes
        if self._definitions and self._definer:  # a namesake in a table is not this class
            own = [item for item in own if item.package == self._definer.package]
        inherited = [item for base in self._bases for item in lifetimes(base, missing.part)]
        if missing.is_call and not missing.owner.endswith(("Config", "Arguments")):
            # A method that a class defines itself does not get its base's parameters.
            related = {asker, *packages_with(missing.owner)}
            inherited = [item for item in inherited if item.package in related]
        found = sorted([*own, *inherited], key=lambda item: item.package == asker)
        return next((item for item in found if item.package == asker or self._fits(item)), None)

    def _fits(self, item: Lifetime) -> bool:
        """Returns whether the installed version can be what the message says of it."""
        has_it = is_within(self._software.versions.get(item.package), item.limits)
        return has_it is None or has_it == (self._missing.form == "argument")

    @cached_property
    def _own_lifetimes(self) -> list[Lifetime]:
        return list(lifetimes(self._missing.owner, self._missing.part))

    @cached_property
    def _bases(self) -> list[str]:
        uses_transformers = self._software.mentions("transformers")
        return bases_of(self._missing.owner, uses_transformers=uses_transformers)

    @cached_property
    def _definer(self) -> Party | None:
        """Returns whose code defines the class or the function."""
        owner, asker, frame = self._missing.owner, self.asker, self.frame
        if self._definitions and asker and frame:
            source = self._definitions.source_of(frame.path, asker.module)
            nearby = filter(None, map(library_of, reversed(self._failure.frames)))
            for module in self._definitions.definers(owner, source, asker.module, nearby):
                return self._party(module) if module != asker.module else asker
        known = packages_with(owner)
        if asker and (asker.package in known or self._asks_itself(is_known=bool(known))):
            return asker
        return self._party(known[0].replace("-", "_")) if len(known) == 1 else None

    def _asks_itself(self, *, is_known: bool) -> bool:
        """Returns whether editable code uses its own class, as far as the traceback shows."""
        missing, frame = self._missing, self.frame
        if not frame or not _party_of(frame).is_editable or missing.owner.endswith(_PATCHED):
            return False
        member = missing.part.partition("(")[0]
        if member and re.search(rf"\bself{re.escape(member)}\b", frame.source):
            return True
        # A class is often in a file of its own name, or of its last words.
        stem = frame.path.rpartition("/")[2].removesuffix(".py").replace("_", "")
        return not is_known and missing.form != "length" and missing.owner.lower() == stem

    def _party(self, module: str | None) -> Party:
        """Takes a package for a checkout if the log shows one of its files outside the installs."""
        paths = [frame.path for frame in self._failure.frames if library_of(frame) == module]
        if "/" in self._missing.found_at.replace("\\", "/"):
            paths = [self._software.as_installed(self._missing.found_at)]
        return Party(module, any("-packages" not in path for path in paths))

    @cached_property
    def _definitions(self) -> Definitions | None:
        settings, installed = self._software.settings, self._software.installed
        if not settings or not installed:
            return None
        from .definitions import Definitions  # slow to load

        return Definitions(settings, installed)
