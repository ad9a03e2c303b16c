"""Lists the areas of a run, each as passed, failed or not checked, with the reason."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QGridLayout

from .....launcher.checks.coverage import Checked, Status
from ....text.dry_run_wording import area_name, status_name
from ...widgets.controls import Badge, Tone, frame, label
from ...widgets.prose import masked

_TONES: dict[Status, Tone] = {"passed": "good", "failed": "bad", "not-checked": "neutral"}


def checked_list(listed: Sequence[Checked]) -> QFrame:
    grid, top = QGridLayout(), Qt.AlignmentFlag.AlignTop
    grid.setContentsMargins(12, 10, 12, 10)
    grid.setHorizontalSpacing(10)
    grid.setVerticalSpacing(4)
    grid.setColumnStretch(2, 1)
    for at, item in enumerate(listed):
        tone = "warning" if item.status == "passed" and item.warnings else _TONES[item.status]
        grid.addWidget(label(area_name(item.area), "strong", wrap=False), at, 0, top)
        grid.addWidget(Badge(status_name(item), tone), at, 1, top)
        grid.addWidget(label(masked(item.reason).replace("`", ""), "muted"), at, 2)
    made = frame(grid, "card")
    made.setAccessibleName("What was checked")
    return made
