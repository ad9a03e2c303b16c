"""Carries out a plan. The overlay appears complete, or not at all."""

import hashlib
import shlex
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from ....resources import FOLDER
from ....triage.core.errors import UserError
from ...settings import Settings
from ...settings.requirements import package_in
from .installed import environment_of, installed_for
from .pip import Cancelled, IsWanted, Pip, PipFailed
from .plan import InstallPlan
from .progress import OnProgress, PipProgress
from .shadowing import refuse_unmergeable
from .store import Overlay, overlays_folder, scratch_folder


def install(plan: InstallPlan, is_wanted: IsWanted, on_progress: OnProgress) -> Settings:
    """Returns the settings with the new overlay, and with the exact versions that it holds."""
    settings, versions = plan.settings, {wheel.name: wheel.version for wheel in plan.wheels}
    earlier = tuple(text for text in settings.packages if text not in plan.requirements)
    if not plan.wheels:  # the environment has gained them since
        return replace(settings, packages=earlier)
    pins = tuple(_pinned(text, versions.get(package_in(text))) for text in plan.requirements)
    environment = environment_of(Path(plan.python))
    # The same install gets the same folder, so a launch that was refused does not install twice.
    identity = repr((environment, settings.overlays, pins, versions))
    folder = overlays_folder() / hashlib.sha256(identity.encode()).hexdigest()[:12]
    try:
        if not _is_complete(folder):
            with scratch_folder() as scratch:
                draft = _filled(
                    plan, Pip(Path(plan.python), settings, scratch, is_wanted), on_progress
                )
                size = sum(path.lstat().st_size for path in draft.rglob("*"))
                Overlay(plan.python, environment, pins, versions, time.time(), size).save(draft)
                if not is_wanted():
                    raise Cancelled
                _publish(draft, folder)
    except PipFailed as error:
        raise UserError(
            f"The install failed, and nothing was changed. pip said:\n{error}"
        ) from None
    except OSError as error:
        raise UserError(f"The install failed, and nothing was changed: {error}.") from None
    return replace(settings, packages=(*earlier, *pins), overlays=(str(folder), *settings.overlays))


def _pinned(text: str, version: str | None) -> str:
    if version is None:
        return text
    requirement = Requirement(text)
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return f"{requirement.name}{extras}=={version}"


def _is_complete(folder: Path) -> bool:
    with suppress(UserError):
        return bool(Overlay.load(folder))
    return False


def _filled(plan: InstallPlan, pip: Pip, on_progress: OnProgress) -> Path:
    """Returns a folder with the plan's wheels unpacked in it."""
    draft, follow = pip.scratch / "overlay", PipProgress(plan.wheels, on_progress).follow
    exact = [f"{wheel.name}=={wheel.version}" for wheel in plan.wheels]
    pip.install(["--no-deps", "--target", str(draft), *exact], follow)
    refuse_unmergeable(draft, installed_for(plan.settings), [wheel.name for wheel in plan.wheels])
    if any(draft.glob("*.pth")) and not (draft / "sitecustomize.py").exists():
        shutil.copy(FOLDER / "overlay_hook/sitecustomize.py", draft)
    return draft


def _publish(draft: Path, folder: Path) -> None:
    if _is_complete(folder):  # another process made the same install meanwhile
        return
    if folder.exists():
        raise UserError(
            f"The overlay {folder.name} cannot be read. Remove it with `trainmedic overlays "
            f"--remove {folder.name}`, and try again."
        )
    draft.rename(folder)


def permanent_command(python: str, requirements: tuple[str, ...]) -> str:
    """Returns the command that installs the same packages into the environment itself."""
    prefix = Path(python).parent.parent
    has_pip = any(prefix.glob("lib*/python3*/*-packages/pip"))
    if (prefix / "pyvenv.cfg").is_file() and not has_pip:
        return shlex.join(["uv", "pip", "install", "--python", python, *requirements])
    return shlex.join([python, "-m", "pip", "install", *requirements])
