"""Shows the preferences, and the overlays that fixes have installed."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QCheckBox, QLayout, QLineEdit, QWidget

from .....launcher.actions.overlays import (
    ListedOverlay,
    list_overlays,
    remove_overlay,
    remove_unused_overlays,
)
from .....launcher.host.preferences import ABOUT, Preferences, preferences_or_defaults
from .....triage.core.errors import UserError
from ....text import package_wording
from ...widgets.background import Background
from ...widgets.controls import Notice, button, column, frame, label, row, scrolling
from ...widgets.table import Table
from ..new_run.option_row import captioned, group_card

_CAPTIONS = {
    "allowed_gpus": "Allowed GPUs",
    "free_seconds": "Free for, seconds",
    "small_process_mib": "Ignore up to, MiB",
    "quiet_seconds": "Stall after, seconds",
    "desktop_notifications": "Desktop notifications",
    "notify_command": "Notify command",
    "record_values": "Values at a crash",
}
_MODEL_CAPTIONS = {
    "model_endpoint": "Endpoint",
    "model_name": "Model",
    "model_key_variable": "Key's variable",
    "model_seconds": "Wait for, seconds",
}
_ABOUT_ASKING = (
    "Trainmedic can ask a language model about a failure: your own vLLM or Ollama, or a service. "
    "It sends nothing until you ask, and shows you the text before the first send."
)
_ABOUT_OVERLAYS = (
    "An overlay holds the packages that a fix installed for a run and its children. If you remove "
    "one, a resume or a clone offers to install it again."
)


class SettingsPage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._reader, self._remover = Background(self), Background(self)
        self._listed: list[ListedOverlay] = []
        self.notice = Notice()
        self.editors = {
            name: self._editor_of(name, default) for name, default in asdict(Preferences()).items()
        }
        preferences = group_card("Preferences", *self._rows(_CAPTIONS))
        asking = group_card(
            "Ask a model", label(_ABOUT_ASKING, "muted"), *self._rows(_MODEL_CAPTIONS)
        )
        self.table = Table("Overlays", package_wording.OVERLAY_HEADINGS)
        actions = row(
            button("Remove", self._remove_chosen),
            button("Remove all that no live run uses", partial(self._act, remove_unused_overlays)),
            None,
        )
        self._about, self._list = label(variant="muted"), frame(column(self.table, actions))
        self._list.hide()
        overlays = group_card("Overlays", self._about, self._list)
        title = label("Settings", "title")
        groups = scrolling(frame(column(preferences, asking, overlays, None, spacing=10)))
        self.setLayout(column(title, self.notice, groups, margin=16, spacing=10))

    def _rows(self, captions: Mapping[str, str]) -> list[QLayout]:
        return [
            captioned(caption, ABOUT[name], self.editors[name])[1]
            for name, caption in captions.items()
        ]

    def _editor_of(self, name: str, default: object) -> QCheckBox | QLineEdit:
        if isinstance(default, bool):
            box = QCheckBox(ABOUT[name])
            box.clicked.connect(lambda: self._set(name, str(box.isChecked())))
            return box
        line = QLineEdit(placeholderText=ABOUT[name])
        line.editingFinished.connect(lambda: self._set(name, line.text()))
        return line

    def showEvent(self, event: QShowEvent, /) -> None:
        for name, value in asdict(preferences_or_defaults()).items():
            editor = self.editors[name]
            if isinstance(editor, QCheckBox):
                editor.setChecked(value)
            else:
                editor.setText(value if isinstance(value, str) else f"{value:g}")
        self._read_overlays()

    def _set(self, name: str, text: str) -> None:
        try:
            changed = preferences_or_defaults().with_text(name, text)
            changed.save()
        except UserError as error:
            self.notice.complain(error)
            return
        self.notice.hide()
        if name == "model_endpoint":  # shows how the address was understood
            self.editors[name].setText(changed.model_endpoint)

    def _read_overlays(self) -> None:
        self._reader.run(list_overlays, self._show_overlays, self.notice.complain)

    def _show_overlays(self, listed: list[ListedOverlay]) -> None:
        self._listed = listed
        self.table.show_rows(list(map(package_wording.overlay_row, listed)))
        self.table.choose(0)
        self._list.setVisible(bool(listed))
        self._about.setText(_ABOUT_OVERLAYS if listed else package_wording.NO_OVERLAYS)

    def _remove_chosen(self) -> None:
        chosen = self._listed[self.table.currentIndex().row()]
        self._act(partial(remove_overlay, chosen.folder.name))

    def _act(self, removal: Callable[[], object]) -> None:
        self.notice.hide()
        self._remover.run(removal, lambda _: self._read_overlays(), self.notice.complain)
