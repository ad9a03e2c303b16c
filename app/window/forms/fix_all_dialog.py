"""Shows what Fix all would change. Each change to training needs a tick of its own."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QDialog, QFrame, QWidget

from ....launcher.checking.judge import Judge
from ....launcher.checking.mending import as_one_fix, plan_fix_all
from ....launcher.checking.search import Plan, touched
from ....launcher.scripts.patching import patcher_for
from ....launcher.settings import Settings
from ....triage.findings import Fix
from ... import wording
from ..background import Background
from ..finding_card import change_line
from ..prose import masked
from ..widgets import (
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


class FixAllDialog(QDialog):
    fixed = Signal(object)  # the Settings after it
    lock_requested = Signal(object)  # names of options

    def __init__(
        self, parent: QWidget, settings: Settings, judge: Judge, locked: list[str]
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Fix all - Trainmedic")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._settings, self._judge, self._locked = settings, judge, set(locked)
        self._background = Background(self)
        self._ticks: list[tuple[QCheckBox, Fix]] = []
        self._steps = scrolling()
        self._summary = label("Searching…")
        self._apply = button("Apply what is ticked", self._finish, "primary")
        self._apply.setEnabled(False)
        self._apply.setDefault(True)
        self._patch = button("Copy as a patch", self._copy_patch)
        self._patch.setVisible(settings.script is not None)
        actions = row(self._patch, None, button("Cancel", self.reject), self._apply)
        self.setLayout(
            column(label("Fix all", "title"), self._summary, self._steps, actions, margin=16)
        )
        self.resize(640, 460)
        self._search()

    def _search(self) -> None:
        self._background.run(
            partial(plan_fix_all, self._settings, self._judge, set(self._locked)), self._show
        )

    def _show(self, plan: Plan) -> None:
        left = dict.fromkeys(item.title for item in plan.left if item.severity == "error")
        text = (
            "These are the fewest changes that leave no error."
            if not left
            else f"This mends what it can. Left for you: {'; '.join(left)}."
        )
        self._summary.setText(masked(text))
        self._ticks = []
        replace_content(self._steps, frame(column(*map(self._step, plan.steps), None)))
        self._apply.setEnabled(bool(plan.steps))
        if self._ticks:
            self._ticks[0][0].setFocus()

    def _step(self, fix: Fix) -> QFrame:
        tick = QCheckBox(masked(fix.title).replace("&", "&&"))
        tick.setChecked(fix.safety == "safe")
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
        self._locked |= touched(fix)
        self.lock_requested.emit(touched(fix))
        self._search()

    def _ticked_plan(self) -> partial[Plan]:
        """Searched anew, since a safe change may have been needed only for one that is left out."""
        ticked = {fix.title for tick, fix in self._ticks if tick.isChecked()}
        refused = {
            name for tick, fix in self._ticks if not tick.isChecked() for name in touched(fix)
        }
        return partial(plan_fix_all, self._settings, self._judge, self._locked | refused, ticked)

    def _finish(self) -> None:
        def done(plan: Plan) -> None:
            self.fixed.emit(plan.settings)
            self.accept()

        self._background.run(self._ticked_plan(), done)

    def _copy_patch(self) -> None:
        plan = self._ticked_plan()

        def patch() -> str | None:
            fix, patcher = as_one_fix(plan(), self._settings), patcher_for(self._settings)
            return fix and patcher and patcher.with_patch(fix).patch

        def copy(text: str | None) -> None:
            if text:
                copy_from(self._patch, "Copy as a patch", text)
            else:
                self._summary.setText("These changes cannot be written into the script.")

        self._background.run(patch, copy)
