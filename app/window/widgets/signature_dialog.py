"""Makes a signature of the user's own from a line of a log, with a live preview."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QDialog, QFormLayout, QLineEdit, QPlainTextEdit, QWidget

from ....launcher.diagnosis.own_signatures import own_signature, save
from ....triage.core.errors import UserError
from ....triage.core.findings import Finding
from ....triage.core.known_options import KnownOptions
from ....triage.core.numbers import count
from ....triage.diagnose import diagnose
from ....triage.engines.signatures.catalogue import Catalogue
from ....triage.engines.signatures.suggest import message_of, wording_for
from ....triage.parsing.log import Log
from ....triage.reading.files import Excerpt
from ...text import wording
from .background import Background
from .controls import Notice, button, column, frame, label, replace_content, row, scrolling
from .finding_card import cards
from .pickers import ComboBox
from .prose import code, masked

ReadLogs = Callable[[], Sequence[Excerpt]]

_RANKS = {
    "It ends the run": "cause",
    "It explains a later failure or a hang": "warning",
    "It follows from another error": "knock-on",
    "It is harmless": "noise",
}
_HELP = "{name:int}, {name:float} and {name:word} capture a value, and {{ name }} shows it below."


def offer_signatures(
    editor: QPlainTextEdit, read_logs: ReadLogs, saved: Callable[[], object]
) -> None:
    """Adds the command to the editor's context menu, which the Menu key opens too."""

    def open_dialog(line: str) -> None:
        dialog = SignatureDialog(editor, line, read_logs)
        dialog.accepted.connect(saved)
        dialog.open()

    def show_menu(position: QPoint) -> None:
        selected = editor.textCursor().selectedText().partition("\N{PARAGRAPH SEPARATOR}")[0]
        line = selected or editor.cursorForPosition(position).block().text()
        menu = editor.createStandardContextMenu()
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addSeparator()
        action = menu.addAction("Make a signature from this line…")
        action.setEnabled(bool(line.strip()))
        action.triggered.connect(lambda: open_dialog(line))
        menu.popup(editor.viewport().mapToGlobal(position))

    editor.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
    editor.customContextMenuRequested.connect(show_menu)


class SignatureDialog(QDialog):
    def __init__(self, parent: QWidget, line: str, read_logs: ReadLogs) -> None:
        super().__init__(parent.window())
        self.setWindowTitle("New signature - Trainmedic")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._message = masked(message_of(line))
        self._logs = cache(lambda: [Log(excerpt) for excerpt in read_logs()])
        self._background = Background(self)
        self.wording = QLineEdit(wording_for(self._message))
        self.title = QLineEdit(placeholderText="What happened, in a few words")
        self.explanation = QLineEdit(placeholderText="Why it happens (optional)")
        self.remedy = QLineEdit(placeholderText="What to do about it (optional)")
        self.kind, self.rank = ComboBox(), ComboBox()
        for kind, words in wording.KINDS.items():
            self.kind.addItem(words, kind)
        self.kind.setCurrentIndex(self.kind.findData("user-code"))
        self.rank.addItems(list(_RANKS))
        self.notice, self._preview = Notice(), scrolling()
        self._save = button("Save", self._write, "primary")
        self._save.setDefault(True)

        form = QFormLayout()
        form.addRow("&Wording", self.wording)
        form.addRow("", label(_HELP, "muted", wrap=False))
        form.addRow("&Meaning", self.rank)
        form.addRow("&Kind", self.kind)
        form.addRow("&Title", self.title)
        form.addRow("&Explanation", self.explanation)
        form.addRow("&Fix", self.remedy)
        for editor in (self.wording, self.title, self.explanation, self.remedy):
            editor.textChanged.connect(self._refresh)
        for chooser in (self.kind, self.rank):
            chooser.currentIndexChanged.connect(self._refresh)
        quoted = frame(column(code(self._message[:600]), margin=8), "inset")
        layout = column(quoted, form, self.notice, margin=16)
        layout.addWidget(self._preview, 1)
        layout.addLayout(row(None, button("Cancel", self.reject), self._save))
        self.setLayout(layout)
        self.resize(720, 620)
        self.wording.setCursorPosition(0)
        self.title.setFocus()
        self._refresh()

    def _table(self) -> dict[str, Any]:
        title, remedy = self.title.text().strip(), self.remedy.text().strip()
        return {
            "id": title or self._message,
            "kind": self.kind.currentData(),
            "role": _RANKS[self.rank.currentText()],
            "match": [self.wording.text().strip()],
            "title": title or "{{ message | truncate(100) }}",
            "explanation": self.explanation.text().strip(),
            "examples": [self._message],
            **({"remedy": [{"title": remedy}]} if remedy else {}),
        }

    def _refresh(self) -> None:
        self._save.setEnabled(False)
        work = partial(_preview, self._table(), self._logs)
        self._background.run(work, lambda result: self._show(*result), self._refuse)

    def _show(self, matches: int, findings: list[Finding]) -> None:
        self.notice.say(f"It matches {count(matches, 'line')} of this log.", "good")
        note = label("It gives no finding here: it is harmless, or training went on.", "muted")
        shown = cards(findings, lambda _finding, _fix: [], None)
        replace_content(self._preview, shown if findings else frame(column(note, None)))
        self._save.setEnabled(True)

    def _refuse(self, error: UserError) -> None:
        self.notice.complain(error)
        replace_content(self._preview, QWidget())

    def _write(self) -> None:
        try:
            save(self._table())
        except UserError as error:
            self.notice.complain(error)
        else:
            self.accept()


def _preview(table: dict[str, Any], logs: Callable[[], list[Log]]) -> tuple[int, list[Finding]]:
    try:
        signature = own_signature(table, Path())
    except ValueError as error:
        raise UserError(f"{error}.") from None
    matches = sum(len(log.find(signature.patterns)) for log in logs())
    if not matches:
        raise UserError("It matches no message here. Source lines and option dumps don't count.")
    findings = diagnose(logs(), KnownOptions(), Catalogue((signature,)))
    if broken := next((item for item in findings if item.id == "broken-signature"), None):
        raise UserError(broken.explanation)
    return matches, [finding for finding in findings if finding.id == signature.id]
