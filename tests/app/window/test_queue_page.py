import pytest
from PySide6.QtWidgets import QMessageBox
from support.clicking import click, find_button, shown_text, visible, wait_until
from support.shell_runs import start_with_policy, status_of

HOLD = "until [ -e go ]; do sleep 0.05; done"


def answer(window, choice):
    click(wait_until(lambda: visible(window, QMessageBox))[0], choice)
    wait_until(lambda: not visible(window, QMessageBox))


@pytest.mark.slow
def test_a_run_is_started_anyway_and_its_sweep_is_cancelled_as_one(window, tmp_path):
    blocker = start_with_policy(HOLD, tmp_path, "blocker")
    members = [
        start_with_policy(HOLD, tmp_path, name, is_queued=True, sweep="lr") for name in "abc"
    ]
    alone = start_with_policy(HOLD, tmp_path, "alone", is_queued=True)
    click(window, "Queue")
    page = window.queue
    wait_until(lambda: "blocker is running" in shown_text(page))

    page.table.choose(1)
    click(page, "Start anyway")
    answer(window, "Start now")
    wait_until(lambda: [name for name, _ in page.table.rows] == ["a", "c", "alone"])
    assert list(map(status_of, members)) == ["queued", "running", "queued"]

    click(page, "Cancel sweep")
    answer(window, "Cancel the sweep")
    wait_until(lambda: set(map(status_of, members)) == {"stopped"} and len(page.table.rows) == 1)
    assert (status_of(blocker), status_of(alone)) == ("running", "queued")
    assert not find_button(page, "Cancel sweep")
