"""Lets the user choose a framework from a list, or by typing a part of its name."""

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QComboBox, QCompleter, QStyledItemDelegate

from .....launcher.frameworks import frameworks
from .....launcher.frameworks.base import Framework
from ...widgets.pickers import ComboBox

_VISIBLE_ROWS = 20
_NAME_LENGTH = 18


class FrameworkPicker(ComboBox):
    chosen = Signal()
    not_found = Signal(str)  # what was typed

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Framework")
        self.setEditable(True)
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.setMaxVisibleItems(_VISIBLE_ROWS)
        self.setMinimumContentsLength(_NAME_LENGTH)
        for framework in frameworks().values():
            self.addItem(framework.title, framework.id)
        completer = QCompleter(self.model(), self)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        completer.setMaxVisibleItems(_VISIBLE_ROWS)
        self.setCompleter(completer)
        for view in filter(None, (self.view(), completer.popup())):
            view.setItemDelegate(QStyledItemDelegate(view))  # the usual ones ignore style sheets
            view.setStyleSheet("QListView::item { padding: 5px 4px; }")
        line = self.lineEdit()
        assert line
        self._line = line
        line.setPlaceholderText("Type to search")
        self.currentIndexChanged.connect(self.chosen)
        # Queued, since the completer goes on to write its match and unselect it.
        self.activated.connect(self._show_choice, Qt.ConnectionType.QueuedConnection)

    @property
    def framework(self) -> Framework:
        return frameworks()[self.currentData()]

    def choose(self, framework: Framework) -> None:
        self.setCurrentIndex(self.findData(framework.id))

    def start_search(self) -> None:
        self.setFocus()
        self._line.selectAll()

    def _show_choice(self) -> None:
        """Shows the chosen name, selected so that the next key starts a new search."""
        self._line.setText(self.framework.title)
        if self.hasFocus():
            self._line.selectAll()

    def _choose_typed(self) -> None:
        """Takes the best match, so that "light" is Lightning rather than agent-lightning."""
        typed = self._line.text().strip()
        if not typed:
            return
        for match in (
            Qt.MatchFlag.MatchFixedString,
            Qt.MatchFlag.MatchStartsWith,
            Qt.MatchFlag.MatchContains,
        ):
            if (index := self.findText(typed, match)) >= 0:
                self.setCurrentIndex(index)
                return
        self.not_found.emit(typed)

    def keyPressEvent(self, event: QKeyEvent, /) -> None:
        is_enter = event.key() in {Qt.Key.Key_Return, Qt.Key.Key_Enter}
        if is_enter:
            self._choose_typed()
        if is_enter or event.key() == Qt.Key.Key_Escape:
            self._show_choice()
            event.ignore()  # so that the list of matches closes
        else:
            super().keyPressEvent(event)

    def focusInEvent(self, event: QFocusEvent, /) -> None:
        super().focusInEvent(event)
        if event.reason() == Qt.FocusReason.MouseFocusReason:
            QTimer.singleShot(0, self, self._line.selectAll)  # the click itself would unselect it
        elif event.reason() != Qt.FocusReason.PopupFocusReason:
            self._line.selectAll()

    def focusOutEvent(self, event: QFocusEvent, /) -> None:
        super().focusOutEvent(event)
        if event.reason() == Qt.FocusReason.TabFocusReason:
            self._choose_typed()
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self._show_choice()
