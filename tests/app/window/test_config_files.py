"""Clicks through forms and fixes whose values are in a real script's config file."""

import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtWidgets import QApplication, QComboBox, QFileDialog
from support.checking import write_files
from support.clicking import (
    choose_form,
    click,
    find_button,
    relaunch,
    shown_text,
    type_into,
    wait_for_ending,
    wait_until,
)

from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.host.presets import kept_draft
from trainmedic.launcher.settings import Settings

SCRIPT = """
    import argparse, dataclasses, yaml

    @dataclasses.dataclass
    class Training:
        learning_rate: float = 0.1
        steps: int = 1
        seed: int = 0

    parser = argparse.ArgumentParser()
    parser.add_argument("--config")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--resume_from_checkpoint")
    parser.add_argument("--logger", choices=["tb", "csv"])
    with open(parser.parse_args().config) as file:
        print(Training(**yaml.safe_load(file)))
    """
CONFIG = """\
# Tuned on the small model.
learning_rate: 0.5  # a higher one diverges
steps: 3
seed: 1
"""
MISSPELT = CONFIG.replace("learning_rate", "lerning_rate")


@pytest.fixture
def open_form(window, tmp_path):
    def opened(config, *words):
        write_files(tmp_path, {"train.py": SCRIPT})
        (tmp_path / "train.yaml").write_text(config)
        command = (sys.executable, "train.py", "--config", "train.yaml", *words)
        window.new_run.load(Launch(Settings(command, str(tmp_path))))
        wait_until(lambda: window.new_run.checked)
        return window.new_run.form.fields

    return opened


def config_of(settings):
    return Path(settings.folder, settings.command[3]).read_text()


def test_a_click_fixes_a_key_in_a_copy_and_offers_the_patch(
    window, open_form, tmp_path, monkeypatch
):
    original, saved, page = tmp_path / "train.yaml", tmp_path / "fix.patch", window.run_page
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(saved), ""))
    open_form(MISSPELT)
    click(window, "Launch")
    assert wait_for_ending(window) == "FAILED"
    wait_until(lambda: "+learning_rate: 0.5" in shown_text(page))
    click(page, "Copy patch")
    click(page, "Save patch")

    relaunch(window, "Apply and relaunch")

    assert wait_for_ending(window) == "SUCCEEDED"
    assert "learning_rate=0.5" in page.run.log.read_text()
    assert config_of(page.run.settings).split() == CONFIG.split()
    assert original.read_text() == MISSPELT
    assert QApplication.clipboard().text() == saved.read_text()
    subprocess.run(["git", "apply", saved], cwd=tmp_path, check=True)
    assert original.read_text() == config_of(page.run.settings)


def test_a_files_values_are_shown_and_an_edit_reaches_the_run(window, open_form, tmp_path):
    lines, page = open_form(CONFIG).lines, window.new_run
    assert lines["steps"].isVisible() and lines["steps"].placeholderText() == "3"
    type_into(lines["steps"], "7")
    type_into(lines["seed"], "2")  # a flag as well, which may or may not win over the file
    edited = CONFIG.replace("steps: 3", "steps: 7").replace("seed: 1", "seed: 2")
    wait_until(lambda: "+steps: 7" in shown_text(page.panel))
    assert lines["steps"].placeholderText() == "3"
    page.keep_draft()
    assert config_of(kept_draft()) == edited

    click(window, "Launch")

    assert wait_for_ending(window) == "SUCCEEDED"
    run = window.run_page.run
    assert (config_of(run.settings), run.settings.command[4:]) == (edited, ("--seed", "2"))
    assert (tmp_path / "train.yaml").read_text() == CONFIG


def test_a_file_that_cannot_be_copied_says_so_and_its_flags_still_work(window, open_form):
    lines, page = open_form(f"include: base.yaml\n{CONFIG}").lines, window.new_run
    type_into(lines["steps"], "7")
    assert wait_until(page.problem.text).startswith("train.yaml cannot be copied: it includes")
    assert not page.launch_button.isEnabled()

    lines["steps"].clear()
    type_into(lines["seed"], "2")

    command = wait_until(lambda: page.checked).config.settings.command
    assert command[2:] == ("--config", "train.yaml", "--seed", "2")


def test_a_loaded_flag_gets_its_choices_and_the_launcher_is_a_field(window, open_form):
    fields = open_form(CONFIG, "--logger", "csv")
    box = fields.rows["logger"].findChild(QComboBox)
    assert ([box.itemText(0), box.itemText(1)], box.currentText()) == (["tb", "csv"], "csv")
    assert not fields.lines["processes"].isEnabled()

    box.setCurrentIndex(0)
    type_into(fields.lines["launcher"], "torchrun")
    type_into(fields.lines["processes"], "2")

    assert " ".join(window.new_run.form.launch().settings.command) == (
        "torchrun --nproc_per_node 2 train.py --config train.yaml --logger tb"
    )


def test_fix_all_corrects_and_resumes_and_says_why_the_rest_is_left(window, open_form, tmp_path):
    weights = (2).to_bytes(8, "little") + b"{}"
    for step, content in ((4, weights), (8, weights[:-1])):
        folder = tmp_path / f"out/checkpoint-{step}"
        write_files(folder, {"trainer_state.json": f'{{"global_step": {step}}}'})
        (folder / "model.safetensors").write_bytes(content)
    words = ("--loger", "csv", "--seed", "many", "--resume_from_checkpoint", "out/checkpoint-8")
    fields, page = open_form(CONFIG, *words), window.new_run
    fields.rows["seed"].lock(True)
    click(page, "Fix all")
    dialog = QApplication.activeModalWidget()
    wait_until(lambda: "Its fix changes seed, which is locked." in shown_text(dialog))
    for title in ("Use logger", "Resume from step 4"):
        find_button(dialog, title).setChecked(True)

    click(dialog, "Apply what is ticked")

    wait_until(lambda: fields.lines["logger"].text() == "csv")
    assert fields.lines["resume_from_checkpoint"].text().endswith("checkpoint-4")
    assert "--loger" not in page.form.launch().settings.command


def test_a_console_script_tells_its_own_interpreter(window, tmp_path, monkeypatch):
    (tmp_path / "trl").write_text(f"#!{sys.executable}\n")
    (tmp_path / "trl").chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")

    form = choose_form(window, "trl")

    wait_until(lambda: form.interpreter.placeholderText() == sys.executable)
    assert form.launch().settings.interpreter is None
