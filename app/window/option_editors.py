"""The part of a form that makes the command: a framework's fields, or free text."""

from collections import Counter
from itertools import groupby

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QFormLayout, QFrame, QLabel, QLayout, QLineEdit, QWidget

from ...launcher.adapter import Command, Framework
from ...launcher.fields import Field
from ...launcher.settings import shell_text
from ...launcher.shell_words import expand_home, split_words
from ...launcher.syntax import Argument
from .pickers import choice_box, text_box, with_browse
from .widgets import column, frame, label, restyle, tooltip

_LABEL_WIDTH = 165


def group_card(title: str, *rows: tuple[QLabel, QWidget | QLayout]) -> QFrame:
    form = QFormLayout(verticalSpacing=6)
    for caption, editor in rows:
        caption.setFixedWidth(_LABEL_WIDTH)
        caption.setAlignment(Qt.AlignmentFlag.AlignTop)
        form.addRow(caption, editor)  # pyright: ignore[reportCallIssue, reportArgumentType]
    return frame(column(label(title, "heading"), form, margin=12), "card")


def caption_for(editor: QWidget, text: str, hint: str) -> QLabel:
    caption = label(text, "caption", wrap=False)
    editor.setAccessibleName(text)
    for widget in (caption, editor):
        widget.setToolTip(tooltip(hint))
    return caption


class CommandEditor(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.text = text_box("python train.py --epochs 3", 8)
        self.text.setAccessibleName("Command")
        self.text.textChanged.connect(self.changed)
        hint = label("Quote it as for bash. For pipes and variables, use bash -c '…'.", "muted")
        self.setLayout(
            column(frame(column(label("Command", "heading"), self.text, hint, margin=12), "card"))
        )

    def load(self, command: Command) -> None:
        self.text.setPlainText(shell_text(command))

    def command(self) -> Command:
        return split_words(self.text.toPlainText())


class FieldsEditor(QWidget):
    """Rewrites only the arguments that were edited, in the command that was loaded."""

    changed = Signal()

    def __init__(self, framework: Framework) -> None:
        super().__init__()
        self._framework = framework
        self._loaded: Command = ()
        self.lines: dict[str, QLineEdit] = {}
        self._loaded_texts: dict[str, str] = {}
        layout = column(spacing=10)
        for title, fields in groupby(framework.fields, lambda field: field.group):
            layout.addWidget(group_card(title, *map(self._row, fields)))
        self.others = text_box("Any further arguments, quoted as for bash", 4)
        self.others.textChanged.connect(self.changed)
        self.others.setAccessibleName("Other options")
        layout.addWidget(
            frame(column(label("Other options", "heading"), self.others, margin=12), "card")
        )
        self.setLayout(layout)

    def _row(self, field: Field) -> tuple[QLabel, QWidget | QLayout]:
        editor: QWidget
        if field.type == "choice":
            editor, line = choice_box(field.choices)
        else:
            editor = line = QLineEdit()
        self.lines[field.name] = line
        line.setPlaceholderText(field.default or "not set")
        caption = caption_for(editor, field.label, f"{field.help}\n\n{field.name}")
        line.textChanged.connect(self.changed)
        line.textChanged.connect(lambda: restyle(caption, "changed", bool(line.text())))
        if field.type == "file" or field.type == "folder":
            return caption, with_browse(editor, line, field.type)
        return caption, editor

    def load(self, command: Command) -> None:
        self._loaded = command
        syntax = self._framework.syntax(command)
        with QSignalBlocker(self):
            for name, line in self.lines.items():
                self._loaded_texts[name] = syntax.unquote(
                    self._framework.given(command, name) or ""
                )
                line.setText(self._loaded_texts[name])
                line.setCursorPosition(0)
            others = [item for item in self._arguments() if not self._has_field(item)]
            self.others.setPlainText("\n".join(shell_text(item.words) for item in others))
        self.changed.emit()

    def command(self) -> Command:
        framework, syntax = self._framework, self._framework.syntax(self._loaded)
        typed = syntax.split(split_words(self.others.toPlainText()))
        unplaced = Counter(typed)
        arguments: list[Argument] = []
        for item in self._arguments():
            if self._has_field(item):
                arguments.append(item)
            elif unplaced[item]:
                unplaced[item] -= 1
                arguments.append(item)
                typed.remove(item)
        words = (word for item in (*arguments, *typed) for word in item.words)
        edits = {
            name: syntax.quote(expand_home(line.text().strip())) or None
            for name, line in self.lines.items()
            if line.text() != self._loaded_texts[name]
        }
        start = framework.options_start(self._loaded)
        return framework.with_options((*self._loaded[:start], *words), edits)

    def _arguments(self) -> list[Argument]:
        start = self._framework.options_start(self._loaded)
        return self._framework.syntax(self._loaded).split(self._loaded[start:])

    def _has_field(self, argument: Argument) -> bool:
        syntax = self._framework.syntax(self._loaded)
        return any(syntax.is_named(argument, name) for name in self.lines)
