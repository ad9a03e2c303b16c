"""Shows a patch for the user's own files, which can be copied or saved."""

import re
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QFrame

from ....launcher.host.patches import readable
from ....triage.core.numbers import count
from .controls import Notice, button, column, copy_button, label, row, tooltip
from .prose import Text, code_markup, masked

_MOST_LINES = 6
_FILE_HEADER = re.compile(r"^--- a/.*\n\+\+\+ b/(.*)\n", re.MULTILINE)


class PatchView(QFrame):
    """Shows only the changed lines. What is copied or saved is the entire patch."""

    def __init__(self, patch: str) -> None:
        super().__init__()
        self.setProperty("variant", "card")
        self._patch = patch
        shown = masked(readable(patch))
        self._files: list[str] = _FILE_HEADER.findall(shown)
        self._outcome = Notice()
        heading = row(
            label(f"Patch for {' and '.join(self._files)}", "muted"),
            copy_button("Copy patch", lambda: patch, "link"),
            button("Save patch…", self._save, "link"),
        )
        heading.setStretch(0, 1)
        lines = Text("<br>".join(map(code_markup, _changed_lines(shown))))
        lines.setToolTip(tooltip(shown))
        self.setLayout(column(heading, lines, self._outcome, spacing=4, margin=8))

    def _save(self) -> None:
        suggested = f"{Path(self._files[0]).name}.patch"
        path, _ = QFileDialog.getSaveFileName(self, "Save the patch", suggested)
        if not path:
            return
        try:
            Path(path).write_bytes(self._patch.encode(errors="surrogateescape"))
        except OSError as error:
            self._outcome.say(f"Cannot write {path}: {error.strerror}.", "bad")
        else:
            self._outcome.say(f"Saved as {path}. Apply it with git apply.", "good")


def _changed_lines(patch: str) -> list[str]:
    rows = _FILE_HEADER.sub("", patch).splitlines()
    changed = [line for line in rows if line.startswith(("+", "-"))]
    if more := len(changed[_MOST_LINES:]):
        return [*changed[:_MOST_LINES], f"… and {count(more, 'more line')}"]
    return changed
