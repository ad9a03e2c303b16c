"""Lets the user pick the project and the environment in which a log's source is read."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from ....launcher.diagnosis.picked import Picked, pick, recent_projects
from ....launcher.frameworks.base import working_folder
from ....launcher.host.interpreters import find_interpreters
from .background import Background
from .controls import label, row, tooltip
from .pickers import choice_box, with_browse

_PROJECT_HELP = "Its source is read, and fixes apply to the settings of its last run."
_INTERPRETER_HELP = "The source of this Python's packages is read. None of it is run."


class SourcePicker(QWidget):
    """A text counts only once it is complete, since an interpreter is started to check it."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._background = Background(self)
        self._texts = ("", "")
        self._projects, self.project = choice_box([])
        self._interpreters, self.interpreter = choice_box([])
        self.project.setPlaceholderText("Pick one to read its source")
        self.interpreter.setPlaceholderText("That of the project's last run")
        layout = row()
        for caption, about, box, line in (
            ("Project", _PROJECT_HELP, self._projects, self.project),
            ("Interpreter", _INTERPRETER_HELP, self._interpreters, self.interpreter),
        ):
            box.setAccessibleName(caption)
            box.setToolTip(tooltip(about))
            box.setCompleter(None)  # pyright: ignore[reportArgumentType]
            box.activated.connect(self._commit)
            line.editingFinished.connect(self._commit)
            line.textChanged.connect(partial(self._commit_unless_typed, line))
            layout.addWidget(label(caption, "muted", wrap=False))
            layout.addLayout(
                with_browse(box, line, "folder" if line is self.project else "file"), 1
            )
        self.setLayout(layout)

    def choice(self) -> Callable[[], Picked | None]:
        """Returns the slow work that checks the choice, and raises a UserError for a bad one."""
        project, interpreter = self._texts
        return partial(pick, project or None, interpreter or None)

    def showEvent(self, event: QShowEvent, /) -> None:
        super().showEvent(event)
        folder = self._texts[0] or working_folder()

        def look() -> tuple[list[str], list[str]]:
            return recent_projects(), [item.path for item in find_interpreters(folder)]

        self._background.run(look, lambda found: self._offer(*found))

    def _offer(self, projects: list[str], interpreters: list[str]) -> None:
        _fill(self._projects, self.project, projects)
        _fill(self._interpreters, self.interpreter, interpreters)

    def _commit_unless_typed(self, line: QLineEdit, text: str) -> None:
        if not line.isModified() or not text:
            self._commit()

    def _commit(self) -> None:
        texts = (self.project.text().strip(), self.interpreter.text().strip())
        if texts != self._texts:
            self._texts = texts
            self.changed.emit()


def _fill(box: QComboBox, line: QLineEdit, choices: list[str]) -> None:
    """Keeps what is typed, and picks none of the choices."""
    if choices == [box.itemText(at) for at in range(box.count())]:
        return
    typed = line.text()
    with QSignalBlocker(box), QSignalBlocker(line):
        box.clear()
        box.addItems(choices)
        box.setCurrentIndex(-1)
        line.setText(typed)
