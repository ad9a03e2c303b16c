"""Refuses an overlay that shares a folder with the environment in a way that Python cannot merge.

Python merges the parts of a namespace package. Of a folder with `__init__.py` it takes one copy.
"""

from collections.abc import Collection
from importlib.metadata import distributions
from pathlib import Path

from ....triage.core.errors import UserError
from ....triage.core.package_names import normalized
from ..small_files import read_small
from .installed import Installed

# Many wheels ship these by mistake, and nothing imports them.
_STRAY = frozenset(
    {"bin", "tests", "test", "docs", "examples", "scripts", "benchmarks", "tools", "__pycache__"}
)
_INIT = "__init__.py"


def refuse_unmergeable(overlay: Path, installed: Installed, replaced: Collection[str]) -> None:
    for site in {Path(item.folder) for item in installed.distributions.values()}:
        _compare(overlay, site, Path(), replaced)


def _compare(overlay: Path, site: Path, inside: Path, replaced: Collection[str]) -> None:
    for own in (overlay / inside).iterdir():
        shared = inside / own.name
        is_package = own.is_dir() and own.name.isidentifier() and own.name not in _STRAY
        if not is_package or not (site / shared).is_dir():
            continue
        module = ".".join(shared.parts)
        if _stands_alone(own):
            if hidden := _add_ons(site, shared, replaced):
                raise UserError(
                    f"An overlay's copy of `{module}` would hide what {', '.join(hidden)} put in "
                    "that folder. Install the package in the environment itself."
                )
        elif _stands_alone(site / shared) and not (own / _INIT).exists():
            raise UserError(
                f"This package adds files to the environment's `{module}`, where Python would not "
                "find them in an overlay. Install it in the environment itself."
            )
        else:
            _compare(overlay, site, shared, replaced)


def _stands_alone(folder: Path) -> bool:
    source = read_small(folder / _INIT)
    return (folder / _INIT).is_file() and not any(
        call in source for call in ("extend_path(", "declare_namespace(")
    )


def _add_ons(site: Path, shared: Path, replaced: Collection[str]) -> list[str]:
    """Returns the packages that stay, and that put files in a folder which is another's."""
    names: list[str] = []
    for distribution in distributions(path=[str(site)]):
        record = f"\n{distribution.read_text('RECORD')}"
        if f"\n{shared}/" in record and f"\n{shared}/{_INIT}," not in record:
            names.append(normalized(distribution.name))
    return [name for name in names if name not in replaced]
