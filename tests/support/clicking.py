"""Drives the window as a person does: by what its buttons say."""

import time

from PySide6.QtCore import QEvent, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QLabel,
    QLineEdit,
    QPlainTextEdit,
    QTextEdit,
)

from trainmedic.app.window.widgets.finding_card import FindingCard
from trainmedic.launcher.frameworks import frameworks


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
    labels = (item.text() for kind in (QLabel, QLineEdit) for item in visible(parent, kind))
    texts = (t.toPlainText() for kind in (QTextEdit, QPlainTextEdit) for t in visible(parent, kind))
    return "\n".join([*labels, *texts]).replace("\N{NO-BREAK SPACE}", " ")


def wait_until(condition, seconds=30):
    """Returns the condition's first true value. Sleeping lets the window's threads run."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        time.sleep(0.01)
    return value


def choose_form(window, framework):
    page = window.new_run
    click(window, "New run")
    type_into(page.picker.lineEdit(), frameworks()[framework].title)
    press(Qt.Key.Key_Return, page.picker)
    return page.form


def press(key, widget):
    """An open list takes the keys, as it does from a real keyboard."""
    QTest.keyClick(QApplication.activePopupWidget() or widget, key)


def choose_in_menu(button, title):
    button.menu().aboutToShow.emit()
    (action,) = (item for item in button.menu().actions() if item.text() == title)
    assert action.isEnabled()
    action.trigger()


def type_into(editor, text):
    editor.clear()
    QTest.keyClicks(editor, text)


def paste_into(editor, text):
    QApplication.clipboard().setText(text)
    editor.selectAll()
    editor.paste()


def listed_runs(window):
    """Returns the sidebar's rows by name, relaunches too."""
    everywhere = Qt.MatchFlag.MatchContains | Qt.MatchFlag.MatchRecursive
    return {
        item.text(0).partition("\n")[0]: item
        for item in window.run_list.tree.findItems("", everywhere)
    }


def open_run(window, name):
    item, tree = wait_until(lambda: listed_runs(window).get(name)), window.run_list.tree
    centre = tree.visualItemRect(item).center()
    QTest.mouseClick(tree.viewport(), Qt.MouseButton.LeftButton, pos=centre)


def wait_for_ending(window, seconds=30):
    """Returns the status of the run on show, once it has one that lasts."""
    page = window.run_page
    wait_until(lambda: page.run and page.run.status not in {"queued", "running"}, seconds)
    return page.status.text()


def relaunch(window, title):
    failed = window.run_page.run
    click(window.run_page, title)
    page = window.run_page
    wait_until(lambda: page.run.id != failed.id or page.problem.text())
    assert not page.problem.text()


def charts(plots):
    return {chart.panel.title: chart for chart in plots.stack.charts if not chart.isHidden()}


def panel(plots, title):
    return wait_until(lambda: charts(plots).get(title)).panel
