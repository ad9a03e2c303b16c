"""Holds one form for each framework. A form is built when it is first shown, and then kept."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget

from .....launcher.frameworks.base import Framework, working_folder
from .....launcher.host.gpus import GpuSnapshot, snapshot
from .....launcher.host.interpreters import Interpreter, find_interpreters
from ...widgets.background import Background
from ...widgets.controls import scrolling
from .settings_form import SettingsForm


class FormStack(QStackedWidget):
    changed = Signal()
    fix_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._forms: dict[str, SettingsForm] = {}
        self._machine: tuple[list[Interpreter], GpuSnapshot] | None = None

    @property
    def form(self) -> SettingsForm:
        return list(self._forms.values())[self.currentIndex()]

    def show_form(self, framework: Framework) -> None:
        if framework.id not in self._forms:
            form = self._forms[framework.id] = SettingsForm(framework)
            self.addWidget(scrolling(form))
            self._furnish(form)
            form.changed.connect(self.changed)
            form.fix_chosen.connect(self.fix_chosen)
        self.setCurrentIndex(list(self._forms).index(framework.id))

    def look_at_machine(self) -> None:
        """Finds the interpreters and GPUs, and offers them in every form."""
        Background(self).run(
            lambda: (find_interpreters(working_folder()), snapshot()), self._offer_machine
        )

    def _offer_machine(self, found: tuple[list[Interpreter], GpuSnapshot]) -> None:
        self._machine = found
        for form in self._forms.values():
            self._furnish(form)

    def _furnish(self, form: SettingsForm) -> None:
        if self._machine:
            interpreters, gpus = self._machine
            form.offer_interpreters(interpreters)
            form.gpus.offer([state.gpu for state in gpus.gpus], gpus.why_none)
