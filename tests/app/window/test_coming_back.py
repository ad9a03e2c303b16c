import json
import subprocess
import sys

import pytest
from support.clicking import choose_form, click, type_into, wait_until

from trainmedic.launcher.host.presets import keep_draft, kept_draft
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.settings import Settings

# The real start-up, with a slot that raises.
FAULTY_WINDOW = """
import json
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from trainmedic.app.window import application

def fail(window):
    window.new_run.form.options.lines["steps"].setText("7")
    QTimer.singleShot(0, lambda: 1 / 0)

def look(window):
    if dialog := QApplication.activeModalWidget():
        seen["dialog"] = dialog.text()
        dialog.accept()
    elif seen and "shown" not in seen:  # the timer can fire again after the window has closed
        seen["steps"] = window.new_run.form.options.lines["steps"].text()
        seen["shown"], seen["maximized"] = window.isVisible(), window.isMaximized()
        window.close()

class Faulty(application.MainWindow):
    def __init__(self):
        super().__init__()
        fail(self)
        timer = QTimer(self, interval=20)
        timer.timeout.connect(lambda: look(self))
        timer.start()

seen, application.MainWindow = {}, Faulty
application.run_window(None, print)
print(json.dumps(seen))
"""


def test_an_internal_error_shows_a_dialog_and_spares_the_form_and_the_runs(start_python):
    run = start_python("wait_for('never')")
    done = subprocess.run(
        [sys.executable, "-c", FAULTY_WINDOW], capture_output=True, text=True, timeout=60
    )
    seen = json.loads(done.stdout)
    assert "ZeroDivisionError" in seen.pop("dialog")
    assert seen == {"steps": "7", "shown": True, "maximized": True}  # the screen is small
    assert kept_draft().command[-2:] == ("--steps", "7")
    assert RunStore().find(run.id).status == "running"


def test_the_form_of_a_window_that_never_closed_can_be_taken_up_again(open_window):
    type_into(choose_form(open_window(), "demo").options.lines["steps"], "7")
    wait_until(kept_draft)

    second = open_window()
    click(second, "Restore it")
    assert second.new_run.form.options.lines["steps"].text() == "7"


@pytest.mark.parametrize("trusted", ["all", "interpreter", "none"])
def test_a_draft_comes_back_as_trusted_as_it_was_left(trusted):
    settings = Settings(("python3", "train.py"), "/", trusted=trusted)
    keep_draft(settings)
    assert kept_draft() == settings
