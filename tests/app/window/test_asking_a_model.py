import sys
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from support.clicking import (
    click,
    find_button,
    open_run,
    paste_into,
    relaunch,
    shown_text,
    type_into,
    visible,
    wait_for_ending,
    wait_until,
)
from support.model_server import ODD_TRAINER, WAIT, as_json, streamed

from trainmedic.app.window.widgets.brief_dialog import BriefDialog
from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.diagnosis.model.answer import newest_answer
from trainmedic.launcher.host.preferences import stored_preferences
from trainmedic.launcher.settings import Settings


@pytest.fixture
def run(tmp_path):
    (tmp_path / "train.py").write_text(ODD_TRAINER)
    command = (sys.executable, "train.py", "--heads", "5")
    return start(Launch(Settings(command, str(tmp_path)), "odd"))


def open_panel(window):
    open_run(window, "odd")
    tabs = wait_until(
        lambda: window.run_page.asking.tabBar().isVisible() and window.run_page.asking
    )
    QTest.mouseClick(
        tabs.tabBar(), Qt.MouseButton.LeftButton, pos=tabs.tabBar().tabRect(1).center()
    )
    return tabs.panel


def shown_brief(panel):
    return wait_until(lambda: visible(panel, BriefDialog))[0]


def test_from_entering_an_endpoint_to_applying_what_the_model_suggests(run, window, server):
    panel = open_panel(window)
    assert not find_button(panel, "Ask")
    QApplication.clipboard().clear()
    click(panel, "Copy for a chat")
    brief = wait_until(QApplication.clipboard().text)
    assert "RuntimeError: the lattice is askew" in brief

    click(panel, "Enter an endpoint")
    type_into(window.settings.editors["model_endpoint"], f"{server.address}\r")
    assert window.settings.editors["model_endpoint"].text().endswith("/v1/chat/completions")
    panel = open_panel(window)
    click(panel, "Ask")
    click(shown_brief(panel), "Do not send")
    wait_until(lambda: not panel.findChildren(BriefDialog))
    click(panel, "Ask")
    dialog = shown_brief(panel)
    assert (dialog.text.toPlainText(), server.requests) == (brief, [])

    server.reply = streamed("<b>Five</b> is odd.\n", WAIT, "SET heads=8\nSET magic=1")
    click(dialog, "Send")
    wait_until(lambda: panel.text.toPlainText() == "<b>Five</b> is odd.\n")
    server.go_on.set()
    wait_until(lambda: find_button(panel, "Apply and relaunch"))
    assert server.briefs == [brief]
    assert "Not offered: magic=1" in shown_text(panel)

    click(window, "Settings")
    panel = open_panel(window)
    wait_until(lambda: find_button(panel, "Apply and relaunch"))
    assert "A language model wrote this" in shown_text(panel)
    assert window.run_page.asking.tabText(1) == "A model's answer"
    relaunch(window, "Apply and relaunch")
    assert wait_for_ending(window) == "SUCCEEDED"
    assert window.run_page.run.settings.command[-2:] == ("--heads", "8")
    assert not window.run_page.asking.tabBar().isVisible()


def test_cancelling_an_error_and_leaving_the_page_lose_nothing(run, window, server):
    server.enter()
    server.reply = streamed("So far", WAIT, " never")
    panel = open_panel(window)
    click(panel, "Ask")
    click(shown_brief(panel), "Send")
    wait_until(lambda: panel.text.toPlainText() == "So far")
    click(panel, "Cancel")
    assert wait_until(panel.notice.text) == "The answer is truncated. You cancelled it."

    server.reply = as_json({"error": "Unauthorized"}, 401)
    click(panel, "Ask again")
    wait_until(lambda: "401" in panel.notice.text())
    assert panel.text.toPlainText() == "So far"

    server.reply = streamed("Later", WAIT, " never")
    click(panel, "Ask again")
    wait_until(lambda: panel.text.toPlainText() == "Later")
    click(window, "Settings")
    wait_until(lambda: newest_answer(run.folder).text == "Later")
    assert newest_answer(run.folder).truncated


def test_a_paste_is_asked_about_and_its_suggestion_opens_in_the_form(window, server):
    server.enter()
    server.reply = streamed("SET tensor_model_parallel_size=1")
    click(window, "Diagnose")
    paste_into(window.diagnose.paste, Path(__file__).with_name("verl_failure.log").read_text())
    tabs = window.diagnose.asking
    wait_until(tabs.tabBar().isVisible)
    tabs.setCurrentWidget(tabs.panel)
    click(tabs.panel, "Ask")
    click(shown_brief(tabs.panel), "Send")
    wait_until(lambda: find_button(tabs.panel, "Open in the form"))
    opened = []
    window.diagnose.edit_requested.connect(opened.append)
    click(tabs.panel, "Open in the form")
    assert "actor_rollout_ref.rollout.tensor_model_parallel_size=1" in opened[0].settings.command


def test_the_settings_switch_values_off_and_refuse_a_key(window):
    click(window, "Settings")
    editors = window.settings.editors
    QTest.keyClick(editors["record_values"], Qt.Key.Key_Space)
    type_into(editors["model_key_variable"], "sk-not-a-name\r")
    assert "never stores the key" in window.settings.notice.text()
    stored = stored_preferences()
    assert (stored.record_values, stored.model_key_variable) == (False, "")
