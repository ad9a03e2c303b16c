"""Puts "Ask a model" in a tab beside a page's findings, while there is something to ask about."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QTabWidget, QWidget

from .ask_panel import AskPanel
from .finding_card import FixButtons

if TYPE_CHECKING:
    from ....launcher.actions.ask import Question

_ASK, _ANSWER = "Ask a model", "A model's answer"


class AskTabs(QTabWidget):
    def __init__(self, findings: QWidget, *, wide: bool = False) -> None:
        super().__init__()
        self.panel = AskPanel(wide=wide)
        self.setDocumentMode(True)
        self.setStyleSheet("QTabWidget::pane { border: none; }")
        self.tabBar().setDrawBase(False)
        self.addTab(findings, "Diagnosis")
        self.addTab(self.panel, _ASK)
        self.panel.answer_changed.connect(self._name_the_tab)
        self.withdraw()

    def offer(self, question: Question, fix_buttons: FixButtons) -> None:
        self.panel.offer(question, fix_buttons)
        self.tabBar().show()

    def withdraw(self) -> None:
        self.panel.withdraw()
        self.setCurrentIndex(0)
        self.tabBar().hide()

    def _name_the_tab(self, has_answer: bool) -> None:
        self.setTabText(self.indexOf(self.panel), _ANSWER if has_answer else _ASK)
