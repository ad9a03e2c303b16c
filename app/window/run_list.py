"""The sidebar's runs, each with its relaunches below it."""

from collections.abc import Sequence

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import (
    QHeaderView,
    QLineEdit,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from ...launcher.runs.record import Run
from ...launcher.runs.state import Status
from .theme import colours
from .widgets import Tone, column, label, tooltip

STATUS_TONES: dict[Status, Tone] = {
    "queued": "neutral",
    "running": "accent",
    "succeeded": "good",
    "failed": "bad",
    "stopped": "neutral",
    "lost": "warning",
}
_SYMBOLS: dict[Status, str] = {
    "queued": "…",
    "running": "●",
    "succeeded": "✓",
    "failed": "✕",
    "stopped": "■",
    "lost": "?",
}
_RUN_ID = Qt.ItemDataRole.UserRole
_STATUS = Qt.ItemDataRole.AccessibleTextRole


class _StatusColours(QStyledItemDelegate):
    """An item's own colour would give way to the selection's, and miss a change of theme."""

    def initStyleOption(
        self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex, /
    ) -> None:
        super().initStyleOption(option, index)
        tone = STATUS_TONES.get(index.data(_STATUS), "neutral")
        colour = QColor(getattr(colours(), "muted" if tone == "neutral" else tone))
        for role in (QPalette.ColorRole.Text, QPalette.ColorRole.HighlightedText):
            option.palette.setColor(role, colour)


class RunList(QWidget):
    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._items: dict[str, QTreeWidgetItem] = {}
        self._find = QLineEdit(placeholderText="Find a run", clearButtonEnabled=True)
        self._find.setAccessibleName("Find a run")
        self._find.textChanged.connect(self._filter)
        self._empty = label("No runs yet. Start one from New run.", "muted")
        self._problems = label(role="muted")
        self._problems.hide()
        self.tree = QTreeWidget(columnCount=2)
        self.tree.setHeaderHidden(True)
        self.tree.setItemDelegateForColumn(1, _StatusColours(self))
        self.tree.setIndentation(14)
        self.tree.setAccessibleName("Runs")
        self.tree.setRootIsDecorated(False)
        self.tree.setItemsExpandable(False)
        self.tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.tree.header().setStretchLastSection(False)
        self.tree.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.tree.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.tree.itemSelectionChanged.connect(self._announce)
        self.setLayout(column(self._find, self._empty, self.tree, self._problems))

    def show_runs(self, runs: Sequence[Run], problems: Sequence[str]) -> None:
        """`runs` come newest first. Rows are kept, so that selection and scrolling hold still."""
        with QSignalBlocker(self.tree):
            if self._items.keys() - {run.id for run in runs}:
                self.tree.clear()
                self._items.clear()
            for run in reversed(runs):
                _describe(self._items.get(run.id) or self._add(run), run)
        self._empty.setVisible(not runs)
        self._problems.setVisible(bool(problems))
        self._problems.setText(f"Runs that cannot be read: {len(problems)}")
        self._problems.setToolTip(tooltip("\n".join(problems)))
        self._filter()

    def select(self, run_id: str | None) -> None:
        with QSignalBlocker(self.tree):
            self.tree.clearSelection()
            if run_id and run_id in self._items:
                self.tree.setCurrentItem(self._items[run_id])

    def _add(self, run: Run) -> QTreeWidgetItem:
        item = self._items[run.id] = QTreeWidgetItem([run.name])
        item.setData(0, _RUN_ID, run.id)
        if parent := self._items.get(run.parent or ""):
            family = parent.parent() or parent  # one level, however many fixes it took
            family.addChild(item)
            family.setExpanded(True)
        else:
            self.tree.insertTopLevelItem(0, item)
        return item

    def _announce(self) -> None:
        for item in self.tree.selectedItems():
            self.chosen.emit(item.data(0, _RUN_ID))

    def _filter(self) -> None:
        words = self._find.text().casefold()
        for item in self._items.values():
            children = (item.child(index) for index in range(item.childCount()))
            family = (member for member in (item, *children) if member)
            item.setHidden(not any(words in member.text(0).casefold() for member in family))


def _describe(item: QTreeWidgetItem, run: Run) -> None:
    item.setText(1, _SYMBOLS[run.status])
    for index in (0, 1):
        item.setToolTip(index, tooltip(f"{run.name}: {run.status}\n{run.id}"))
    item.setData(1, _STATUS, run.status)
