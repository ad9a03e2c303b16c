import os
import sys

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from support.clicking import (
    choose_form,
    click,
    listed_runs,
    open_run,
    paste_into,
    shown_findings,
    shown_text,
    type_into,
    wait_for_ending,
    wait_until,
)
from support.command_line import trainmedic
from support.logs import traceback
from support.stand_in_driver import compile_driver

from trainmedic.app.window.widgets.log_view import LogView
from trainmedic.launcher.monitoring.logs.log_file import LogFile
from trainmedic.launcher.runs.store import RunStore

LINES = "for n in range(1, 20001): print(f'[rank{n % 2}]:', 'WARNING' if n % 5000 == 1 else 'line', n)\n"


@pytest.fixture
def pane(window, start_python):
    start_python(LINES + "wait_for('go'); print('later'); wait_for('never')")
    open_run(window, "small")
    wait_until(lambda: window.run_page.log.toPlainText().endswith("line 20000"))
    return window.run_page.pane


def test_search_goes_from_match_to_match_and_around_the_end(pane):
    type_into(pane.search, "warning")
    for number in (1, 5001, 10001, 15001, 1):
        QTest.keyClick(pane.search, Qt.Key.Key_Return)
        wait_until(lambda number=number: pane.view.current_row.number == number)
    type_into(pane.search, "absent")
    QTest.keyClick(pane.search, Qt.Key.Key_Return)
    wait_until(lambda: pane.note.text() == "No line matches.")


def test_filters_by_severity_and_rank_keep_the_true_line_numbers(pane):
    pane.severity.setCurrentText("Warnings and errors")
    wait_until(lambda: [row.number for row in pane.view.page.rows] == [1, 5001, 10001, 15001])
    pane.worker.setCurrentText("rank 0")
    wait_until(lambda: pane.view.toPlainText() == "")


def test_it_holds_still_when_scrolled_up_and_follows_again_on_request(window, pane, tmp_path):
    pane.bar.setValue(pane.bar.maximum() // 2)
    wait_until(
        lambda: 9000 < pane.view.row_at(pane.view.firstVisibleBlock().blockNumber()).number < 11000
    )
    span, size = pane.view.visible_span, pane.view.log.size
    (tmp_path / "go").touch()
    wait_until(lambda: pane.view.log.size > size)
    assert pane.view.visible_span == span
    click(pane, "Follow the end")
    wait_until(lambda: pane.view.toPlainText().endswith("later"))


def test_a_line_that_is_reached_before_the_index_gets_its_number_later(qtbot):
    log, view = LogFile(b"line\n" * 3_000_000), LogView()
    qtbot.addWidget(view)
    log.refresh()
    view.show_log(log)
    view.go_to(lambda _: 5 * 2_000_000)
    wait_until(lambda: view.current_row and view.current_row.offset == 5 * 2_000_000)
    assert view.current_row.number is None
    while log.index_some():
        pass
    view.grew()
    wait_until(lambda: view.current_row.number == 2_000_001)


def test_the_current_line_stays_while_the_log_grows(pane, tmp_path):
    pane.go_to_line(19_900)
    wait_until(lambda: pane.view.current_row.number == 19_900)
    (tmp_path / "go").touch()
    wait_until(lambda: pane.view.toPlainText().endswith("later"))
    assert pane.view.current_row.number == 19_900


def test_a_log_that_is_written_elsewhere_is_followed_and_diagnosed(window, tmp_path):
    log = tmp_path / "other.log"
    log.write_text("loading\n")
    window.open_file(log)
    wait_until(lambda: "No failure found" in shown_text(window))
    with log.open("a") as file:
        file.write(
            traceback("AssertionError: rollout world_size: 1 is not divisible by infer_tp: 2")
        )
    wait_until(lambda: [item.kind for item in shown_findings(window)] == ["parallel-divisibility"])
    wait_until(lambda: window.diagnose.file_view.bar.marks)
    log.write_text("rotated\n")
    wait_until(lambda: window.diagnose.file_view.view.toPlainText() == "rotated")


def test_several_values_in_a_field_queue_a_sweep_whose_order_can_be_changed(
    window, start_python, tmp_path
):
    start_python("wait_for('never')", "blocker")
    script = "import argparse\np = argparse.ArgumentParser()\np.add_argument('--lr', type=float)"
    (tmp_path / "train.py").write_text(script)
    form, page = choose_form(window, "script"), window.new_run
    type_into(form.interpreter, sys.executable)
    type_into(form.folder, str(tmp_path))
    wait_until(lambda: "lr" in form.fields.schema.fields)
    type_into(page.search, "lr")
    paste_into(form.options.lines["lr"], "0.1 | 0.2 | 0.3")
    wait_until(lambda: page.launch_button.text() == "Queue 3 runs")

    click(page, "Queue 3 runs")

    table = wait_until(
        lambda: (
            window.pages.currentWidget() is window.queue
            and len(window.queue.table.rows) == 3
            and window.queue.table
        )
    )
    click(window.queue, "Move down")
    wait_until(lambda: [name[-3:] for name, _ in table.rows] == ["0.2", "0.1", "0.3"])
    click(window.queue, "Take out")
    wait_until(lambda: [name[-3:] for name, _ in table.rows] == ["0.2", "0.3"])


@pytest.mark.slow
def test_two_windows_and_the_command_line_see_each_others_changes(open_window, start_python):
    one, other = open_window(), open_window()
    run = start_python("print('step:3 - loss:1'); wait_for('go')")
    wait_until(
        lambda: "small" in listed_runs(other) and "step 3" in listed_runs(other)["small"].text(0)
    )
    trainmedic("stop", run.id)
    open_run(one, "small")
    assert wait_for_ending(one) == "STOPPED"
    one.run_page.acts.rename(one.run_page.run)
    QApplication.activeModalWidget().setTextValue("renamed")
    QApplication.activeModalWidget().accept()
    open_run(other, "renamed")
    other.run_page.acts.confirm_delete(other.run_page.run)
    click(QApplication.activeModalWidget(), "Delete the run")
    wait_until(lambda: not listed_runs(one) and not RunStore().listing().runs)


def test_an_unfinished_form_is_there_when_the_window_opens_again(open_window):
    first = open_window()
    type_into(choose_form(first, "verl").options.lines["data.train_batch_size"], "96")
    first.close()
    second = open_window()
    click(second, "Restore it")
    assert second.new_run.form.options.lines["data.train_batch_size"].text() == "96"


def test_each_process_on_a_gpu_has_its_owner_and_run_and_a_lost_gpu_stays_listed(
    start_python, tmp_path
):
    run = start_python("wait_for('never')", "mine")
    (tmp_path / "processes").write_text(f"0 {run.state.trainer.pid}\n0 {os.getpid()}\n")
    env = compile_driver(tmp_path) | {
        "STAND_IN_LOST": "1",
        "STAND_IN_PROCESSES": str(tmp_path / "processes"),
    }
    answer = trainmedic("gpus", "--json", env=env).json
    assert [(bool(item["owner"]), item["run"]) for item in answer["processes"]] == [
        (True, run.id),
        (True, None),
    ]
    assert trainmedic("gpus", env=env).out.splitlines()[2].endswith("lost")
