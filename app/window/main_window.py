"""Shows the window: a sidebar of pages and runs, and the chosen page beside it.

A page is built, and its libraries are loaded, when it is first shown.
"""

from __future__ import annotations

from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QSize
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QFileDialog, QMainWindow, QPushButton, QStackedWidget, QWidget

from ...launcher.actions.request import Launch
from ...launcher.runs.record import Run
from .pages.new_run.new_run_page import NewRunPage
from .widgets.background import Background
from .widgets.controls import button, column, dropped_file, frame, label, row
from .widgets.run_list import RunList
from .widgets.starter import Starter
from .widgets.tab_order import focus_first, focus_next

if TYPE_CHECKING:
    from .pages.catalogue_page import CataloguePage
    from .pages.checkpoints_page import CheckpointsPage
    from .pages.compare_page import ComparePage
    from .pages.diagnose_page import DiagnosePage
    from .pages.gpus_page import GpusPage
    from .pages.queue_page import QueuePage
    from .pages.run.run_page import RunPage
    from .pages.settings.settings_page import SettingsPage

Page = TypeVar("Page", bound=QWidget)

_SIDEBAR_WIDTH = 232
_SCRIPT_ENDINGS = {".sh", ".bash", ".slurm", ".sbatch"}
_PAGES = {
    "new_run": "New run",
    "diagnose": "Diagnose",
    "checkpoints": "Checkpoints",
    "gpus": "GPUs",
    "queue": "Queue",
    "compare": "Compare",
    "catalogue": "Catalogue",
    "settings": "Settings",
}


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("Trainmedic")
        self.setAcceptDrops(True)
        self._router, self._starter = Background(self), Starter(self)
        self._starter.started.connect(self._started)
        self.pages, self.run_list = QStackedWidget(), RunList()
        self.run_list.chosen.connect(self._show_runs)
        self.run_list.listed.connect(
            lambda: self._is_built("run_page") and self.run_page.show_children(self.run_list.runs)
        )
        self._buttons: dict[str, QPushButton] = {}
        # Digits, since a text field keeps Ctrl+D, Ctrl+E, Ctrl+K and Ctrl+U for itself on Linux.
        for digit, (name, title) in enumerate(_PAGES.items(), 1):
            opener = self._buttons[name] = button(
                title, partial(self._show_page, name), "page", keys=f"Ctrl+{digit}"
            )
            opener.setCheckable(True)
        QShortcut(QKeySequence.StandardKey.Open, self, self._choose_file)
        QShortcut(QKeySequence("Ctrl+R"), self, self.run_list.tree.setFocus)
        QShortcut(QKeySequence("Ctrl+Q"), self, self.close)
        pages = column(*self._buttons.values(), spacing=0)
        sidebar = frame(column(pages, label("Runs", "muted"), self.run_list, margin=10), "sidebar")
        sidebar.setFixedWidth(_SIDEBAR_WIDTH)
        self.setCentralWidget(frame(row(sidebar, self.pages, spacing=0)))
        self.resize(self.screen().availableSize().boundedTo(QSize(1360, 860)))
        self._show_page("new_run")

    def _added(self, page: Page) -> Page:
        self.pages.addWidget(page)
        return page

    def _is_built(self, name: str) -> bool:
        return name in vars(self)

    @cached_property
    def new_run(self) -> NewRunPage:
        return self._added(NewRunPage(self._starter))

    @cached_property
    def run_page(self) -> RunPage:
        from .pages.run.run_page import RunPage

        page = self._added(RunPage(self._starter))
        page.edit_requested.connect(self._edit)
        page.run_requested.connect(self._show_run)
        page.file_requested.connect(self.open_file)
        page.run_changed.connect(self.run_list.take)
        page.asking.panel.settings_requested.connect(partial(self._show_page, "settings"))
        page.acts.deleted.connect(self._deleted)
        return page

    @cached_property
    def diagnose(self) -> DiagnosePage:
        from .pages.diagnose_page import DiagnosePage

        page = self._added(DiagnosePage())
        page.file_chosen.connect(self.open_file)
        page.asking.panel.settings_requested.connect(partial(self._show_page, "settings"))
        page.edit_requested.connect(self._edit)
        return page

    @cached_property
    def checkpoints(self) -> CheckpointsPage:
        from .pages.checkpoints_page import CheckpointsPage

        page = self._added(CheckpointsPage())
        page.edit_requested.connect(self._edit)
        return page

    @cached_property
    def gpus(self) -> GpusPage:
        from .pages.gpus_page import GpusPage

        return self._added(GpusPage())

    @cached_property
    def queue(self) -> QueuePage:
        from .pages.queue_page import QueuePage

        page = self._added(QueuePage())
        page.run_requested.connect(self._show_run)
        return page

    @cached_property
    def compare(self) -> ComparePage:
        from .pages.compare_page import ComparePage

        return self._added(ComparePage())

    @cached_property
    def catalogue(self) -> CataloguePage:
        from .pages.catalogue_page import CataloguePage

        return self._added(CataloguePage())

    @cached_property
    def settings(self) -> SettingsPage:
        from .pages.settings.settings_page import SettingsPage

        return self._added(SettingsPage())

    def open_file(self, path: Path) -> None:
        def its_page() -> str:
            from ...triage.checkpoints.inspection import looks_like_a_checkpoint

            if path.suffix in _SCRIPT_ENDINGS:
                return "new_run"
            return "checkpoints" if looks_like_a_checkpoint(path) else "diagnose"

        def open_on(name: str) -> None:
            self._show_page(name)
            getattr(self, name).open_file(path)

        self._router.run(its_page, open_on)

    def _choose_file(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open a log, a script or a checkpoint")[0]:
            self.open_file(Path(path))

    def _edit(self, launch: Launch) -> None:
        self.new_run.load(launch)
        self._show_page("new_run")

    def _started(self, runs: list[Run]) -> None:
        for run in runs:
            self.run_list.take(run)
        if runs[1:]:
            self._show_page("queue")
        else:
            self._show_run(runs[0].id)

    def _deleted(self, run: Run) -> None:
        self.run_list.drop(run)
        self._show_page("new_run")

    def _show_run(self, run_id: str) -> None:
        self._show_runs([run for run in self.run_list.runs if run.id == run_id])

    def _show_runs(self, runs: list[Run]) -> None:
        if runs[1:]:
            self.compare.show_runs(runs)
            self._show_page("compare", runs)
        elif runs:
            self._show_page("run_page", runs)
            self.run_page.show_children(self.run_list.runs)

    def _show_page(self, name: str, runs: list[Run] | None = None) -> None:
        page: QWidget = getattr(self, name)
        run = runs[0] if runs and name == "run_page" else None
        self.pages.setCurrentWidget(page)
        if self._is_built("run_page"):
            self.run_page.show_run(run)
        if name != "compare":
            self.run_list.select(run and run.id)
        self.setWindowTitle(f"{run.name} - Trainmedic" if run else "Trainmedic")
        for owner, opener in self._buttons.items():
            opener.setChecked(owner == name)
        if page.focusProxy():
            page.setFocus()
        elif not run and name != "compare":  # those two follow the arrows in the list of runs
            focus_first(page)

    def dragEnterEvent(self, event: QDragEnterEvent, /) -> None:
        if dropped_file(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent, /) -> None:
        if path := dropped_file(event.mimeData()):
            (self.checkpoints if self._buttons["checkpoints"].isChecked() else self).open_file(path)

    def focusNextPrevChild(self, forward: bool, /) -> bool:
        return focus_next(self, forward=forward) or super().focusNextPrevChild(forward)

    def closeEvent(self, event: QCloseEvent, /) -> None:
        self.run_list.stop_listing()
        self.new_run.keep_draft()
        if self._is_built("checkpoints"):
            self.checkpoints.converter.cancel()
        if self._is_built("run_page"):
            self.run_page.show_run(None)
        if self._is_built("diagnose"):
            self.diagnose.stop_following()
            self.diagnose.asking.withdraw()
        super().closeEvent(event)
