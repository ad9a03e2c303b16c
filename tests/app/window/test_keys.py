from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtTest import QTest
from support.clicking import choose_form, click, wait_until

from trainmedic.launcher.host.preferences import stored_preferences

# On Linux a text field takes these first, and Ctrl+U empties it.
EDITING_KEYS = {f"Ctrl+{letter}" for letter in "ACDEKUVXYZ"} | {"Ctrl+Shift+A", "Ctrl+Shift+Z"}


def test_each_page_has_a_key_and_none_is_one_that_edits_text(window):
    window.activateWindow()
    wait_until(window.isActiveWindow)
    names = [
        "new_run",
        "diagnose",
        "checkpoints",
        "gpus",
        "queue",
        "compare",
        "catalogue",
        "settings",
    ]
    for digit, name in enumerate(names, 1):
        QTest.keySequence(window.focusWidget() or window, QKeySequence(f"Ctrl+{digit}"))
        assert window.pages.currentWidget() is getattr(window, name)
        if name in {"new_run", "diagnose", "settings"}:
            assert window.pages.currentWidget().isAncestorOf(window.focusWidget())
    assert window.run_page
    taken = {key.toString() for each in window.findChildren(QShortcut) for key in each.keys()}  # noqa: SIM118
    assert "Ctrl+Shift+F" in taken
    assert not taken & EDITING_KEYS


def test_the_preferences_are_saved_by_key(window):
    click(window, "Settings")
    editors = window.settings.editors
    QTest.keyClick(editors["desktop_notifications"], Qt.Key.Key_Space)
    QTest.keyClicks(editors["allowed_gpus"], "0,1\r")
    stored = stored_preferences()
    assert (stored.desktop_notifications, stored.allowed_gpus) == (False, "0,1")


def test_tab_goes_from_the_search_through_the_form_to_launch_and_back(window):
    form, page = choose_form(window, "verl"), window.new_run
    window.activateWindow()
    wait_until(window.isActiveWindow)
    page.search.setFocus()
    stops = [page.search]
    while stops[-1] is not page.launch_button and len(stops) < 500:
        QTest.keyClick(stops[-1], Qt.Key.Key_Tab)
        stops.append(window.focusWidget())
    assert stops[-1] is page.launch_button
    assert stops.index(page.presets) == 1
    assert (
        stops.index(form.name)
        < stops.index(form.options.lines["data.train_batch_size"])
        < stops.index(page.command)
    )
    for earlier in reversed(stops[:-1]):
        QTest.keyClick(window.focusWidget(), Qt.Key.Key_Backtab)
        assert window.focusWidget() is earlier
