import shlex
import sys

import pytest
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QCheckBox, QComboBox, QLineEdit
from support.checking import verl, write_verl
from support.clicking import (
    choose_form,
    click,
    find_button,
    paste_into,
    shown_findings,
    shown_text,
    type_into,
    visible,
    wait_for_ending,
    wait_until,
)

from trainmedic.app.window.pages.new_run.option_row import OptionRow
from trainmedic.launcher.actions.request import Launch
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

    wait_until(lambda: page.checked and not shown_kinds(window))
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


def verl_form(window, tmp_path):
    form = choose_form(window, "verl")
    form.load(Launch(verl(write_verl(tmp_path), "data.train_files=[]")))
    wait_until(lambda: "verl 0.9.1" in window.new_run.search.placeholderText())
    return form


def test_every_option_of_the_installed_version_can_be_searched_and_set(window, tmp_path):
    form = verl_form(window, tmp_path)
    type_into(window.new_run.search, "hidden knob")
    (row,) = visible(form, OptionRow)
    assert row.line.placeholderText() == "3"

    type_into(row.line, "5")

    assert shown_command(window)[-1] == "+actor_rollout_ref.actor.hidden_knob=5"


def test_a_fault_shows_beside_its_field_with_a_fix(window, tmp_path):
    form = verl_form(window, tmp_path)
    row = form.options.rows["actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu"]
    type_into(row.line, "5")
    wait_until(lambda: "does not divide 32 sequences" in shown_text(row))

    click(row, "Set it to 4")

    wait_until(lambda: row.line.text() == "4")


def test_fix_all_changes_training_only_with_a_tick_and_leaves_locked_fields(window, tmp_path):
    form, page = verl_form(window, tmp_path), window.new_run
    lines = form.options.lines
    type_into(lines["trainer.n_gpus_per_node"], "1")
    type_into(lines["data.train_batch_size"], "16")
    form.options.rows["actor_rollout_ref.actor.ppo_mini_batch_size"].lock(True)

    for is_ticked, batch in ((False, "16"), (True, "32")):
        wait_until(lambda: page.checked)
        click(page, "Fix all")
        dialog = QApplication.activeModalWidget()
        wait_until(lambda dialog=dialog: find_button(dialog, "Set Batch size to 32")).setChecked(
            is_ticked
        )
        click(dialog, "Apply what is ticked")
        wait_until(lambda: not QApplication.activeModalWidget())
        assert lines["data.train_batch_size"].text() == batch
    assert lines["actor_rollout_ref.rollout.tensor_model_parallel_size"].text() == "1"


def test_fixing_all_and_queueing_take_a_few_keys(window):
    def press(keys):
        focused = wait_until(QApplication.activeWindow)
        QTest.keySequence(focused.focusWidget() or focused, QKeySequence(keys))

    line = choose_form(window, "demo").options.lines["tensor-parallel-size"]
    type_into(line, "3")
    wait_until(lambda: find_button(window, "Fix all"))
    window.activateWindow()
    press("Ctrl+Shift+F")
    wait_until(lambda: isinstance(QApplication.focusWidget(), QCheckBox))
    press("Return")
    wait_until(lambda: line.text() != "3" and not QApplication.activeModalWidget())
    window.activateWindow()
    wait_until(window.isActiveWindow)
    press("Ctrl+Shift+Return")
    (run,) = wait_until(lambda: RunStore().listing().runs)
    assert run.policy.is_queued


def test_an_imported_script_fills_the_form_and_keeps_every_option(window, tmp_path):
    script = tmp_path / "go.sh"
    script.write_text(
        "T=$(hostname)\nNPROC_PER_NODE=2 swift rlhf --dataset 'a b' c --odd --output_dir o/$T\n"
    )
    window.open_file(script)
    page = window.new_run
    wait_until(lambda: page.form.framework.id == "swift" and "Fill it in" in shown_text(page))
    lines = page.form.options.lines
    assert [lines[name].text() for name in ("subcommand", "NPROC_PER_NODE", "dataset")] == [
        "rlhf",
        "2",
        "'a b' c",
    ]

    type_into(visible(page.importer, QLineEdit)[0], "box")
    click(page, "Import again")

    wait_until(lambda: lines["output_dir"].text() == "o/box")
    assert shown_command(window)[-8:] == [
        "swift",
        "rlhf",
        "--dataset",
        "a b",
        "c",
        "--odd",
        "--output_dir",
        "o/box",
    ]
    assert page.form.launch().settings.trusted == "none"


def test_a_preset_keeps_the_chosen_interpreter(window):
    form, menu = choose_form(window, "verl"), window.new_run.presets.menu()
    type_into(form.interpreter, sys.executable)
    menu.aboutToShow.emit()
    next(action for action in menu.actions() if "8 GPUs" in action.text()).trigger()
    assert (shown_command(window)[0], form.options.lines["trainer.n_gpus_per_node"].text()) == (
        sys.executable,
        "8",
    )
