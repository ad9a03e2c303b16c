import pytest
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QApplication
from support.clicking import (
    click,
    find_button,
    paste_into,
    shown_findings,
    shown_text,
    type_into,
    wait_until,
)
from support.logs import VERL_ONE_GPU, traceback

from trainmedic.app.window.widgets.signature_dialog import SignatureDialog
from trainmedic.launcher.diagnosis.own_signatures import own_folder


def diagnose(window, text):
    click(window, "Diagnose")
    paste_into(window.diagnose.paste, text)
    wait_until(lambda: shown_findings(window))


def open_dialog(window):
    click(window, "Go to line")
    editor = window.diagnose.paste
    place = editor.cursorRect().center()
    event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, place, editor.mapToGlobal(place))
    QApplication.sendEvent(editor.viewport(), event)
    menu = wait_until(QApplication.activePopupWidget)
    menu.actions()[-1].trigger()
    menu.close()
    return window.findChild(SignatureDialog)


def test_a_line_becomes_a_signature_with_a_live_preview(window):
    diagnose(window, traceback("OddError: judge 7 gave no verdict", prefix="(Judge pid=3) "))
    dialog = open_dialog(window)
    assert dialog.wording.text() == "judge {n1:int} gave no verdict"
    type_into(dialog.title, "Judge {{ nobody }}")
    wait_until(lambda: "'nobody' is undefined" in dialog.notice.text())
    assert not find_button(dialog, "Save").isEnabled()
    type_into(dialog.title, "Judge {{ n1 }} is down")
    wait_until(lambda: [item.title for item in shown_findings(dialog)] == ["Judge 7 is down"])

    wait_until(find_button(dialog, "Save").isEnabled)
    click(dialog, "Save")
    wait_until(lambda: [item.title for item in shown_findings(window)] == ["Judge 7 is down"])
    click(window, "Catalogue")
    wait_until(lambda: "judge-n1-is-down.toml" in shown_text(window.catalogue))


@pytest.mark.slow
def test_the_catalogue_is_searched_and_names_a_broken_file(window):
    own_folder().mkdir(parents=True)
    (own_folder() / "bad.toml").write_text("nonsense")
    click(window, "Catalogue")
    page = window.catalogue
    wait_until(lambda: len(page.table.rows) >= 200)
    assert "bad.toml" in page.notice.text()
    type_into(page.search, "infer_tp divisible")
    wait_until(lambda: [item.kind for item in shown_findings(page)] == ["parallel-divisibility"])
    type_into(page.search, "no such words zzz")
    wait_until(lambda: "Nothing matches" in shown_text(page))


def test_copy_report(window):
    diagnose(window, VERL_ONE_GPU.replace("/src", "/home/mei"))
    click(window, "Copy report")
    wait_until(lambda: QApplication.clipboard().text().startswith("### Tensor parallelism"))


def test_a_folder_opens_at_the_file_that_holds_the_cause(window, tmp_path):
    (tmp_path / "rank0.log").write_text("waiting for the others\n")
    (tmp_path / "rank1.log").write_text("loading\n" + traceback("OddError: no verdict"))
    window.open_file(tmp_path)
    view = window.diagnose.file_view.view
    wait_until(lambda: view.textCursor().block().text() == "OddError: no verdict")
    assert str(tmp_path / "rank1.log") in shown_text(window)


def test_the_catalogue_shows_a_one_click_fix_with_its_safety(window):
    click(window, "Catalogue")
    page = window.catalogue
    wait_until(lambda: page.table.rows)
    type_into(page.search, "vllm-no-cache-blocks")
    wait_until(lambda: [item.id for item in shown_findings(page)] == ["vllm-no-cache-blocks"])
    assert "Safe" in shown_text(page)
    assert "Manual" not in shown_text(page)
    assert "does not show" not in shown_text(page)


def test_the_catalogue_says_when_its_example_hides_the_one_click_fix(window):
    click(window, "Catalogue")
    page = window.catalogue
    wait_until(lambda: page.table.rows)
    type_into(page.search, "deepspeed-batch-arithmetic")
    wait_until(lambda: "This example does not show the one-click fix" in shown_text(page))
