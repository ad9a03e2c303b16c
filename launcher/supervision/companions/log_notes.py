"""Says in the run's log what happens to the processes beside the trainer."""

import os
from contextlib import suppress


def note(text: str) -> None:
    with suppress(OSError):  # a full disk costs the line, and not the run
        os.write(1, f"trainmedic: {text}\n".encode(errors="replace"))
