"""Reads Lightning's progress bar, which counts the batches of one epoch."""

import re
from typing import NamedTuple

# tqdm draws the first form, and Rich the second, which also gives the last epoch's number.
_BAR = re.compile(
    rb"Epoch (\d{1,9})(?:: +\d+%\|[^|\n]*\||/(-?\d{1,9}) [^\d\n]+) *(\d{1,9})/(\d{1,9}) "
    rb"(?:[^\r\n]*?(\d+\.\d+) ?(it/s|s/it))?"
)


class EpochBar(NamedTuple):
    epoch: int  # counted from 0
    epochs: int | None
    batch: int
    batches: int
    seconds_per_batch: float | None


def last_epoch_bar(data: bytes) -> EpochBar | None:
    if not (found := next(reversed(_BAR.findall(data)), None)):
        return None
    epoch, last_epoch, batch, batches, rate, unit = found
    seconds = float(rate or 0) or None
    if seconds and unit == b"it/s":
        seconds = 1 / seconds
    epochs = int(last_epoch) + 1 if last_epoch and int(last_epoch) >= 0 else None
    return EpochBar(int(epoch), epochs, int(batch), int(batches), seconds)
