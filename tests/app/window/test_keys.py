from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtTest import QTest
from support.clicking import click, wait_until

from trainmedic.launcher.preferences import stored_preferences

# On Linux a text field takes these first, and Ctrl+U empties it.
EDITING_KEYS = {f"Ctrl+{letter}" for letter in "ACDEKUVXYZ"} | {"Ctrl+Shift+A", "Ctrl+Shift+Z"}


def test_each_page_has_a_key_and_none_is_one_that_edits_text(window):
    window.activateWindow()
    wait_until(window.isActiveWindow)
    names = ["new_run", "diagnose", "checkpoints", "gpus", "queue", "compare", "catalogue"]
    for digit, name in enumerate(names, 1):
        QTest.keySequence(window.focusWidget() or window, QKeySequence(f"Ctrl+{digit}"))
        assert window.pages.currentWidget() is getattr(window, name)
    assert window.run_page
    taken = {key.toString() for each in window.findChildren(QShortcut) for key in each.keys()}  # noqa: SIM118
    assert "Ctrl+Shift+F" in taken
    assert not taken & EDITING_KEYS


def test_the_queues_preferences_are_saved_by_key(window):
    click(window, "Queue")
    editors = window.queue.editors
    QTest.keyClick(editors["desktop_notifications"], Qt.Key.Key_Space)
    QTest.keyClicks(editors["allowed_gpus"], "0,1\r")
    stored = stored_preferences()
    assert (stored.desktop_notifications, stored.allowed_gpus) == (False, "0,1")
