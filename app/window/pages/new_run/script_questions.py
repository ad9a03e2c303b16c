"""Asks for what an imported script needs: variables, arguments, and which of its commands."""

from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QGridLayout, QLineEdit, QWidget

from .....launcher.settings import parse_variables
from .....launcher.settings.script_inputs import ScriptInputs
from .....launcher.settings.shell_words import expand_home, split_words
from .....triage.core.secrets import is_secret
from ...widgets.controls import button, column, label, replace_content, row, scrolling
from ...widgets.pickers import ComboBox
from ...widgets.prose import masked

if TYPE_CHECKING:
    from .....launcher.scripts.imported import Imported

_COLUMNS = 2
_VISIBLE_ROWS = 3
_SPACING = 6
_COLUMN_GAP = 20
_WIDEST_NAME = 240
_LONGEST_CHOICE = 200
_CARD_SHOWS_THROUGH = "QScrollArea, QScrollArea > QWidget > .QWidget { background: transparent; }"


class VariableField:
    """Holds the widgets of one variable. Left blank, it stays unanswered unless it is ticked."""

    def __init__(self, name: str, hint: str) -> None:
        self.caption = label(name, "strong", wrap=False)
        self.caption.setMaximumWidth(_WIDEST_NAME)
        self.line = QLineEdit(placeholderText=masked(hint)[:200])
        self.line.setAccessibleName(name)
        if is_secret(name, "any value", is_variable=True):
            self.line.setEchoMode(QLineEdit.EchoMode.Password)
        self.empty = QCheckBox("Empty")
        self.empty.setAccessibleName(f"{name} is empty")
        self.empty.toggled.connect(self.line.setDisabled)

    @property
    def answer(self) -> str | None:
        return "" if self.empty.isChecked() else expand_home(self.line.text()) or None


class ScriptQuestions(QWidget):
    answered = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, VariableField] = {}
        self._area = scrolling()
        self._area.setStyleSheet(_CARD_SHOWS_THROUGH)
        self._area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._grid = QGridLayout()
        self.arguments, self.others = QLineEdit(), QLineEdit(placeholderText="NAME=value …")
        self.commands = ComboBox()
        self.commands.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.commands.activated.connect(self._picked)
        self._pick: int | None = None
        named = {
            "Arguments": self.arguments,
            "Other variables": self.others,
            "Command": self.commands,
        }
        captions = {name: label(name, "strong", wrap=False) for name in named}
        for name, widget in named.items():
            widget.setAccessibleName(f"{name} of the script")
        for line in (self.arguments, self.others):
            line.returnPressed.connect(self.answered)
        self._command_caption = captions["Command"]
        choosing = row(self._command_caption, self.commands)
        choosing.setStretch(1, 1)
        given = row(captions["Arguments"], self.arguments, captions["Other variables"], self.others)
        given.addWidget(button("Import again", self.answered.emit))
        self.setLayout(column(self._area, choosing, given, spacing=_SPACING))

    def clear(self) -> None:
        """Forgets the answers, which were for another script."""
        content, self._grid = QWidget(), QGridLayout()
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(_SPACING)
        content.setLayout(self._grid)
        replace_content(self._area, content)
        self.fields, self._pick = {}, None
        self.arguments.clear()
        self.others.clear()

    def ask(self, imported: "Imported") -> None:
        """Adds a field for each new question. Those that were answered stay, to be corrected."""
        hints = dict.fromkeys(imported.unset, "not set") | dict(imported.computed)
        for name in [name for name in hints if name not in self.fields]:
            self._add(name, hints[name])
        rows = min(_VISIBLE_ROWS, -(-len(self.fields) // _COLUMNS))
        height = self.arguments.sizeHint().height() + _SPACING
        self._area.setFixedHeight(max(0, rows * height - _SPACING))
        self._area.setVisible(bool(self.fields))
        wanted = ", ".join(f"${number}" for number in imported.missing_arguments)
        self.arguments.setPlaceholderText(f"The script needs {wanted}" if wanted else "none")
        self._offer_commands(imported)

    def _add(self, name: str, hint: str) -> None:
        line, place = divmod(len(self.fields), _COLUMNS)
        last = next(reversed(self.fields.values()), None)
        field = self.fields[name] = VariableField(name, hint)
        field.caption.setIndent(place * _COLUMN_GAP)
        field.line.returnPressed.connect(self.answered)
        for at, widget in enumerate((field.caption, field.line, field.empty), 3 * place):
            self._grid.addWidget(widget, line, at)
        self.setTabOrder(last.empty if last else self._area, field.line)
        self.setTabOrder(field.line, field.empty)

    def _offer_commands(self, imported: "Imported") -> None:
        from .....launcher.scripts.import_notes import choice_text  # slow to load

        self.commands.clear()
        for number, choice in enumerate(imported.choices, 1):
            text = " ".join(masked(choice_text(number, choice)).split())
            self.commands.addItem(text[:_LONGEST_CHOICE])
        self.commands.setCurrentIndex(imported.pick - 1)
        for widget in (self.commands, self._command_caption):
            widget.setVisible(len(imported.choices) > 1)

    def _picked(self, index: int) -> None:
        self._pick = index + 1
        self.answered.emit()

    def inputs(self, before: ScriptInputs) -> ScriptInputs:
        """Returns the inputs with these answers. Raises UserError for a half-typed one."""
        answers = {name: field.answer for name, field in self.fields.items()}
        variables = {name: text for name, text in answers.items() if text is not None}
        variables |= parse_variables(split_words(self.others.text()))
        arguments = split_words(self.arguments.text())
        return replace(before, arguments=arguments, variables=variables, pick=self._pick)
