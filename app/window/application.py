"""Starts Qt and opens the window."""

import gc
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QMessageLogContext, Qt, QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication, QMessageBox

from ...launcher.host.app_log import logger
from ...resources import FOLDER
from .main_window import MainWindow
from .widgets.background import finish_jobs
from .widgets.theme import follow_system_theme

_TITLE_BAR = 40  # its real height is known only once the window shows
_COLLECT_MS = 1000
_SWITCH_SECONDS = 0.0005  # each call from Qt into Python waits that long for a busy thread


def run_window(file: Path | None, give_up: Callable[[str], None]) -> int:
    """`give_up` gets Qt's first complaint where it finds no platform to show a window on."""
    complaints: list[str] = []

    def listen(kind: QtMsgType, _context: QMessageLogContext, text: str) -> None:
        complaints.append(text)
        if kind == QtMsgType.QtFatalMsg:
            give_up(complaints[0])

    qInstallMessageHandler(listen)
    application = QApplication(sys.argv[:1])
    qInstallMessageHandler(None)  # pyright: ignore[reportArgumentType]
    prepare(application)
    window = MainWindow()
    sys.excepthook = _show_internal_error
    signal.signal(signal.SIGINT, lambda _number, _frame: application.quit())
    if window.screen().availableSize().height() < window.height() + _TITLE_BAR:
        window.showMaximized()
    else:
        window.show()
    if file:
        window.open_file(file)
    status = application.exec()
    finish_jobs()
    return status


def prepare(application: QApplication) -> None:
    application.setApplicationName("Trainmedic")
    application.setDesktopFileName("trainmedic")
    application.setWindowIcon(QIcon(str(FOLDER / "icons" / "trainmedic.svg")))
    follow_system_theme(application)
    sys.setswitchinterval(_SWITCH_SECONDS)
    # Python collects cycles on whichever thread is running, but widgets must die on this one.
    gc.disable()
    timer = QTimer(application, interval=_COLLECT_MS)
    timer.timeout.connect(_collect_garbage)
    timer.start()


def _collect_garbage() -> None:
    due = [n for n, count in enumerate(gc.get_count()) if count > gc.get_threshold()[n]]
    if due:
        gc.collect(due[-1])


def _show_internal_error(
    kind: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    sys.__excepthook__(kind, error, trace)
    logger().error("The window met an error of its own.", exc_info=error)
    if isinstance(QApplication.activeModalWidget(), QMessageBox):
        return
    box = QMessageBox(QMessageBox.Icon.Critical, "Trainmedic", "")
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(f"Trainmedic met an error of its own. Your runs are not affected.\n\n{error!r}")
    box.setDetailedText("".join(traceback.format_exception(error)))
    box.exec()
