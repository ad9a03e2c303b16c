"""Starts runs off the UI thread, asking for any secret or install that they need."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QInputDialog, QLineEdit, QWidget

from ....launcher.actions.launch import launch
from ....launcher.actions.request import Launch, PackagesNeeded
from ....launcher.runs.record import Run
from ....launcher.settings.secret_placeholders import MissingSecret
from ....triage.core.errors import UserError
from .background import Background


class Starter(QObject):
    started = Signal(object)

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        self._background = Background(self, must_finish=True)

    def start(
        self,
        prepare: Callable[[], Launch],
        failed: Callable[[UserError], object],
        done: Callable[[], object] | None = None,
        typed: dict[str, str] | None = None,
    ) -> None:
        """`prepare` runs off the UI thread too. A click while one is starting is ignored."""
        secrets = typed or {}

        def announce(runs: list[Run]) -> None:
            if done:
                done()
            self.started.emit(runs)

        def go_on(installed: Launch) -> None:
            self.start(lambda: installed, failed, done, secrets)

        def ask_or_fail(error: UserError) -> None:
            if isinstance(error, PackagesNeeded):
                self._install(error.request, go_on, failed)
            elif isinstance(error, MissingSecret) and (value := self._ask(error.name)):
                self.start(prepare, failed, done, {**secrets, error.name: value})
            else:
                failed(error)

        if not self._background.is_busy:
            self._background.run(lambda: launch(prepare(), secrets).runs, announce, ask_or_fail)

    def _install(
        self,
        request: Launch,
        done: Callable[[Launch], object],
        failed: Callable[[UserError], object],
    ) -> None:
        from .install_dialog import InstallDialog  # slow to load

        dialog = InstallDialog(self._window, request, "Install and launch")
        dialog.installed.connect(done)
        dialog.failed.connect(failed)
        dialog.open()

    def _ask(self, name: str) -> str:
        question = f"Trainmedic does not store secrets. Enter {name}:"
        hidden = QLineEdit.EchoMode.Password
        value, accepted = QInputDialog.getText(self._window, "Trainmedic", question, hidden)
        return value if accepted else ""
