"""Shows the part of a form about the processes that run beside the trainer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from .....launcher.settings import parse_gpus
from .....launcher.settings.companion import (
    DEFAULT_READY_SECONDS,
    MOST_COMPANIONS,
    Companion,
    parse_seconds,
    require_valid,
)
from .....launcher.settings.companion_views import command_line, with_command_line
from .....launcher.settings.shell_words import expand_home
from ...widgets.controls import button, column, label, row
from ...widgets.pickers import text_box
from .option_row import captioned, group_card

_NO_GPUS = "none"
# Each field's caption, what it means while it is empty, and its hint.
_LINES = {
    "GPUs": ("the trainer's", f"Numbers such as 0,1, or {_NO_GPUS}."),
    "Ready when": (
        "at once; or a port, a URL or log:TEXT",
        "The trainer starts once this port or URL answers, or this text is in the companion's log.",
    ),
    "Time limit": (f"{DEFAULT_READY_SECONDS:g} seconds", "How long it may take to get ready."),
    "Interpreter": ("the run's", "A Python whose environment it gets."),
    "Folder": ("the run's", "Its working folder."),
}


class CompanionEditor(QWidget):
    changed = Signal()

    def __init__(self, remove: Callable[["CompanionEditor"], object]) -> None:
        super().__init__()
        self.name = QLineEdit()
        self.command = text_box("swift rollout --model …", 5)
        self.lines = {name: QLineEdit(placeholderText=empty) for name, (empty, _) in _LINES.items()}
        self.is_optional = QCheckBox("The run goes on without it")
        self.remove_button = button("Remove", partial(remove, self), "link")
        naming = row(self.name, self.remove_button)
        rows = (
            captioned("Name", "Its log is called after it.", self.name, naming),
            captioned("Command", "NAME=value before it sets a variable.", self.command),
            *(captioned(name, hint, self.lines[name]) for name, (_, hint) in _LINES.items()),
            captioned("Optional", "Otherwise its death ends the run.", self.is_optional),
        )
        self.setLayout(column(*(layout for _, layout in rows), spacing=6))
        self.setContentsMargins(0, 0, 0, 14)
        for editor in (self.name, self.command, *self.lines.values()):
            editor.setAccessibleName(f"Companion: {editor.accessibleName()}")
            editor.textChanged.connect(self.changed)
        self.is_optional.toggled.connect(self.changed)
        self.load(Companion("", ()))

    def load(self, companion: Companion) -> None:
        self._loaded = companion
        gpus = _NO_GPUS if companion.gpus == () else ",".join(map(str, companion.gpus or ()))
        is_default = companion.ready_seconds == DEFAULT_READY_SECONDS
        texts = (
            gpus,
            companion.ready,
            "" if is_default else f"{companion.ready_seconds:g}",
            companion.interpreter or "",
            companion.folder or "",
        )
        self.name.setText(companion.name)
        self.command.setPlainText(command_line(companion))
        for line, text in zip(self.lines.values(), texts, strict=True):
            line.setText(text)
        self.is_optional.setChecked(companion.is_optional)

    def entered(self) -> Companion:
        gpus, ready, seconds, python, folder = (line.text().strip() for line in self.lines.values())
        companion = replace(
            self._loaded,
            name=self.name.text().strip(),
            gpus=() if gpus == _NO_GPUS else parse_gpus(gpus),
            ready=ready,
            ready_seconds=parse_seconds(seconds),
            is_optional=self.is_optional.isChecked(),
            interpreter=expand_home(python) or None,
            folder=expand_home(folder) or None,
        )
        return with_command_line(companion, self.command.toPlainText())


class CompanionsCard(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.editors: list[CompanionEditor] = []  # those on show, in their order
        self._spare: list[CompanionEditor] = []  # kept, since an undo may put their texts back
        self._slot = column(spacing=0)
        self.add_button = button("Add a companion", self._add)
        about = label(
            "A server that the trainer needs, such as a rollout server or a retriever. It starts "
            "first, has its own log, and ends with the run.",
            "muted",
        )
        adding = row(about, self.add_button)
        adding.setStretch(0, 1)
        self.setLayout(column(group_card("Companions", self._slot, adding)))

    def load(self, companions: Sequence[Companion]) -> None:
        self._show(self._some_editors(len(companions)))
        for editor, companion in zip(self.editors, companions, strict=True):
            editor.load(companion)

    def entered(self) -> tuple[Companion, ...]:
        """Raises a UserError while one of them is incomplete or invalid."""
        companions = tuple(editor.entered() for editor in self.editors)
        require_valid(companions)
        return companions

    def snapshot(self) -> Callable[[], None]:
        """Calling the result shows the same editors again. The form puts back their texts."""
        ticks = {editor: editor.is_optional.isChecked() for editor in self.editors}

        def restore() -> None:
            self._show(list(ticks))
            for editor, is_ticked in ticks.items():
                editor.is_optional.setChecked(is_ticked)
            self.changed.emit()

        return restore

    def _some_editors(self, number: int) -> list[CompanionEditor]:
        while len(self.editors) + len(self._spare) < number:
            self._spare.append(editor := CompanionEditor(self._remove))
            editor.changed.connect(self.changed)
        return [*self.editors, *self._spare][:number]

    def _show(self, editors: list[CompanionEditor]) -> None:
        self._spare = [item for item in (*self.editors, *self._spare) if item not in editors]
        self.editors = editors
        for editor in self._spare:
            editor.hide()
        for editor in editors:
            self._slot.removeWidget(editor)
            self._slot.addWidget(editor)
            editor.show()
        self.add_button.setEnabled(len(editors) < MOST_COMPANIONS)

    def _add(self) -> None:
        taken = {editor.name.text() for editor in self.editors}
        names = ("server", *(f"server-{number}" for number in range(2, MOST_COMPANIONS + 1)))
        self._show(self._some_editors(len(self.editors) + 1))
        self.editors[-1].load(Companion(next(name for name in names if name not in taken), ()))
        self.editors[-1].command.setFocus()
        self.changed.emit()

    def _remove(self, editor: CompanionEditor) -> None:
        self._show([item for item in self.editors if item is not editor])
        self.changed.emit()
