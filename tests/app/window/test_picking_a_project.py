"""Tests the Diagnose page's project and interpreter."""

import sys

from PySide6.QtCore import Qt
from support.clicking import click, paste_into, press, shown_findings, type_into, wait_until
from support.crashing import write_program
from support.shell_runs import ended

from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.settings import Settings


def test_a_picked_project_gives_the_source_and_opens_its_fixed_settings(window, tmp_path):
    write_program(tmp_path, "assert args.batch % args.micro == 0")
    command = (sys.executable, "train.py", "--batch", "31")
    run = ended(start(Launch(Settings(command, str(tmp_path)))))
    click(window, "Diagnose")
    page = window.diagnose
    paste_into(page.paste, run.log.read_text().replace(str(tmp_path), "/home/ann/work"))
    assert wait_until(lambda: shown_findings(page))[0].raising_source is None

    type_into(page.picker.project, str(tmp_path / "missing"))
    press(Qt.Key.Key_Return, page.picker.project)
    assert "does not exist" in wait_until(page.notice.text)
    assert "AssertionError" in page.paste.toPlainText()

    type_into(page.picker.project, str(tmp_path))
    press(Qt.Key.Key_Return, page.picker.project)
    wait_until(lambda: any(item.raising_source for item in shown_findings(page)))
    assert not page.notice.text()
    click(page, "Open in the form")
    assert window.new_run.command.toPlainText().endswith("train.py --batch 32")
    assert window.new_run.form.folder.text() == str(tmp_path)


def test_an_interpreter_is_started_only_once_its_path_is_complete(window, tmp_path):
    start_of_path = tmp_path / "py"
    start_of_path.write_text(f"#!/bin/sh\ntouch {tmp_path}/started\n")
    start_of_path.chmod(0o755)
    click(window, "Diagnose")
    line = window.diagnose.picker.interpreter
    changes = []
    window.diagnose.picker.changed.connect(lambda: changes.append(line.text()))
    type_into(line, f"{start_of_path}thon")
    press(Qt.Key.Key_Return, line)
    assert "python does not exist" in wait_until(window.diagnose.notice.text)
    assert changes == [f"{start_of_path}thon"]
    assert not (tmp_path / "started").exists()
