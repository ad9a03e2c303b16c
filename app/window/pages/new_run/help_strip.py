"""Explains, under the form, the option that has the focus, and offers to lock it."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QApplication, QCheckBox, QFrame, QWidget

from ...widgets.controls import column, label, row, tooltip
from .option_row import OptionRow, default_text


class HelpStrip(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("variant", "inset")
        self._row: OptionRow | None = None
        self._name, self._help = label(variant="strong", wrap=False), label(variant="muted")
        self._name.setMinimumWidth(1)
        self._help.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._help.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 2)
        self.lock = QCheckBox("Lock")
        self.lock.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.lock.setShortcut(QKeySequence("Alt+L"))
        self.lock.setToolTip("Fix all leaves a locked option alone (Alt+L)")
        self.lock.toggled.connect(lambda: self._row and self._row.lock(self.lock.isChecked()))
        heading = row(self._name, self.lock)
        heading.setStretch(0, 1)
        self.setLayout(column(heading, self._help, spacing=1, margin=6))
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.focusChanged.connect(self._follow)
        self.hide()

    def _follow(self, _old: QWidget | None, focused: QWidget | None) -> None:
        while focused and not isinstance(focused, OptionRow):
            focused = focused.parentWidget()
        if isinstance(focused, OptionRow) and focused.window() is self.window():
            self._row, field = focused, focused.field
            self._name.setText(field.name)
            self._help.setText(
                f"{field.help} Default: {default_text(field)}. A | B makes a sweep.".strip()
            )
            self.setToolTip(tooltip(self._help.text()))
            with QSignalBlocker(self.lock):
                self.lock.setChecked(focused.is_locked)
            self.show()
