import json
import sys

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from support.clicking import (
    choose_form,
    click,
    press,
    shown_text,
    type_into,
    wait_until,
)

from trainmedic.app.window.pages.new_run.settings_form import SettingsForm
from trainmedic.launcher.host.storage import home


@pytest.fixture
def page(window):
    window.activateWindow()
    wait_until(window.isActiveWindow)
    return window.new_run


def search(page, text):
    QTest.keySequence(page.window().focusWidget(), QKeySequence("Ctrl+L"))
    for letter in text:
        press(letter, page.picker)


def test_a_part_of_a_name_and_enter_choose_a_form_and_only_that_one_is_built(page):
    search(page, "SWI")
    assert page.picker.completer().completionCount() == 1
    press(Qt.Key.Key_Return, page.picker)

    assert (page.form.framework.id, page.picker.currentText()) == ("swift", "ms-swift")
    assert not QApplication.activePopupWidget()
    assert {form.framework.id for form in page.findChildren(SettingsForm)} == {"demo", "swift"}


def test_the_arrows_choose_among_the_matches(page):
    search(page, "rl")
    second = page.picker.completer().completionModel().index(1, 0).data()
    for key in (Qt.Key.Key_Down, Qt.Key.Key_Down, Qt.Key.Key_Return):
        press(key, page.picker)

    assert page.form.framework.title == page.picker.currentText() == second


def test_an_unknown_name_is_reported_and_each_form_keeps_its_text(page, window):
    type_into(page.form.options.lines["steps"], "7")
    search(page, "caffe")
    press(Qt.Key.Key_Return, page.picker)
    assert page.loaded.text().startswith("No framework is called 'caffe'.")
    assert page.picker.currentText() == "Built-in trainer"

    choose_form(window, "command")

    assert choose_form(window, "demo").options.lines["steps"].text() == "7"


def test_a_draft_of_the_released_version_opens_in_its_form(open_window):
    settings = {
        "command": [sys.executable, "-m", "verl.trainer.main_ppo", "data.train_batch_size=96"],
        "folder": "/",
        "interpreter": None,
        "env": {},
        "gpus": None,
    }
    (home() / "draft.json").write_text(json.dumps({"format": 1, "settings": settings}))
    page = open_window().new_run

    click(page, "Restore it")

    assert page.picker.currentText() == "verl"
    assert page.form.options.lines["data.train_batch_size"].text() == "96"


def test_a_typed_command_says_what_it_is_and_opens_in_that_form(page, window):
    form = choose_form(window, "command")
    type_into(form.options.text, "swift sft --model m")
    assert "Detected: ms-swift." in shown_text(page.detection)
    assert page.form is form

    click(page, "Open its form")

    assert page.form.options.lines["model"].text() == "m"
    click(page, "Undo")
    assert page.form is form
