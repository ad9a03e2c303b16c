import shlex
import sys

import pytest
from PySide6.QtWidgets import QComboBox
from support.clicking import (
    choose_form,
    click,
    paste_into,
    shown_findings,
    shown_text,
    type_into,
    visible,
    wait_for_ending,
    wait_until,
)

from trainmedic.launcher.runs.store import RunStore


def shown_command(window):
    return shlex.split(window.new_run.command.toPlainText().replace("\\\n", " "))


def shown_kinds(window):
    return [finding.kind for finding in shown_findings(window)]


def test_the_demo_command_follows_each_key(window):
    form = choose_form(window, "demo")
    before = shown_command(window)
    assert before[0] == sys.executable

    type_into(form.options.lines["steps"], "7")
    assert shown_command(window) == [*before, "--steps", "7"]

    form.options.lines["steps"].clear()
    assert shown_command(window) == before


def test_a_verl_option_changes_in_place_and_others_are_appended(window):
    form = choose_form(window, "verl")
    expected = shown_command(window)
    assert expected[:3] == ["python3", "-m", "verl.trainer.main_ppo"]
    expected[expected.index("data.train_batch_size=64")] = "data.train_batch_size=128"
    expected[0] = sys.executable

    type_into(form.options.lines["data.train_batch_size"], "128")
    type_into(form.interpreter, sys.executable)
    paste_into(form.options.others, "'+custom.note=two words'")

    assert shown_command(window) == [*expected, "+custom.note=two words"]


def test_any_command_runs_as_shown_in_its_folder_and_environment(window, tmp_path):
    form = choose_form(window, "command")
    code = "import os; print(os.getenv('GREETING'), os.getcwd())"
    paste_into(form.options.text, shlex.join(["python", "-c", code]))
    type_into(form.interpreter, sys.executable)
    type_into(form.folder, str(tmp_path))
    type_into(form.env, "GREETING=good day")
    type_into(form.name, "greeter")
    assert shown_command(window) == ["GREETING=good day", sys.executable, "-c", code]

    click(window, "Launch")

    assert wait_for_ending(window) == "SUCCEEDED"
    wait_until(lambda: f"good day {tmp_path}" in window.run_page.log.toPlainText())
    assert window.windowTitle() == "greeter - Trainmedic"


def test_a_live_check_offers_a_fix_for_the_form(window):
    form, page = choose_form(window, "demo"), window.new_run
    type_into(form.name, "mine")
    type_into(form.options.lines["workers"], "3")
    type_into(form.options.lines["tensor-parallel-size"], "2")
    wait_until(lambda: shown_kinds(window) == ["parallel-divisibility"])
    assert page.launch_button.text() == "Launch anyway"

    click(window, "Apply to the form")

    wait_until(lambda: "None of the checks found a fault" in shown_text(page))
    assert form.options.lines["tensor-parallel-size"].text() == "1"
    assert (form.name.text(), form.options.lines["workers"].text()) == ("mine", "3")
    assert page.launch_button.text() == "Launch"


def test_a_launch_right_after_typing_a_fault_waits_for_the_check(window):
    form = choose_form(window, "demo")
    type_into(form.options.lines["tensor-parallel-size"], "3")

    click(window, "Launch")

    wait_until(lambda: shown_kinds(window) == ["parallel-divisibility"])
    assert window.new_run.launch_button.text() == "Launch anyway"
    assert not RunStore().listing().runs


@pytest.mark.parametrize("field", ["interpreter", "folder"])
def test_a_missing_path_is_named_and_nothing_typed_is_lost(window, tmp_path, field):
    form, missing = choose_form(window, "command"), str(tmp_path / "missing")
    type_into(form.options.text, "python -c pass")
    type_into(getattr(form, field), missing)

    click(window, "Launch")

    assert wait_until(window.new_run.problem.text) == f"The {field} {missing} does not exist."
    assert getattr(form, field).text() == missing
    assert form.options.text.toPlainText() == "python -c pass"
    assert not RunStore().listing().runs


def test_an_open_quote_holds_the_launch_until_it_is_closed(window):
    form, page = choose_form(window, "command"), window.new_run
    type_into(form.options.text, "echo 'half")
    assert page.problem.text() == "The command has an unclosed '."
    assert not page.launch_button.isEnabled()

    form.options.text.insertPlainText(" done'")

    assert shown_command(window) == ["echo", "half done"]
    assert not page.problem.text()
    assert page.launch_button.isEnabled()


def test_choices_are_as_tall_as_lines(window):
    form = choose_form(window, "verl")
    wait_until(lambda: form.name.height() == form.name.sizeHint().height())
    assert {box.height() for box in visible(form, QComboBox)} == {form.name.height()}
