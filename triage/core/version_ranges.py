"""Compares versions with ranges. Either may be a stranger's text, so nothing here raises."""

from contextlib import suppress
from typing import Literal

from packaging.specifiers import SpecifierSet
from packaging.version import Version

Direction = Literal["upgrade", "downgrade"]

_OPEN_ENDED: dict[str, Direction] = {"<": "downgrade", ">": "upgrade"}


def is_within(version: str | None, limits: str) -> bool | None:
    """Returns None where the version is not known. A build from source counts as its release."""
    with suppress(ValueError):
        exact, allowed = Version(version or ""), SpecifierSet(limits)
        is_early = exact.is_prerelease and allowed.contains(exact.base_version)
        return is_early or allowed.contains(exact, prereleases=True)
    return None


def direction_into(version: str | None, limits: str) -> Direction | None:
    """Returns the way from a version into a range, or None if that is not known."""
    with suppress(ValueError):
        parts = list(SpecifierSet(limits))
        if version is None:
            return _OPEN_ENDED.get("".join({part.operator[0] for part in parts}))
        for part in parts:
            if part.operator != "!=" and not is_within(version, str(part)):
                is_below = Version(version) <= Version(part.version.removesuffix(".*"))
                return "upgrade" if is_below and part.operator[0] != "<" else "downgrade"
    return None


def joined(*ranges: str) -> str | None:
    """Returns the range that all allow, with only its tightest limits, or None if it is empty."""
    with suppress(ValueError):
        parts = sorted(SpecifierSet(",".join(ranges)), key=str)
        limits = ",".join(map(str, parts))
        edges = [Version(part.version.removesuffix(".*")) for part in parts]
        # If a range holds any version, it holds one of its own edges or one just beside them.
        probes = ["0", *map(str, edges), *(f"{edge.base_version}.0.0.1" for edge in edges)]
        if any(is_within(probe, limits) for probe in probes):
            by_edge = [text for _, text in sorted(zip(edges, map(str, parts), strict=True))]
            exact = [text for text in by_edge if text.startswith("==") and "*" not in text]
            lower = [text for text in by_edge if text[0] == ">"]
            upper = [text for text in by_edge if text[0] == "<"]
            others = [text for text in by_edge if text[0] not in "<>"]
            return ",".join(exact[:1] or [*lower[-1:], *upper[:1], *others])
    return None
