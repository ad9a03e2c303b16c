"""Shows what Fix all would change. Each change to training needs a tick of its own."""

from functools import partial
from itertools import starmap

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QDialog, QFrame, QWidget

from .....launcher.actions.fix import needs_consent
from .....launcher.actions.fix_all import FixAll
from .....launcher.checks.fix_search import Plan, touched
from .....launcher.checks.launch_checks import CheckResult
from .....triage.core.findings import Fix
from .....triage.core.numbers import count
from ....text import wording
from ...widgets.background import Background
from ...widgets.controls import (
    Badge,
    Notice,
    button,
    column,
    frame,
    label,
    replace_content,
    row,
    scrolling,
)
from ...widgets.finding_card import change_line
from ...widgets.patch_view import PatchView
from ...widgets.prose import masked


class FixAllDialog(QDialog):
    fixed = Signal(object)  # the Settings after it
    lock_requested = Signal(object)  # names of options

    def __init__(self, parent: QWidget, checked: CheckResult, locked: list[str]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Fix all - Trainmedic")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._fix_all = FixAll(checked, locked)
        self._background = Background(self)
        self._ticks: list[tuple[QCheckBox, Fix]] = []
        self._steps = scrolling()
        self._summary = label("Searching…")
        self._apply = button("Apply what is ticked", self._finish, "primary")
        self._apply.setEnabled(False)
        self._apply.setDefault(True)
        self._has_script = checked.config.settings.script is not None
        self._patch_slot = column()
        self._has_patch = False
        self._patch: QWidget | None = None
        self._problem = Notice()
        actions = row(None, button("Cancel", self.reject), self._apply)
        parts = (self._summary, self._steps, self._patch_slot, self._problem, actions)
        layout = column(label("Fix all", "title"), *parts, margin=16)
        layout.setStretchFactor(self._steps, 1)
        self.setLayout(layout)
        self.resize(680, 560)
        self._search()

    def _search(self) -> None:
        self._steps.setEnabled(False)  # a tick would outdate the search
        self._background.run(self._fix_all.plan, self._show, self._problem.complain)

    def _show(self, plan: Plan) -> None:
        left = {finding.title: why for finding, why in self._fix_all.why_left(plan)}
        self._summary.setText(
            f"This leaves {count(len(left), 'problem')} for you."
            if left
            else "These are the fewest changes that leave no error."
        )
        self._ticks = []
        self._steps.setEnabled(True)
        parts = [*map(self._step, plan.steps), *starmap(_left_card, left.items())]
        replace_content(self._steps, frame(column(*parts, None)))
        self._apply.setEnabled(bool(plan.steps))
        self._has_patch = self._has_script or any(step.patch for step in plan.steps)
        self._update_patch()
        if self._ticks:
            self._ticks[0][0].setFocus()

    def _step(self, fix: Fix) -> QFrame:
        tick = QCheckBox(masked(fix.title).replace("&", "&&"))
        tick.setChecked(not needs_consent(fix))
        tick.toggled.connect(self._update_patch)
        self._ticks.append((tick, fix))
        badge = Badge(wording.safety(fix), "good" if fix.safety == "safe" else "warning")
        other_way = button("Lock it, and find another way", partial(self._lock, fix), "link")
        changes = map(change_line, wording.changes_of(fix))
        return frame(
            column(
                row(tick, None, badge),
                *changes,
                label(masked(fix.detail), "muted"),
                row(other_way, None),
                margin=10,
            ),
            "card",
        )

    def _lock(self, fix: Fix) -> None:
        self._fix_all.locked |= touched(fix)
        self.lock_requested.emit(touched(fix))
        self._search()

    def _ticked_plan(self) -> partial[Plan]:
        ticked = [fix for tick, fix in self._ticks if tick.isChecked()]
        refused = [fix for tick, fix in self._ticks if not tick.isChecked()]
        return partial(self._fix_all.agreed_plan, ticked, refused)

    def _finish(self) -> None:
        def done(plan: Plan) -> None:
            self.fixed.emit(plan.settings)
            self.accept()

        self._background.run(self._ticked_plan(), done, self._problem.complain)

    def _update_patch(self) -> None:
        """Shows one patch for all that is ticked, if the user's own files hold any of it."""
        plan = self._ticked_plan()

        def patch() -> str | None:
            fix = self._fix_all.as_one_fix(plan())
            return fix and fix.patch

        def show(text: str | None) -> None:
            if text:
                self._patch = PatchView(text)
                self._patch_slot.addWidget(self._patch)

        if self._patch:
            self._patch.deleteLater()
            self._patch = None
        if self._has_patch:
            self._background.run(patch, show, self._problem.complain)


def _left_card(title: str, why: str) -> QFrame:
    heading = row(label(masked(title), "strong"), Badge("Not fixed", "bad"))
    heading.setStretch(0, 1)
    return frame(column(heading, label(masked(why), "muted"), margin=10), "card")
