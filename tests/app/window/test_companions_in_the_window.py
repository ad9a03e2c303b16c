"""Companions in the form, and on a run's page."""

from dataclasses import replace

from support.clicking import (
    click,
    find_button,
    paste_into,
    relaunch,
    shown_findings,
    shown_text,
    type_into,
    wait_for_ending,
    wait_until,
)
from support.companion_runs import write_swift

from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.settings import Settings
from trainmedic.launcher.settings.companion import Companion


def test_a_companion_is_typed_dies_and_is_fixed_from_its_card(window, tmp_path):
    page, runs = window.new_run, window.run_page
    click(window, "New run")
    page.load(Launch(Settings(("true",), str(tmp_path))))
    click(page, "Add a companion")
    assert "The companion server has no command." in shown_text(page)
    (editor,) = page.form.companions.editors
    paste_into(editor.command, f"{write_swift(tmp_path)} rollout --port '<port:main>'")
    type_into(editor.lines["Ready when"], "<port:main>")
    wait_until(lambda: page.checked)
    click(page, "Launch")
    assert wait_for_ending(window) == "FAILED"
    cause = wait_until(lambda: shown_findings(runs))[0]
    assert (cause.values["companion"], runs.logs.tabText(1)) == ("server", "server: died")
    click(runs, "Go to line")
    assert runs.logs.currentIndex() == 1
    wait_until(lambda: "Free memory on device" in runs.logs.currentWidget().view.toPlainText())
    relaunch(window, "Apply and relaunch")
    assert wait_for_ending(window) == "SUCCEEDED"


def test_the_form_keeps_every_field_and_undo_brings_back_a_half_typed_one(window, tmp_path):
    page = window.new_run
    click(window, "New run")
    full = Companion("a", ("x", "a b", "$c"), {"A": "1\n2"}, (), "log:up", 5, True, "/bin/py", "d")
    settings = Settings(("true",), str(tmp_path), companions=(full, Companion("b", ("y",))))
    page.load(Launch(settings))
    card = page.form.companions
    assert page.form.launch().settings.companions == settings.companions
    click(card.editors[1], "Remove")
    type_into(card.editors[0].lines["GPUs"], "1,")
    page.load(Launch(replace(settings, companions=())))
    assert card.editors == []
    click(page, "Undo")
    card.editors[0].lines["GPUs"].insert("0")
    assert card.entered() == (replace(full, gpus=(1, 0)),)


def test_an_import_offers_the_scripts_servers(window, tmp_path):
    (script := tmp_path / "run.sh").write_text("python serve.py --port 9000 &\npython train.py\n")
    page = window.new_run
    click(window, "New run")
    page.open_file(script)
    wait_until(lambda: find_button(page, "Start its servers"))
    click(page, "Start its servers")
    (companion,) = page.form.launch().settings.companions
    assert (companion.name, companion.ready) == ("serve", "9000")
    assert not find_button(page, "Start its servers")
