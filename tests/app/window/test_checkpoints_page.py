import pytest
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QFileDialog
from support.checkpoint_samples import copy, marker, samples
from support.clicking import click, find_button, shown_findings, shown_text, wait_until


def opened(window, path):
    window.open_file(path)
    wait_until(lambda: window.checkpoints.files.isVisible())
    return window.checkpoints


@pytest.fixture
def target(tmp_path, monkeypatch):
    path = tmp_path / "out" / "model.safetensors"
    path.parent.mkdir()
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, **__: (str(path), ""))
    return path


@pytest.mark.slow
def test_a_folder_opens_on_its_page_with_the_dangerous_file_chosen(window, tmp_path):
    for name in ("weights.pt", "rng_state.pth", "dangerous_zip.pt"):
        copy(name, tmp_path / name.replace("dangerous", "x"))
    page = opened(window, tmp_path)
    assert [(row[1], row[2], row[4]) for row in page.files.rows] == [
        ("RNG state", "resuming only", "Needs an allow-list"),
        ("weights", "inference", "Plain data"),
        ("weights", "inference", "Dangerous"),
    ]
    assert ("posix.system", "can run code") in page.imports.rows
    assert not find_button(page, "Convert").isEnabled()
    assert [item.severity for item in shown_findings(page)] == ["error", "warning"]
    assert "numpy.dtypes.UInt32DType" in shown_text(page)
    page.files.choose(1)
    assert ("0.weight", "float32", "4 x 3") in page.tensors.rows
    assert not marker().exists()


def test_a_path_that_cannot_be_read_keeps_what_was_shown(window, tmp_path):
    page = opened(window, samples() / "weights.pt")
    page.open_file(tmp_path / "absent")
    wait_until(lambda: "Cannot read" in page.notice.text())
    assert page.files.rows[0][0] == "weights.pt"


def test_convert_and_cancel(window, target):
    page = opened(window, samples() / "large.pt")
    click(page, "Convert")
    click(page, "Cancel")
    wait_until(lambda: "Cancelled" in page.converter.notice.text())
    assert list(target.parent.iterdir()) == []
    click(page, "Convert")
    assert "8 tensors" in wait_until(page.converter.notice.text, 120)
    assert page.converter.progress.value() == page.converter.progress.maximum()
    assert target.exists()


def test_an_unknown_import_is_shown_by_name_and_can_be_declined(window, target):
    page, asked = opened(window, samples() / "custom.pt"), []

    def decline():
        asked.append(QApplication.activeModalWidget().text())
        click(QApplication.activeModalWidget(), "Cancel")

    QTimer.singleShot(0, decline)
    click(page, "Convert")
    assert "lab_settings.Recipe" in asked[0]
    assert not page.converter.progress.isVisible()
