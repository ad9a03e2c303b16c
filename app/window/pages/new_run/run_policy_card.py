"""Shows the part of a form about queueing, retries, stalls, NaNs and a Ray cluster."""

import re
from dataclasses import replace

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from .....launcher.actions.request import Launch
from .....triage.core.errors import UserError
from ...widgets.controls import column
from .option_row import captioned, group_card

TOKEN = "RAY_AUTH_TOKEN"

_POLICY = {
    "GPUs to wait for": ("as the settings ask", "In the queue, where no GPU is ticked."),
    "Retries": (
        "none",
        "After a failure, apply a safe fix and try again on the same GPUs, this many times at "
        "most.",
    ),
    "Stop if stalled for": ("never", "Minutes. Its stacks are saved first."),
}
_ON_NAN = "Its fix then resumes from the last checkpoint that was saved before the NaN."
_CLUSTER = {
    "Ray dashboard": (
        "this machine",
        "Such as http://head:8265. The run is then submitted there as a job.",
    ),
    "Token": ("from the environment or ~/.ray", "It is never stored."),
    "Runtime env": ("none", "JSON, YAML, or a file of either."),
}


class RunPolicyCard(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.lines = {
            name: QLineEdit(placeholderText=empty)
            for name, (empty, _) in (_POLICY | _CLUSTER).items()
        }
        self.lines["Token"].setEchoMode(QLineEdit.EchoMode.Password)
        self.stop_on_nan = QCheckBox("Stop when the loss is not finite")
        self.stop_on_nan.toggled.connect(self.changed)
        overnight, cluster = (
            [captioned(name, hint, self.lines[name])[1] for name, (_, hint) in table.items()]
            for table in (_POLICY, _CLUSTER)
        )
        overnight.append(captioned("Stop on NaN", _ON_NAN, self.stop_on_nan)[1])
        cards = group_card("Overnight", *overnight), group_card("Cluster", *cluster)
        self.setLayout(column(*cards, spacing=10))
        for line in self.lines.values():
            line.textChanged.connect(self.changed)

    def load(self, launch: Launch) -> None:
        policy, settings = launch.policy, launch.settings
        numbers = (policy.gpu_count, policy.retries or None, policy.stall_minutes)
        texts = (
            *("" if number is None else f"{number:g}" for number in numbers),
            settings.ray_address or "",
            settings.env.get(TOKEN, ""),
            settings.runtime_env,
        )
        for line, text in zip(self.lines.values(), texts, strict=True):
            line.setText(text)
        self.stop_on_nan.setChecked(policy.stops_on_nan)

    def edited(self, launch: Launch) -> Launch:
        texts = {name: line.text().strip() for name, line in self.lines.items()}
        if wrong := next(
            (name for name in _POLICY if not re.fullmatch(r"[0-9]{0,4}", texts[name])), None
        ):
            raise UserError(f"{wrong} takes an integer, not {texts[wrong]!r}.")
        gpus, retries, minutes = (int(texts[name]) if texts[name] else None for name in _POLICY)
        address, token, runtime_env = (texts[name] for name in _CLUSTER)
        env = {**launch.settings.env, **({TOKEN: token} if token else {})}
        settings = replace(
            launch.settings, env=env, ray_address=address or None, runtime_env=runtime_env
        )
        return replace(
            launch,
            settings=settings,
            policy=replace(
                launch.policy,
                gpu_count=gpus,
                retries=retries or 0,
                stall_minutes=minutes,
                stops_on_nan=self.stop_on_nan.isChecked(),
            ),
        )
