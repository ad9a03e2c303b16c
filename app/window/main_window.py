"""The window: a sidebar of pages and runs, and the chosen page beside it."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QFileDialog, QMainWindow, QPushButton, QStackedWidget, QWidget

from ...launcher.runs.launch import Launch
from ...launcher.runs.record import Run
from ...launcher.runs.store import Listing, RunStore
from ...triage.checkpoints.inspection import looks_like_a_checkpoint
from .background import Background
from .catalogue_page import CataloguePage
from .checkpoints_page import CheckpointsPage
from .diagnose_page import DiagnosePage, dropped_file
from .forms.new_run_page import NewRunPage
from .run_list import RunList
from .run_page import RunPage
from .starter import Starter
from .widgets import button, column, frame, label, row

_LISTING_MS = 1000
_SIDEBAR_WIDTH = 220
_SCRIPT_ENDINGS = {".sh", ".bash", ".slurm", ".sbatch"}


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("Trainmedic")
        self.setAcceptDrops(True)
        self._store = RunStore()
        self._listing = Listing([], [])
        self._lister = Background(self)
        starter = Starter(self)
        starter.started.connect(self._started)

        self.new_run, self.diagnose = NewRunPage(starter), DiagnosePage()
        self.run_page, self.run_list = RunPage(starter), RunList()
        self.catalogue, self.checkpoints = CataloguePage(), CheckpointsPage()
        self._router = Background(self)
        self.diagnose.file_chosen.connect(self.open_file)
        self.diagnose.edit_requested.connect(self._edit)
        self.checkpoints.edit_requested.connect(self._edit)
        self.run_page.edit_requested.connect(self._edit)
        self.run_page.run_requested.connect(self._show_run)
        self.run_page.file_requested.connect(self.open_file)
        self.run_page.status_changed.connect(self._list_at_once)
        self.run_list.chosen.connect(self._show_run)

        self.pages = QStackedWidget()
        self.pages.addWidget(self.run_page)
        self._page_buttons: dict[QWidget, QPushButton] = {}
        self._add_page(self.new_run, "New run", "Ctrl+N")
        self._add_page(self.diagnose, "Diagnose", "Ctrl+D")
        self._add_page(self.checkpoints, "Checkpoints", "Ctrl+K")
        self._add_page(self.catalogue, "Catalogue", "Ctrl+L")
        QShortcut(QKeySequence.StandardKey.Open, self, self._choose_file)
        QShortcut(QKeySequence("Ctrl+Q"), self, self.close)
        pages = column(*self._page_buttons.values(), spacing=2)
        sidebar = frame(column(pages, label("Runs", "muted"), self.run_list, margin=10), "sidebar")
        sidebar.setFixedWidth(_SIDEBAR_WIDTH)
        self.setCentralWidget(frame(row(sidebar, self.pages, spacing=0)))
        self.resize(self.screen().availableSize().boundedTo(QSize(1360, 860)))

        self._timer = QTimer(self, interval=_LISTING_MS)
        self._timer.timeout.connect(self._refresh)
        self._timer.start()
        self._refresh()
        self._show_page(self.new_run)

    def _add_page(self, page: QWidget, title: str, keys: str) -> None:
        self.pages.addWidget(page)
        self._page_buttons[page] = opener = button(title, partial(self._show_page, page), "page")
        opener.setCheckable(True)
        opener.setShortcut(QKeySequence(keys))
        opener.setToolTip(keys)

    def open_file(self, path: Path) -> None:
        def open_on_its_page(is_checkpoint: bool) -> None:
            page = self.checkpoints if is_checkpoint else self.diagnose
            self._show_page(page)
            page.open_file(path)

        if path.suffix in _SCRIPT_ENDINGS:
            self._show_page(self.new_run)
            self.new_run.open_file(path)
            return
        self._router.run(partial(looks_like_a_checkpoint, path), open_on_its_page)

    def _choose_file(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Open a log, a script or a checkpoint")[0]:
            self.open_file(Path(path))

    def _edit(self, launch: Launch) -> None:
        self.new_run.load(launch)
        self._show_page(self.new_run)

    def _started(self, run: Run) -> None:
        self._list_at_once(run)
        self._show_run(run.id)

    def _list_at_once(self, run: Run) -> None:
        self._lister.cancel()  # a listing under way may be older
        others = (known for known in self._listing.runs if known.id != run.id)
        runs = sorted([run, *others], key=lambda known: known.created, reverse=True)
        self._show_listing(Listing(runs, self._listing.problems))

    def _show_run(self, run_id: str) -> None:
        if run := next((run for run in self._listing.runs if run.id == run_id), None):
            self._show_page(self.run_page, run)
            self.run_page.show_children(self._listing.runs)

    def _show_page(self, page: QWidget, run: Run | None = None) -> None:
        self.pages.setCurrentWidget(page)
        self.run_page.show_run(run)
        self.run_list.select(run and run.id)
        self.setWindowTitle(f"{run.name} - Trainmedic" if run else "Trainmedic")
        for owner, page_button in self._page_buttons.items():
            page_button.setChecked(owner is page)
        if page.focusProxy():
            page.setFocus()

    def _refresh(self) -> None:
        if not self._lister.is_busy:
            self._lister.run(self._store.listing, self._show_listing)

    def _show_listing(self, listing: Listing) -> None:
        if listing != self._listing:
            self._listing = listing
            self.run_list.show_runs(*listing)
            self.run_list.select(self.run_page.run and self.run_page.run.id)
            self.run_page.show_children(listing.runs)

    def dragEnterEvent(self, event: QDragEnterEvent, /) -> None:
        if dropped_file(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent, /) -> None:
        if path := dropped_file(event.mimeData()):
            is_meant = self.pages.currentWidget() is self.checkpoints
            (self.checkpoints if is_meant else self).open_file(path)

    def closeEvent(self, event: QCloseEvent, /) -> None:
        self._timer.stop()
        self.checkpoints.converter.cancel()
        self.run_page.show_run(None)
        super().closeEvent(event)
