"""Shows what Fix all would change. Each change to training needs a tick of its own."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QDialog, QFrame, QWidget

from .....launcher.actions.fix import needs_consent
from .....launcher.actions.fix_all import FixAll
from .....launcher.checks.fix_search import Plan, touched
from .....launcher.checks.launch_checks import CheckResult
from .....triage.core.findings import Fix
from ....text import wording
from ...widgets.background import Background
from ...widgets.controls import (
    Badge,
    button,
    column,
    copy_from,
    frame,
    label,
    replace_content,
    row,
    scrolling,
)
from ...widgets.finding_card import change_line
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
        self._patch = button("Copy as a patch", self._copy_patch)
        self._patch.setVisible(checked.config.settings.script is not None)
        actions = row(self._patch, None, button("Cancel", self.reject), self._apply)
        self.setLayout(
            column(label("Fix all", "title"), self._summary, self._steps, actions, margin=16)
        )
        self.resize(640, 460)
        self._search()

    def _search(self) -> None:
        self._background.run(self._fix_all.plan, self._show)

    def _show(self, plan: Plan) -> None:
        left = dict.fromkeys(item.title for item in plan.left if item.severity == "error")
        text = (
            "These are the fewest changes that leave no error."
            if not left
            else f"This fixes what it can. Left for you: {'; '.join(left)}."
        )
        self._summary.setText(masked(text))
        self._ticks = []
        replace_content(self._steps, frame(column(*map(self._step, plan.steps), None)))
        self._apply.setEnabled(bool(plan.steps))
        if self._ticks:
            self._ticks[0][0].setFocus()

    def _step(self, fix: Fix) -> QFrame:
        tick = QCheckBox(masked(fix.title).replace("&", "&&"))
        tick.setChecked(not needs_consent(fix))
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

        self._background.run(self._ticked_plan(), done)

    def _copy_patch(self) -> None:
        plan = self._ticked_plan()

        def patch() -> str | None:
            fix = self._fix_all.as_one_fix(plan())
            return fix and fix.patch

        def copy(text: str | None) -> None:
            if text:
                copy_from(self._patch, "Copy as a patch", text)
            else:
                self._summary.setText("These changes cannot be written into the script.")

        self._background.run(patch, copy)
