"""Validates the requirements that a run's overlay is to meet, and adds them to its settings."""

import re
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatch

from ...triage.core.errors import UserError
from ...triage.core.package_names import normalized
from . import Settings

NO_OVERLAY_ON_A_CLUSTER = (
    "A cluster run gets no overlay. Install the packages on the cluster's nodes, or list them "
    "under `pip` in the job's runtime env."
)

_NAME = r"[A-Za-z0-9](?:[\w.-]{0,100}[A-Za-z0-9])?"
_LIMIT = r"(?:[<>]=?|[=!~]=)\d[\w.+!*]{0,60}"
REQUIREMENT = re.compile(
    rf"(?P<name>{_NAME})(?P<extras>\[{_NAME}(?:,{_NAME})*\])?(?P<range>{_LIMIT}(?:,{_LIMIT})*)?",
    re.ASCII,
)
# pip takes a name with such an ending for a file.
_ARCHIVE = re.compile(r"(?i)\.(?:whl|zip|tar|t?gz|t?bz2?|t?xz|t?lz|lzma|egg)$")
_PROTECTED = ("torch", "triton", "triton-*", "pytorch-triton*", "nvidia-*", "cuda-*", "nccl*")
_NOT_CUDA = ("nvidia-ml-py", "nvidia-ml-py3")  # these only read the driver's counters


def is_requirement(text: str) -> bool:
    """Returns whether it is a name with an optional version range: no URL, path or pip option."""
    found = REQUIREMENT.fullmatch(text)
    return found is not None and not any(map(_ARCHIVE.search, (text, found["name"])))


def package_in(requirement: str) -> str:
    """Returns the normalized name of a requirement's package, or raises a UserError."""
    found = REQUIREMENT.fullmatch(requirement)
    if not found or not is_requirement(requirement):
        raise UserError(
            f"{requirement[:100]!r} cannot be installed. A requirement is a package's name with "
            "an optional version range, such as einops>=0.7."
        )
    return normalized(found["name"])


def is_protected(package: str) -> bool:
    """Returns whether it is torch or a CUDA library, which an overlay never holds."""
    name = normalized(package)
    return name not in _NOT_CUDA and any(fnmatch(name, pattern) for pattern in _PROTECTED)


def with_packages(settings: Settings, requirements: Iterable[str]) -> Settings:
    """Returns settings that need these too. Each replaces an earlier one for the same package."""
    by_package = {package_in(text): text for text in (*settings.packages, *requirements)}
    return replace(settings, packages=tuple(by_package.values()))


def without_packages(settings: Settings) -> Settings:
    return replace(settings, packages=(), overlays=())
