"""Shows the text that goes to a model, and asks before the first send to an endpoint."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QWidget

from .controls import button, column, copy_button, label, row
from .theme import monospace


class BriefDialog(QDialog):
    def __init__(
        self, parent: QWidget, brief: str, about: str, send: Callable[[], object] | None = None
    ) -> None:
        """With `send`, it is a question, whose default answer is no."""
        super().__init__(parent)
        self.setWindowTitle("The brief - Trainmedic")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.text = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.text.setPlainText(brief)
        self.text.setAccessibleName("The brief")
        self.text.setFont(monospace())
        close = button("Do not send" if send else "Close", self.reject)
        buttons = row(copy_button("Copy", lambda: brief), None, close)
        if send:
            buttons.addWidget(button("Send", self.accept, "primary"))
            self.accepted.connect(send)
        self.setLayout(column(label(about), self.text, buttons, margin=12))
        close.setDefault(True)
        self.resize(860, 620)
