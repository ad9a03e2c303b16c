"""Asks before an action that loses something."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget

Role = QMessageBox.ButtonRole


def ask(
    parent: QWidget, text: str, refusal: str, choices: Mapping[str, Callable[[], object]]
) -> None:
    """Opens the question and returns. The refusal is the default answer."""
    box = QMessageBox(QMessageBox.Icon.NoIcon, "Trainmedic", "", parent=parent)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(text)
    box.setDefaultButton(box.addButton(refusal, Role.RejectRole))
    for title, action in choices.items():
        box.addButton(title, Role.DestructiveRole).clicked.connect(partial(_call, action))
    box.open()


def _call(action: Callable[[], object], *_: object) -> None:
    action()
