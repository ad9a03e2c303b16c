"""Makes the fixes that move a package to another version, for a run or for a paste."""

from dataclasses import replace

from ...triage.core.combinations import Way
from ...triage.core.findings import Fix
from ..settings import Settings


def fix_for(way: Way, settings: Settings | None) -> Fix:
    if not way.install:
        return Fix(way.title, way.detail, way.safety, env=way.env)
    return install_or_advice(way.title, way.detail, way.install, settings)


def install_or_advice(
    title: str, reason: str, requirements: tuple[str, ...], settings: Settings | None
) -> Fix:
    """Returns an install into an overlay, or only its command where there are no settings."""
    if not settings:
        quoted = " ".join(f"'{text}'" for text in requirements)
        return Fix(title, f"{reason} Run `pip install {quoted}`.", "manual")
    from .install_offers import install_fix, vetted  # slow to load

    return vetted(replace(install_fix(requirements, reason), title=title), settings)
