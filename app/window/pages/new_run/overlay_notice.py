"""Says which packages the form's run gets from an overlay, and installs those of a check's fix."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal

from .....launcher.actions.request import Launch
from .....launcher.settings import Settings
from .....launcher.settings.requirements import with_packages, without_packages
from ...widgets.controls import Notice


class OverlayNotice(Notice):
    change_requested = Signal(object)  # a function from Settings to Settings

    def follow(self, settings: Settings) -> None:
        if settings.packages:
            text = f"The run gets {', '.join(settings.packages)} from an overlay."
            leave_out = partial(self.change_requested.emit, without_packages)
            self.say(text, "neutral", ("Leave it out", leave_out))
        else:
            self.hide()

    def install(
        self, settings: Settings, requirements: Iterable[str], then: Callable[[], object]
    ) -> None:
        """Adds the packages to the form and calls `then`, unless their install fails."""
        from ...widgets.install_dialog import InstallDialog  # slow to load

        def take(installed: Launch) -> None:
            self.change_requested.emit(partial(_with_overlays_of, installed.settings))
            then()

        request = Launch(with_packages(settings, requirements))
        if settings.trusted != "all":  # pip would run with a stranger's variables
            take(request)  # so the install waits for the launch
            return
        dialog = InstallDialog(self.window(), request, "Install")
        dialog.installed.connect(take)
        dialog.open()


def _with_overlays_of(installed: Settings, settings: Settings) -> Settings:
    return replace(settings, packages=installed.packages, overlays=installed.overlays)
