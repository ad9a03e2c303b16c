"""Tests launch, failure, card, fix and relaunch, with the built-in trainer on a real Ray."""

import pytest
from support.clicking import (
    choose_form,
    click,
    find_button,
    listed_runs,
    panel,
    relaunch,
    shown_findings,
    type_into,
    wait_for_ending,
    wait_until,
)

RUN_SECONDS = 300


def fail_and_fix(window, kind, message, fix_button):
    """Returns the relaunch's settings."""
    page = window.run_page
    assert wait_for_ending(window, RUN_SECONDS) == "FAILED"
    failed, finding = page.run, shown_findings(page)[0]
    assert finding.kind == kind

    click(page, "Go to line")
    wait_until(lambda: page.log.extraSelections())
    assert page.log.current_row.number == finding.evidence.line
    assert message in page.log.textCursor().block().text()
    assert page.log.viewport().rect().contains(page.log.cursorRect().center())

    relaunch(window, fix_button)
    assert wait_for_ending(window, RUN_SECONDS) == "SUCCEEDED", page.log.toPlainText()
    child, rows = page.run, listed_runs(window)
    assert child.parent == failed.id
    assert rows[child.name].parent() is rows[failed.name]
    assert page.outcome.text().startswith("The fix worked")
    wait_until(lambda: not shown_findings(page))  # under load, a Ray worker can be slow to exit
    rewards = panel(page.plots, "Reward").curves[0].ys
    assert rewards[-1] > rewards[0]

    click(page, "Open the failed run")
    assert page.run.id == failed.id
    assert page.child_notice.text() == f"Relaunched with a fix as {child.name}: succeeded."
    return child.settings


@pytest.mark.slow
def test_tensor_parallel_launched_from_the_form_in_spite_of_the_check(window):
    form = choose_form(window, "demo")
    type_into(form.options.lines["workers"], "3")
    type_into(form.options.lines["tensor-parallel-size"], "2")
    wait_until(lambda: find_button(window, "Launch anyway"))
    click(window, "Launch anyway")

    fixed = fail_and_fix(window, "parallel-divisibility", "divisible", "Apply and relaunch")

    assert form.framework.argument(fixed.command, "tensor-parallel-size") == "1"
    assert form.framework.argument(fixed.command, "workers") == "3"


@pytest.mark.slow
def test_unsafe_pickle(window):
    click(window, "Unsafe pickle")

    fixed = fail_and_fix(window, "unsafe-pickle", "Weights only load failed", "Trust and relaunch")

    assert "numpy.ndarray" in fixed.env["TRAINMEDIC_ALLOW_GLOBALS"].split(",")


@pytest.mark.slow
def test_empty_batch(window):
    demo = choose_form(window, "demo").framework
    click(window, "Empty batch")

    fixed = fail_and_fix(window, "empty-reduction", "numel() == 0", "Apply and relaunch")

    assert int(demo.argument(fixed.command, "max-prompt-length")) > 2
