"""Shows the first screen's invitation: the built-in trainer, healthy or broken, in one click."""

from functools import partial

from PySide6.QtWidgets import QFrame, QPushButton

from .....launcher.actions.launch import demo_launch
from .....launcher.frameworks import frameworks
from .....launcher.options.fields import Preset
from .....triage.core.errors import UserError
from ...widgets.controls import Notice, button, column, label, row, tooltip
from ...widgets.starter import Starter


class TryIt(QFrame):
    def __init__(self, starter: Starter) -> None:
        super().__init__()
        self.setProperty("variant", "card")
        self._starter = starter
        self._problem = Notice()
        healthy, *broken = frameworks()["demo"].presets.values()
        words = label(f"{healthy.about} It takes half a minute, and needs no GPU.", "muted")
        buttons = row(
            self._button(healthy, "Try it", "primary"),
            words,
            label("Or break it:", "strong", wrap=False),
            *(self._button(preset, preset.title) for preset in broken),
        )
        buttons.setStretchFactor(words, 1)
        self.setLayout(column(buttons, self._problem, margin=10))

    def _complain(self, error: UserError) -> None:
        self._problem.say(str(error).replace("`", ""), "bad")

    def _button(self, preset: Preset, title: str, variant: str = "") -> QPushButton:
        prepare = partial(demo_launch, preset.id)
        start = partial(self._starter.start, prepare, self._complain, self._problem.hide)
        made = button(title, start, variant)
        made.setToolTip(tooltip(preset.about))
        return made
