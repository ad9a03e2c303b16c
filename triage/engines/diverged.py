"""Notices a log without an error whose loss ends as NaN."""

import re
from collections.abc import Sequence

from ..core.findings import Finding, Fix
from ..parsing.log import Hit, Log
from .base import Engine, Error

_LOSS = re.compile(r"(?i)\bloss['\"]? ?[:=] ?['\"]?(?:(?P<bad>-?(?:nan|inf)\b)|-?\d)")


class DivergedEngine(Engine):
    def last_resort(self, log: Log, harmless: Sequence[Error]) -> Finding | None:
        losses = ((line, _LOSS.search(line.text)) for line in reversed(log.lines))
        line, loss = next(((line, loss) for line, loss in losses if loss), (None, None))
        if not line or not loss or not loss["bad"]:
            return None
        detail = (
            "Resume from a checkpoint before the first such step. Lower the learning rate, clip "
            "gradients, and use bf16 in place of fp16."
        )
        return Finding(
            id="loss-not-finite",
            kind="numerics",
            severity="warning",
            title="The last loss is not a finite number",
            explanation="Nothing crashed, but a model learns nothing from such steps.",
            evidence=Hit((line,), {}, None).evidence,
            fixes=(Fix("Go back, with a lower learning rate", detail, "manual"),),
            source="inference",
        )
