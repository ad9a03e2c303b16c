"""Says which framework a command counts as, and offers to treat it as another."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from .....launcher.frameworks import framework_of
from .....launcher.frameworks.base import Framework
from .....launcher.frameworks.treat_as import detected, readers
from .....launcher.settings import Settings
from ...widgets.controls import button, label, row


class DetectionBar(QWidget):
    chosen = Signal(object)  # the id to treat the command as, or None to detect it

    def __init__(self) -> None:
        super().__init__()
        self._settings = Settings(())
        self._verdict = label(variant="muted", wrap=False)
        self._verdict.setMinimumWidth(1)
        self.treat_as = QPushButton("Treat as…")
        self._menu = QMenu(self)
        self._menu.aboutToShow.connect(self._fill)
        self.treat_as.setMenu(self._menu)
        self._detect = button("Use detection", partial(self.chosen.emit, None), "link")
        self._open = button(
            "Open its form", lambda: self.chosen.emit(self._settings.framework), "link"
        )
        self.setLayout(row(self.treat_as, self._verdict, self._detect, self._open))

    def follow(self, settings: Settings, shown: Framework) -> None:
        """Describes the settings of a form that shows the fields of `shown`."""
        self._settings = settings
        framework, found = framework_of(settings), detected(settings)
        is_overruled = framework is not found
        verdict = f"Detected: {found.title}."
        self._verdict.setText(
            f"Treated as {framework.title}. {verdict}" if is_overruled else verdict
        )
        self._detect.setVisible(is_overruled)
        self._open.setVisible(framework is not shown)
        self.setVisible(bool(settings.command))

    def _fill(self) -> None:
        self._menu.clear()
        current = framework_of(self._settings)
        for framework in readers(self._settings.command):
            action = self._menu.addAction(
                f"Treat as {framework.title}", partial(self.chosen.emit, framework.id)
            )
            action.setCheckable(True)
            action.setChecked(framework is current)
