"""Shows the part of a form that makes the command: a framework's fields, or free text."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import filterfalse, groupby, islice
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from .....launcher.frameworks.base import Framework
from .....launcher.frameworks.own_options import FileOptions
from .....launcher.options.discovered import discovered_field
from .....launcher.options.fields import Field
from .....launcher.options.schema import Schema
from .....launcher.settings import Settings, shell_text
from .....launcher.settings.shell_words import split_words
from .....launcher.settings.syntax import Argument
from .....triage.core.findings import Finding
from ...widgets.controls import column, label
from ...widgets.pickers import text_box
from .option_row import OptionRow, group_card

_MOST_FOUND = 25
_NOT_FOR_PYTHON = ("processes", "rendezvous_port")


class Typed(NamedTuple):
    """Holds what the user did in the fields that a command does not record."""

    texts: dict[str, str]  # of sweeps, of a config file's keys, and of the focused field
    locked: list[str]
    focused: str | None
    cursor: int


class CommandEditor(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.text = text_box("python train.py --epochs 3", 8)
        self.text.setAccessibleName("Command")
        self.text.textChanged.connect(self.changed)
        hint = label("Quote it as for bash. For pipes and variables, use bash -c '…'.", "muted")
        self.setLayout(column(group_card("Command", self.text, hint)))

    def load(self, settings: Settings) -> None:
        self.text.setPlainText(shell_text(settings.command))

    def edited(self, settings: Settings) -> Settings:
        return replace(settings, command=split_words(self.text.toPlainText()))


class FieldsEditor(QWidget):
    """Rewrites only the arguments that were edited, in the command that was loaded."""

    changed = Signal()
    fix_chosen = Signal(object)

    def __init__(self, framework: Framework) -> None:
        super().__init__()
        self._framework = framework
        self._loaded = Settings(framework.start)
        self._syntax = framework.syntax(framework.start)  # of the loaded command
        self.schema = framework.assumed_schema(framework.start)
        self.rows: dict[str, OptionRow] = {}
        self._words: list[str] = []  # of the search
        self._found: set[str] = set()
        self._file_options = FileOptions()
        self._cards: list[tuple[QFrame, list[OptionRow]]] = []
        layout = column(spacing=10)
        for title, fields in groupby(framework.fields, lambda field: field.group):
            rows = list(map(self._new_row, fields))
            self._cards.append((group_card(title, *rows), rows))
            layout.addWidget(self._cards[-1][0])
        self._own: list[str] = []  # the options of the user's script and config files
        self._own_rows = column(spacing=6)
        self._own_card = group_card("From the script and its config", self._own_rows)
        layout.insertWidget(self._after_the_program(), self._own_card)
        self._further = column(spacing=6)
        self._more = label(variant="muted")
        self.others = text_box("Any further arguments, quoted as for bash", 3)
        self.others.textChanged.connect(self.changed)
        self.others.setAccessibleName("Other options")
        layout.addWidget(group_card("Other options", self._further, self._more, self.others))
        self.setLayout(layout)
        if launcher := self.rows.get("launcher"):
            launcher.line.textChanged.connect(self._follow_launcher)

    def _follow_launcher(self, launcher: str) -> None:
        for row in filter(None, map(self.rows.get, _NOT_FOR_PYTHON)):
            row.setEnabled(launcher != "python")

    def _after_the_program(self) -> int:
        """Returns the place after the card that says what to run, or else after all cards."""
        for place, (_, rows) in enumerate(self._cards, 1):
            if any(row.field.place == "head" for row in rows):
                return place
        return len(self._cards)

    @property
    def lines(self) -> dict[str, QLineEdit]:
        return {name: row.line for name, row in self.rows.items()}

    @property
    def variables(self) -> set[str]:
        return {name for name, row in self.rows.items() if row.field.place == "variable"}

    def _new_row(self, field: Field) -> OptionRow:
        row = self.rows[field.name] = OptionRow(field, self.fix_chosen.emit)
        row.changed.connect(self.changed)
        return row

    def _add(self, name: str) -> None:
        field = self.schema.fields.get(name) or discovered_field(name, None, "")
        self._further.addWidget(self._new_row(field))

    def load(self, settings: Settings) -> None:
        self._loaded, command = settings, settings.command
        syntax = self._syntax = self._framework.syntax_of(settings)
        with QSignalBlocker(self):
            for item in self._arguments():
                if item.name and not item.name.startswith("~") and not self._has_row()(item):
                    self._add(item.name)
            for name, row in self.rows.items():
                given = (
                    settings.env.get(name)
                    if name in self.variables
                    else self._framework.argument(command, name)
                )
                row.load(syntax.unquote(given or ""))
            others = filterfalse(self._has_row(), self._arguments())
            self.others.setPlainText("\n".join(shell_text(item.words) for item in others))
        self._show_rows()

    def edited(self, settings: Settings) -> Settings:
        framework, loaded = self._framework, self._loaded.command
        typed = self._syntax.split(split_words(self.others.toPlainText()))
        unplaced, has_row = Counter(typed), self._has_row()
        arguments: list[Argument] = []
        for item in self._arguments():
            if has_row(item):
                arguments.append(item)
            elif unplaced[item]:
                unplaced[item] -= 1
                arguments.append(item)
                typed.remove(item)
        words = (word for item in (*arguments, *typed) for word in item.words)
        command = (*loaded[: framework.options_start(loaded)], *words)
        head: dict[str, str | None] = {}
        options: dict[str, str] = {}
        env = dict(settings.env)
        for name, row in self.rows.items():
            text = next(iter(row.values), "")
            if row.field.place == "variable":
                env |= {name: text} if text else {}
            elif row.is_edited and row.field.place == "head":
                head[name] = text or None
            elif row.is_edited and self._takes_argument(name):
                options[framework.spelling(name, self.schema)] = text
        # The script comes first, since its source can decide how options are written.
        with_script = replace(settings, command=framework.with_options(command, head))
        syntax = framework.syntax_of(with_script)
        quoted = {name: syntax.quote(text) or None for name, text in options.items()}
        command = framework.with_options(command, quoted | head, syntax)
        return replace(settings, command=command, env=env)

    def _takes_argument(self, name: str) -> bool:
        if name not in self._file_options.without_flag:
            return True
        return self._framework.argument(self._loaded.command, name) is not None

    def file_changes(self) -> dict[str, str]:
        """Returns the edits that need a copy of a config file, which `edited` does not make."""
        return {
            name: self._syntax.quote(row.values[0])
            for name, row in self.rows.items()
            if name in self._file_options.copied and row.is_edited and row.values
        }

    def set_file_options(self, options: FileOptions) -> bool:
        """Takes the options that need such a copy. Returns whether that changes the command."""
        before, self._file_options = self.file_changes(), options
        return self.file_changes() != before

    def grid(self, settings: Settings) -> dict[str, list[str]]:
        quote = self._framework.syntax_of(settings).quote
        swept = ((name, row.values) for name, row in self.rows.items() if row.values[1:])
        return {
            self._framework.spelling(name, self.schema): list(map(quote, values))
            for name, values in swept
        }

    def typed(self) -> Typed:
        focus = self.window().focusWidget()
        focused = next((name for name, row in self.rows.items() if row.is_editor(focus)), None)
        in_files = self.file_changes()
        texts = {
            name: row.line.text()
            for name, row in self.rows.items()
            if row.values[1:] or name in in_files or name == focused
        }
        locked = [name for name, row in self.rows.items() if row.is_locked]
        cursor = self.rows[focused].line.cursorPosition() if focused else 0
        return Typed(texts, locked, focused, cursor)

    def take_typed(self, typed: Typed) -> None:
        """Goes on where the user was in another framework's fields for the same command."""
        for name in (*typed.texts, *typed.locked):
            if name not in self.rows:
                self._add(name)
        for name, text in typed.texts.items():
            self.rows[name].line.setText(text)
        for name in typed.locked:
            self.rows[name].lock(True)
        if typed.focused:
            row = self.rows[typed.focused]
            row.show()
            row.line.setFocus()
            row.line.setCursorPosition(typed.cursor)
        self._show_rows()

    def offer(self, schema: Schema) -> None:
        """Takes the installed version's names, defaults and choices."""
        if schema.fields is self.schema.fields:
            return
        self.schema = schema
        described = {
            (field.label, field.group): field for field in schema.fields.values() if field.group
        }
        copied = self.file_changes()  # their defaults would now be the values just typed
        for name, row in [item for item in self.rows.items() if item[0] not in copied]:
            field = schema.fields.get(name) or described.get((row.field.label, row.field.group))
            if field and field.name != name and (row.line.text() or field.name in self.rows):
                continue
            if field and field != row.field:
                self.rows[field.name] = self.rows.pop(name) if field.name != name else row
                row.describe(field)
        self.search(" ".join(self._words))

    def show_own(self, names: list[str]) -> None:
        """Shows these discovered options in a card of their own, without a search."""
        if names == self._own:
            return
        focus = self.window().focusWidget()
        for name in self._own:
            if name not in names and name in self.rows:
                self._further.addWidget(self.rows[name])
        main = self._main_rows()
        self._own = names
        for name in names:
            if name not in self.rows:
                self._add(name)
            if (row := self.rows[name]) not in main:
                self._own_rows.removeWidget(row)
                self._own_rows.addWidget(row)
        self._show_rows()
        if focus and self.isAncestorOf(focus):  # a row that moves loses it
            focus.setFocus()

    def _main_rows(self) -> set[OptionRow]:
        return {row for _, rows in self._cards for row in rows}

    def search(self, text: str) -> None:
        self._words = text.lower().split()
        found = [
            field for field in self.schema.fields.values() if self._words and self._matches(field)
        ]
        found.sort(
            key=lambda field: (
                not all(word in field.name.lower() for word in self._words),
                len(field.name),
            )
        )
        self._found = {
            field.name for field in islice((item for item in found if not item.group), _MOST_FOUND)
        }
        for field in found:
            if field.name in self._found and field.name not in self.rows:
                self._add(field.name)
        hidden = sum(not field.group for field in found) - len(self._found)
        self._more.setText("" if found else "No option matches.")
        if hidden:
            self._more.setText(f"{hidden} more match; add a word.")
        self._show_rows()

    def _matches(self, field: Field) -> bool:
        text = f"{field.name} {field.label} {field.help}".lower()
        return all(word in text for word in self._words)

    def _show_rows(self) -> None:
        main, asked_for = self._main_rows(), {*self._found, *self._own}
        for name, row in self.rows.items():
            is_offered = name in (self.schema.fields if row in main else asked_for)
            is_in_use = bool(row.line.text()) or row.is_edited or row.line.hasFocus()
            row.setVisible((is_offered or is_in_use) and self._matches(row.field))
        own = [row for row in self.rows.values() if row.parent() is self._own_card]
        for card, rows in (*self._cards, (self._own_card, own)):
            card.setVisible(not all(row.isHidden() for row in rows))
        self._more.setVisible(bool(self._words and self._more.text()))

    def show_findings(self, findings: Sequence[Finding]) -> None:
        key = self._syntax.key
        rows = {key(name): row for name, row in self.rows.items() if not row.isHidden()}
        beside: dict[OptionRow, Finding] = {}
        for finding in findings:
            if finding.severity != "info" and (
                row := next(filter(None, map(rows.get, map(key, finding.options))), None)
            ):
                beside.setdefault(row, finding)
        for row in self.rows.values():
            row.show_finding(beside.get(row))

    def _arguments(self) -> list[Argument]:
        command = self._loaded.command
        return self._syntax.split(command[self._framework.options_start(command) :])

    def _has_row(self) -> Callable[[Argument], bool]:
        key = self._syntax.key
        keys = {key(name) for name, row in self.rows.items() if row.field.place == "option"}
        return lambda argument: argument.name is not None and key(argument.name) in keys
