"""Shows the trainer's log, and a tab for each companion's."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QTabWidget

from .....launcher.actions.companion_status import companion_statuses
from .....launcher.runs.companion_states import companion_log
from .....launcher.runs.record import Run
from .....triage.core.findings import Evidence
from ....text.companion_wording import companion_status
from ...widgets.background import UiDispatcher
from ...widgets.log_feed import LogFeed
from ...widgets.log_pane import LogPane


class LogChooser(QTabWidget):
    def __init__(self, trainers: LogPane, dispatcher: UiDispatcher) -> None:
        super().__init__()
        self._trainers, self._dispatcher = trainers, dispatcher
        self._panes: list[LogPane] = []  # kept for the next run, since each takes a while to build
        self._feeds: dict[Path, LogFeed] = {}  # in the order of their tabs
        self.setTabBarAutoHide(True)
        self.setStyleSheet(
            "QTabWidget::pane { border: none; } QTabBar::tab { margin-bottom: 6px; }"
        )
        self.addTab(trainers, "Trainer")

    def show_run(self, run: Run | None) -> None:
        for feed in self._feeds.values():
            feed.close()
        self._feeds = {}
        while self.count() > 1:
            self.removeTab(1)
        if not run:
            return
        for at, companion in enumerate(run.settings.companions):
            if at == len(self._panes):
                self._panes.append(LogPane())
            pane, path = self._panes[at], companion_log(run.folder, companion.name)
            self._feeds[path] = LogFeed(path, self._dispatcher, partial(_log_changed, pane))
            pane.view.setPlaceholderText("Nothing to show yet.")
            pane.show_log(self._feeds[path].log, str(path))
            self.addTab(pane, companion.name)

    def show_statuses(self, run: Run) -> None:
        for at, item in enumerate(companion_statuses(run), 1):
            self.setTabText(at, f"{item.companion.name}: {companion_status(item)}")

    def go_to_offset(self, offset: int) -> None:
        """Shows that place of the trainer's log."""
        self.setCurrentIndex(0)
        self._trainers.go_to_offset(offset)

    def go_to(self, evidence: Evidence) -> bool:
        """Returns whether the evidence is in one of these logs."""
        panes = dict(zip(map(str, self._feeds), self._panes, strict=False))
        pane = panes.get(evidence.file) if evidence.file else self._trainers
        if pane:
            self.setCurrentWidget(pane)
            pane.go_to_line(evidence.line)
            pane.view.setFocus()
        return pane is not None


def _log_changed(pane: LogPane, is_new: bool) -> None:
    if is_new:
        pane.view.show_log(pane.view.log)
    else:
        pane.view.grew()
