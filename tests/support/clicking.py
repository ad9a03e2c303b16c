"""Drives the window as a person does: by what its buttons say."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QLabel, QTextEdit

from trainmedic.app.window.finding_card import FindingCard


def visible(parent, kind):
    return [widget for widget in parent.findChildren(kind) if widget.isVisible()]


def find_button(parent, start):
    buttons = visible(parent, QAbstractButton)
    exact = [button for button in buttons if button.text() == start]
    return next(iter(exact or [b for b in buttons if b.text().startswith(start)]), None)


def click(parent, start):
    button = find_button(parent, start)
    assert button, f"no {start!r} among {[b.text() for b in visible(parent, QAbstractButton)]}"
    assert button.isEnabled()
    QTest.mouseClick(button, Qt.MouseButton.LeftButton)


def shown_findings(parent):
    return [card.finding for card in visible(parent, FindingCard)]


def shown_text(parent):
    labels = (label.text() for label in visible(parent, QLabel))
    texts = (text.toPlainText() for text in visible(parent, QTextEdit))
    return "\n".join([*labels, *texts]).replace("\N{NO-BREAK SPACE}", " ")
