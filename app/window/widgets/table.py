"""Shows a read-only table of texts, quick at any length."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTreeView

from .controls import Tone, tooltip
from .theme import colours

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole

_TOP = QModelIndex()


class _Rows(QAbstractTableModel):
    def __init__(self, headings: Sequence[str], tones: Mapping[str, Tone]) -> None:
        super().__init__()
        self._headings, self._tones = headings, tones
        self.rows: Sequence[Sequence[str]] = ()

    def rowCount(self, /, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, /, parent: Index = _TOP) -> int:
        return len(self._headings)

    def headerData(self, section: int, orientation: Qt.Orientation, /, role: int = 0) -> object:
        return self._headings[section] if role == Role.DisplayRole else None

    def data(self, index: Index, /, role: int = Role.DisplayRole) -> object:
        text = self.rows[index.row()][index.column()]
        if role == Role.ForegroundRole and index.column():
            tone = self._tones.get(text) or self._tones.get(text.partition(" ")[0])
            return tone and QColor(getattr(colours(), tone))
        if role == Role.ToolTipRole:
            return tooltip(text)
        return text if role == Role.DisplayRole else None


class Table(QTreeView):
    """The first column takes the spare width. In the others, `tones` colours whole cells."""

    chosen = Signal(int)

    def __init__(
        self, name: str, headings: Sequence[str], tones: Mapping[str, Tone] | None = None
    ) -> None:
        super().__init__(rootIsDecorated=False, uniformRowHeights=True)
        self.setAccessibleName(name)
        self._model = _Rows(headings, tones or {})
        self.setModel(self._model)
        self.header().setStretchLastSection(False)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)

    @property
    def rows(self) -> Sequence[Sequence[str]]:
        return self._model.rows

    def show_rows(self, rows: Sequence[Sequence[str]]) -> None:
        if rows and len(rows) == len(self.rows):  # the selection and the scrolling hold still
            self._model.rows = rows
            self._model.dataChanged.emit(
                self._model.index(0, 0), self._model.index(len(rows) - 1, len(rows[0]) - 1)
            )
            return
        self._model.beginResetModel()
        self._model.rows = rows
        self._model.endResetModel()

    def share_width(self) -> None:
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)

    def fit_rows(self) -> None:
        self.setFixedHeight(
            self.header().sizeHint().height() + len(self.rows) * self.sizeHintForRow(0) + 4
        )

    def choose(self, number: int) -> None:
        self.selectionModel().clear()  # so that `chosen` is told even where the place is the same
        self.setCurrentIndex(self._model.index(number, 0))

    def currentChanged(self, current: Index, previous: Index, /) -> None:
        super().currentChanged(current, previous)
        if current.isValid():
            self.chosen.emit(current.row())
