"""Shows one option in a form: its caption, its editor, and what the checks say about it."""

from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QComboBox, QFrame, QLabel, QLayout, QLineEdit, QWidget

from .....launcher.options.fields import Field
from .....launcher.settings import UNKNOWN_START
from .....launcher.settings.shell_words import expand_home
from .....triage.core.findings import Finding, Fix
from ....text import wording
from ...widgets.controls import button, column, frame, label, restyle, row, tooltip
from ...widgets.pickers import choice_box, with_browse
from ...widgets.prose import masked

_CAPTION_WIDTH = 165
_ZERO_WIDTH_SPACE = "\u200b"


def group_card(title: str, *rows: QWidget | QLayout) -> QFrame:
    return frame(column(label(title, "heading"), *rows, spacing=6, margin=12), "card")


def captioned(
    text: str, hint: str, editor: QWidget, whole: QLayout | None = None
) -> tuple[QLabel, QLayout]:
    caption = label(text, "caption")
    caption.setFixedWidth(_CAPTION_WIDTH)
    editor.setAccessibleName(text)
    caption.setToolTip(tooltip(hint))
    layout = row()
    layout.addWidget(caption, 0, Qt.AlignmentFlag.AlignTop)
    layout.addLayout(whole or column(editor), 1)
    return caption, layout


class OptionRow(QWidget):
    changed = Signal()

    def __init__(self, field: Field, apply: Callable[[Fix], object]) -> None:
        super().__init__()
        self.field = field
        self.is_locked = False
        self._loaded = ""
        self._fix: Fix | None = None
        self._editor: QWidget
        if _has_choices(field):
            self._editor, self.line = choice_box(())
        else:
            self._editor = self.line = QLineEdit()
        self._note = label()
        self._fix_button = button("", lambda: self._fix and apply(self._fix), "link")
        self._fix_button.hide()
        is_path = field.type == "file" or field.type == "folder"
        editor = (
            with_browse(self._editor, self.line, "file" if field.type == "file" else "folder")
            if is_path
            else self._editor
        )
        right = self._right = column(editor, self._note, spacing=2)
        right.addWidget(self._fix_button, 0, Qt.AlignmentFlag.AlignLeft)
        self._caption, layout = captioned(field.label, "", self._editor, right)
        self.setLayout(layout)
        self.describe(field)
        self.line.textChanged.connect(self._mark)
        self.line.textChanged.connect(self.changed)

    @property
    def is_edited(self) -> bool:
        return self.line.text() != self._loaded

    @property
    def values(self) -> list[str]:
        """Returns the values.

        Typing ` | ` between them makes a sweep; what was loaded is always one.
        """
        texts = self.line.text().split(" | ") if self.is_edited else [self.line.text()]
        return [expand_home(text.strip()) for text in texts if text.strip()]

    def is_editor(self, widget: QWidget | None) -> bool:
        return widget is self._editor

    def load(self, text: str) -> None:
        self._loaded = text
        if self.line.text() != text:
            self.line.setText(text)
            self.line.setCursorPosition(0)

    def describe(self, field: Field) -> None:
        self.field = field
        self.line.setPlaceholderText(default_text(field))
        self._caption.setToolTip(tooltip(f"{field.help}\n\n{field.name}".strip()))
        if self._right.indexOf(self.line) == 0 and _has_choices(field):
            self._add_list()
        if isinstance(self._editor, QComboBox):
            text, cursor = self.line.text(), self.line.cursorPosition()
            with QSignalBlocker(self):
                self._editor.clear()
                self._editor.addItems(list(field.choices or ("true", "false")))
                self._editor.setCurrentIndex(-1)
                self.line.setText(text)
                self.line.setCursorPosition(cursor)
        self.show_finding(None)
        self._mark()

    def _add_list(self) -> None:
        """Gives a list to a row that was made before the option's choices were known."""
        text, had_focus = self.line.text(), self.line.hasFocus()
        with QSignalBlocker(self):
            box, _ = choice_box((), self.line)
            self.line.setText(text)
        box.setAccessibleName(self.line.accessibleName())
        self._right.insertWidget(0, box)
        self._editor = box
        if had_focus:
            box.setFocus()

    def lock(self, is_locked: bool) -> None:
        self.is_locked = is_locked
        self._mark()

    def show_finding(self, finding: Finding | None) -> None:
        tone = "warning" if finding else "neutral"
        if finding and finding.severity == "error":
            tone = "bad"
        text = masked(finding.title) if finding else self.field.caveat
        if UNKNOWN_START in self.line.text():
            tone, text = "warning", "The import could not know this. Fill it in."
        self._note.setText(text.replace(".", f".{_ZERO_WIDTH_SPACE}") if finding else text)
        self._note.setVisible(bool(text))
        for widget in (self._note, self._editor):
            restyle(widget, "note", tone)
        self._fix = next(
            (fix for fix in (finding.fixes if finding else ()) if fix.safety != "manual"), None
        )
        self._fix_button.setVisible(self._fix is not None)
        if self._fix:
            title = self._fix.title
            if len(changed := self._fix.changes) == 1 and (value := changed.get(self.field.name)):
                title = f"Set it to {value}"
            title = self.fontMetrics().elidedText(masked(title), Qt.TextElideMode.ElideMiddle, 190)
            self._fix_button.setText(
                title.replace("&", "&&")
                + ("" if self._fix.safety == "safe" else f" ({wording.safety(self._fix).lower()})")
            )
            self._fix_button.setToolTip(tooltip(masked(f"{self._fix.title}. {self._fix.detail}")))

    def _mark(self) -> None:
        text = self.line.text()
        restyle(
            self._caption,
            "changed",
            bool(text) and text.lower() != (self.field.default or "").lower(),
        )
        breakable = self.field.label.replace(".", f".{_ZERO_WIDTH_SPACE}").replace(
            "_", f"_{_ZERO_WIDTH_SPACE}"
        )
        self._caption.setText(breakable + (" (locked)" if self.is_locked else ""))


def _has_choices(field: Field) -> bool:
    return field.type in {"choice", "bool"} or (bool(field.choices) and field.type != "list")


def default_text(field: Field) -> str:
    default = field.default or "not set"
    if default == "???":
        return "required"
    return "follows another option" if default.startswith("${") else default
