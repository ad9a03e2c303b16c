"""Makes the fixes that install packages, and turns into advice those that an overlay cannot do."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace

from ...triage.core.errors import UserError
from ...triage.core.findings import Fix
from ...triage.core.package_names import is_known_package, package_table
from ..host.gpus import recent_snapshot
from ..host.overlays.installed import overlay_python, require_python_path
from ..host.overlays.project import project_requirements
from ..settings import Settings
from ..settings.requirements import is_protected, is_requirement, package_in


def install_fix(requirements: Sequence[str], reason: str = "") -> Fix:
    command = shlex.join(["python", "-m", "pip", "install", *requirements])
    detail = f"{reason} In the environment itself, the command is `{command}`.".strip()
    title = f"Install {', '.join(requirements)}"
    return Fix(title, detail, "needs-trust", packages=tuple(requirements))


def vetted(fix: Fix, settings: Settings) -> Fix:
    """Returns the fix with the project's own version ranges, or as advice that says why."""
    if not fix.packages:
        return fix
    requirements = ["".join(text.split()) if _is_spaced(text) else text for text in fix.packages]
    if obstacle := _obstacle(requirements, settings):
        return as_advice(fix, obstacle)
    stated, detail = project_requirements(settings.folder), fix.detail
    for at, text in enumerate(requirements):
        name = package_in(text)
        # With a marker, a project may state several ranges, one for each Python.
        ranges = [item.specifier for item in stated.get(name, ()) if not item.marker]
        pinned = text + str(next(filter(None, ranges), ""))
        if pinned != text and not any(sign in text for sign in "<>=") and is_requirement(pinned):
            requirements[at] = pinned
            detail += f" The project's requirements ask for `{pinned}`."
        if name not in stated and not is_known_package(name):
            detail += f" You will be asked to confirm the name `{name}`."
    return replace(fix, detail=detail.strip(), safety="needs-trust", packages=tuple(requirements))


def as_advice(fix: Fix, why: str) -> Fix:
    return Fix(fix.title, f"{why} {fix.detail}".strip(), "manual")


def _is_spaced(text: str) -> bool:
    """Returns whether spaces in it can only be those around a range's signs, as in `a >= 1`."""
    return all(word[0] in "<>=!~,0123456789" for word in text.split()[1:])


def _obstacle(requirements: Sequence[str], settings: Settings) -> str | None:
    if not all(map(is_requirement, requirements)):
        return "Trainmedic installs a package only by its name and a version range."
    table = package_table()
    for name in map(package_in, requirements):
        if is_protected(name):
            return "An overlay never holds torch or CUDA libraries."
        if name in table.not_for_overlays:
            return f"`{name}` is built on your machine, and an overlay takes wheels only."
        if name in table.need_gpu and not recent_snapshot().gpus:
            return f"`{name}` needs a GPU, and this machine has none."
        if name in sys.stdlib_module_names:
            return f"`{name}` is part of Python, and does not come from the package index."
    try:
        overlay_python(settings)
        require_python_path(settings)
    except UserError as error:
        return str(error)
    return None
