"""Shows an install's plan, asks for approval, and installs it with progress and cancel."""

import threading
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QLineEdit, QProgressBar, QWidget

from ....launcher.actions.install import install_plan, unconfirmed_names, with_installed
from ....launcher.actions.request import Launch
from ....launcher.host.overlays.pip import Cancelled
from ....launcher.host.overlays.plan import InstallPlan
from ....launcher.host.overlays.progress import InstallProgress
from ....triage.core.errors import UserError
from ...text import package_wording
from .background import Background
from .controls import Notice, button, column, frame, label, row
from .prose import masked
from .table import Table

_STEPS = 1000


class InstallDialog(QDialog):
    """Ends with one of its two signals. `approval` is the text of the button that installs."""

    installed = Signal(object)  # the Launch, with its overlay
    failed = Signal(object)  # a UserError: pip's last failure, or else Cancelled

    def __init__(self, parent: QWidget, request: Launch, approval: str) -> None:
        super().__init__(parent)
        self.setWindowTitle("Install packages - Trainmedic")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._request, self._background = request, Background(self)
        self._plan: InstallPlan | None = None
        self._error: UserError = Cancelled()
        self._closed = threading.Event()
        self.names: dict[str, QLineEdit] = {}  # where the user types each unknown name
        self._summary, self._activity = label(), label(variant="muted")
        self.table = Table("The packages to install", package_wording.PLAN_HEADINGS)
        self._wheels = frame(column(self.table, margin=8), "card")
        self._questions = frame(column())
        self.conflicts, self.problem = Notice(), Notice()
        self.progress = QProgressBar(textVisible=False)
        self._approve = button(approval, self._install, "primary")
        self._cancel = button("Cancel", self.reject)
        self._cancel.setDefault(True)
        self.rejected.connect(self._give_up)
        self._lay_out()
        self._make_plan()

    def _lay_out(self) -> None:
        layout = column(
            label("Install packages for this run", "title"),
            self._summary,
            self._wheels,
            self.conflicts,
            self._questions,
            self.problem,
            None,
            self._activity,
            self.progress,
            row(None, self._cancel, self._approve),
            margin=16,
        )
        layout.setStretchFactor(self._wheels, 1)
        self.setLayout(layout)
        self.resize(640, 420)

    def _is_wanted(self) -> bool:
        return not self._closed.is_set()

    def _make_plan(self) -> None:
        self._plan, self._error = None, Cancelled()
        self._summary.setText(f"The run needs {', '.join(self._request.settings.packages)}.")
        for widget in (self._wheels, self.conflicts, self._questions, self.problem):
            widget.hide()
        self._show_busy(package_wording.PLANNING)
        work = partial(install_plan, self._request, self._is_wanted)
        self._background.run(work, self._show_plan, self._show_error)

    def _show_plan(self, plan: InstallPlan) -> None:
        self._plan = plan
        self._show_idle()
        self._summary.setText(package_wording.plan_summary(plan))
        self.table.show_rows(package_wording.plan_rows(plan))
        self._wheels.setVisible(bool(plan.wheels))
        if plan.conflicts:
            self.conflicts.say(package_wording.conflicts(plan), "warning")
        for name in plan.unknown_names:
            if name not in self.names:
                self._ask_for(name)
        self._questions.setVisible(bool(plan.unknown_names))
        if self._allow_approval():
            self._approve.setFocus()
        else:
            self.names[plan.unknown_names[0]].setFocus()

    def _ask_for(self, name: str) -> None:
        line = self.names[name] = QLineEdit()
        line.setAccessibleName(f"Type {name} to confirm it")
        line.textChanged.connect(self._allow_approval)
        questions = self._questions.layout()
        assert questions
        questions.addWidget(label(package_wording.unknown_name(name)))
        questions.addWidget(line)

    def _typed_names(self) -> list[str]:
        return [line.text() for line in self.names.values()]

    def _allow_approval(self) -> bool:
        plan = self._plan
        is_allowed = plan is not None and not unconfirmed_names(plan, self._typed_names())
        self._approve.setEnabled(is_allowed)
        (self._approve if is_allowed else self._cancel).setDefault(True)
        return is_allowed

    def _install(self) -> None:
        def report(progress: InstallProgress) -> None:
            self._background.post(partial(self._show_progress, progress))

        assert self._plan
        self._show_busy("Starting pip…")
        work = partial(
            with_installed, self._request, self._plan, self._typed_names(), report, self._is_wanted
        )
        self._background.run(work, self._finish, self._show_error)

    def _show_busy(self, activity: str) -> None:
        self._cancel.setFocus()
        self._approve.setEnabled(False)
        self._questions.setEnabled(False)
        self._activity.setText(activity)
        self.progress.setRange(0, 0)
        self._activity.show()
        self.progress.show()

    def _show_idle(self) -> None:
        self._questions.setEnabled(True)
        self._activity.hide()
        self.progress.hide()

    def _show_progress(self, progress: InstallProgress) -> None:
        self._activity.setText(progress.text)
        self.progress.setRange(0, _STEPS)
        self.progress.setValue(round(progress.fraction * _STEPS))

    def _show_error(self, error: UserError) -> None:
        self._plan, self._error = None, error
        self._show_idle()
        self._questions.hide()
        self.problem.say(masked(str(error)).replace("`", ""), "bad", ("Try again", self._make_plan))

    def _finish(self, request: Launch) -> None:
        self.accept()
        self.installed.emit(request)

    def _give_up(self) -> None:
        self._closed.set()
        self._background.cancel()
        self.failed.emit(self._error)
