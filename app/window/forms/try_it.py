"""The first screen's invitation: the built-in trainer, healthy or broken, in one click."""

from functools import partial

from PySide6.QtWidgets import QFrame, QPushButton

from ....launcher.checking import checks
from ....launcher.fields import Preset
from ....launcher.frameworks import frameworks
from ....launcher.runs.launch import Launch
from ....triage.errors import UserError
from ..starter import Starter
from ..widgets import Notice, button, column, label, row, tooltip


class TryIt(QFrame):
    def __init__(self, starter: Starter) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._starter = starter
        self._problem = Notice()
        healthy, *faults = frameworks()["demo"].presets.values()
        words = label(f"{healthy.about} It takes half a minute, and needs no GPU.", "muted")
        buttons = row(
            self._button(healthy, "Try it", "primary"),
            words,
            label("Or break it:", "strong", wrap=False),
            *(self._button(preset, preset.title) for preset in faults),
        )
        buttons.setStretchFactor(words, 1)
        self.setLayout(column(buttons, self._problem, margin=10))

    def _button(self, preset: Preset, title: str, role: str = "") -> QPushButton:
        prepare = partial(_prepare, preset.id)
        start = partial(self._starter.start, prepare, self._problem.complain, self._problem.hide)
        made = button(title, start, role)
        made.setToolTip(tooltip(preset.about))
        return made


def _prepare(preset: str) -> list[Launch]:
    """The preset's own fault is the point, so only a missing package holds it back."""
    settings = frameworks()["demo"].new_settings(preset)
    for finding in checks.check(settings):
        if finding.kind == "dependency" and finding.severity == "error":
            advice = " ".join(finding.fixes[0].detail.replace("`", "").split())
            raise UserError(f"{finding.title}. {advice}")
    return [Launch(settings)]
