"""Clicks through installs, with real pip and wheels from a local index."""

from dataclasses import replace

import pytest
from PySide6.QtWidgets import QApplication
from support.clicking import (
    click,
    find_button,
    listed_runs,
    open_run,
    shown_findings,
    shown_text,
    type_into,
    visible,
    wait_for_ending,
    wait_until,
)
from support.shell_runs import ended

from trainmedic.app.window.widgets.install_dialog import InstallDialog
from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.checks.install_offers import install_fix
from trainmedic.launcher.frameworks import frameworks
from trainmedic.launcher.settings import Settings, with_interpreter
from trainmedic.triage.core.numbers import size


@pytest.fixture
def failed_run(window, environment, tmp_path):
    (tmp_path / "train.py").write_text("import lab_kit\nprint('has', lab_kit.VERSION)\n")
    run = ended(start(Launch(Settings((environment.python, "train.py"), str(tmp_path)), "small")))
    open_run(window, "small")
    wait_until(lambda: shown_findings(window.run_page))
    return run


def planned(window):
    (dialog,) = wait_until(lambda: visible(window, InstallDialog))
    wait_until(lambda: not dialog.progress.isVisible())
    assert not dialog.problem.text()
    return dialog


@pytest.mark.slow
def test_a_fix_is_installed_after_a_cancel_and_a_failure_and_then_removed(
    window, failed_run, environment, index, home
):
    wheel = index.add("lab-kit", "1.2", files={"lab_kit.py": "VERSION = '1.2'\n" + "#" * 4_000_000})
    page, download = window.run_page, size(wheel.stat().st_size)
    record = (failed_run.folder / "run.json").read_bytes()

    click(page, "Install and relaunch")
    dialog = planned(window)
    assert dialog.table.rows == [("lab-kit", "not installed", "1.2", download)]
    assert f"The download is {download}." in shown_text(dialog)
    type_into(dialog.names["lab-kit"], "lab-kid")
    assert not find_button(dialog, "Install and launch").isEnabled()
    type_into(dialog.names["lab-kit"], "lab-kit")

    index.is_stalled = True
    click(dialog, "Install and launch")
    wait_until(lambda: 0 < dialog.progress.value() < dialog.progress.maximum() / 2)
    assert "Downloading lab-kit 1.2" in shown_text(dialog)
    click(dialog, "Cancel")
    assert page.problem.text() == "The install was cancelled, and nothing was changed."
    wait_until(lambda: index.hung_up.is_set() and not any((home / "overlays").iterdir()))

    index.is_stalled = False
    click(page, "Install and relaunch")
    dialog = planned(window)
    type_into(dialog.names["lab-kit"], "lab-kit")
    content = wheel.read_bytes()
    wheel.write_bytes(content[:1000])
    click(dialog, "Install and launch")
    problem = wait_until(dialog.problem.text)
    assert problem.startswith("The install failed, and nothing was changed.")
    assert "is invalid" in problem
    assert not any((home / "overlays").iterdir())
    assert list(listed_runs(window)) == ["small"]

    wheel.write_bytes(content)
    click(dialog, "Try again")
    click(planned(window), "Install and launch")
    wait_until(lambda: page.run.parent == failed_run.id)
    assert wait_for_ending(window) == "SUCCEEDED"
    assert page.run.log.read_text() == "has 1.2\n"
    wait_until(lambda: page.outcome.text() == "The fix worked. Install lab_kit.")
    assert (failed_run.folder / "run.json").read_bytes() == record
    click(page, "Copy")
    permanent = f"uv pip install --python {environment.python} lab_kit==1.2"
    assert QApplication.clipboard().text() == permanent

    click(window, "Settings")
    (row,) = wait_until(lambda: window.settings.table.rows)
    assert (row[0], row[-1]) == ("lab_kit==1.2", "1 ended run")
    click(window.settings, "Remove")
    wait_until(lambda: "There are no overlays" in shown_text(window.settings))
    assert not any((home / "overlays").iterdir())


@pytest.mark.slow
def test_a_checks_fix_installs_for_the_form_and_can_be_left_out(window, environment, index):
    index.add("ms-swift", "4.0", files={"swift/__init__.py": ""}, scripts="swift = swift:main")
    page = window.new_run
    page.load(Launch(with_interpreter(frameworks()["swift"].new_settings(), environment.python)))

    def is_missing():
        findings = wait_until(lambda: page.checked).findings
        return any(item.id in {"cannot-start", "missing-module"} for item in findings)

    assert is_missing()
    click(page, "Install…")
    dialog = planned(window)
    assert not dialog.names
    click(dialog, "Install")

    assert wait_until(page.overlay.text) == "The run gets ms-swift==4.0 from an overlay."
    assert not is_missing()
    click(page, "Leave it out")
    assert is_missing()
    assert "overlays" not in page.command.toPlainText()


def test_a_strangers_settings_install_nothing_before_the_launch(window, environment, index):
    settings = with_interpreter(frameworks()["verl"].new_settings(), environment.python)
    page = window.new_run
    page.load(Launch(replace(settings, trusted="interpreter")))

    page.panel.fix_chosen.emit(install_fix(["einops"]))

    assert page.form.launch().settings.packages == ("einops",)
    assert not visible(window, InstallDialog)
    wait_until(lambda: "The launch will first install einops" in shown_text(page))
    assert not index.requests
