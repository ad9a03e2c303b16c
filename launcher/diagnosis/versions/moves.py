"""Tells which packages a fix moves to another version, so that a card says each move once."""

from ....triage.core.findings import Fix
from ...settings.requirements import is_requirement, package_in
from ..asked_packages import advised_installs


def packages_moved_by(fix: Fix) -> set[str]:
    """A paste's fix has no `packages`, so the command in its words counts too."""
    advised = (text for command in advised_installs(fix.detail) for text in command)
    return {
        package_in(text)
        for text in (*fix.packages, *advised)
        if is_requirement(text) and any(sign in text for sign in "<>=")
    }
