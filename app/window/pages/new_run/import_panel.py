"""Imports a script or a pasted command, and offers what there is to do about it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QFrame, QLineEdit, QWidget

from .....launcher.actions.request import Launch
from .....launcher.frameworks.base import working_folder
from .....launcher.settings import Settings
from .....triage.core.findings import Finding
from ...widgets.background import Background
from ...widgets.controls import button, column, frame, label, row
from ...widgets.pickers import text_box

if TYPE_CHECKING:
    from .....launcher.scripts.importer import Imported

Change = Callable[[Settings], Settings]

_MOST_VARIABLES = 3


class ImportPanel(QFrame):
    opened = Signal(object)  # a Launch
    change_requested = Signal(object)  # a Change to the form's settings
    failed = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("variant", "card")
        self._background = Background(self)
        self._imported: Imported | None = None
        self._text, self._path = "", None
        self._about = label()
        self._trust = button(
            "Trust its environment",
            lambda: self.change_requested.emit(partial(replace, trusted="all")),
        )
        self._source = button("Use its source lines as set-up", self._use_sourced)
        self._as_it_is = button("Run it as it is…", self._run_as_it_is)
        self._variables: dict[str, QLineEdit] = {}
        self._inputs = column()
        buttons = row(self._trust, self._source, self._as_it_is, None)
        self.setLayout(column(self._about, self._inputs, buttons, margin=10))
        self.hide()

    def choose_file(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Import a launch script", working_folder())[0]:
            self.open_file(Path(path))

    def ask_for_text(self) -> None:
        dialog = QDialog(self.window())
        dialog.setWindowTitle("Paste a command - Trainmedic")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box = text_box("python3 -m verl.trainer.main_ppo …", 16)
        box.setAccessibleName("A command or a complete script")
        box.setPlainText(QApplication.clipboard().text()[:100_000])
        box.selectAll()
        accept = button("Import", dialog.accept, "primary")
        accept.setDefault(True)
        hint = label("Paste a command or a complete script. None of it is run.")
        dialog.setLayout(
            column(hint, box, row(None, button("Cancel", dialog.reject), accept), margin=16)
        )
        dialog.accepted.connect(lambda: self._import(box.toPlainText(), None, {}))
        dialog.resize(720, 0)
        dialog.open()

    def open_file(self, path: Path) -> None:
        self._import("", path, {})

    def _import(self, text: str, path: Path | None, given: dict[str, str]) -> None:
        def work() -> "Imported":
            from .....launcher.scripts.importer import import_file, import_text, usual_folder

            return (
                import_file(path, usual_folder(path), given)
                if path
                else import_text(text, working_folder(), given=given)
            )

        def show(imported: "Imported") -> None:
            self._imported, self._text, self._path = imported, text, path
            if not given:
                self._offer_variables(imported)
            self.opened.emit(Launch(imported.settings))

        self._background.run(work, show, self.failed.emit)

    def _offer_variables(self, imported: "Imported") -> None:
        while (item := self._inputs.takeAt(0)) and (old := item.widget()):
            old.deleteLater()
        self._variables = {}
        widgets: list[QWidget] = []
        for name, source in list(imported.computed.items())[:_MOST_VARIABLES]:
            line = self._variables[name] = QLineEdit(placeholderText=source[:200])
            line.setAccessibleName(name)
            line.returnPressed.connect(self._import_again)
            widgets += [label(name, "strong", wrap=False), line]
        if widgets:
            self._inputs.addWidget(
                frame(row(*widgets, button("Import again with these", self._import_again)))
            )

    def _import_again(self) -> None:
        self._import(
            self._text,
            self._path,
            {name: line.text() for name, line in self._variables.items() if line.text()},
        )

    def follow(self, settings: Settings) -> list[Finding]:
        """Shows what applies to the form's settings, and returns the import's own findings."""
        imported = self._imported
        is_ours = (
            imported
            and imported.settings.script == settings.script
            and (settings.script or settings.trusted != "all")
        )
        imported = imported if is_ours else None
        origin = (
            f"Imported from {settings.script}. None of it was run."
            if settings.script
            else "Nothing that these settings name has been run."
        )
        caution = (
            " Until you trust its environment, checks read its folder as files, and use only an "
            "interpreter that you pick."
        )
        self._about.setText(origin + (caution if settings.trusted != "all" else ""))
        self._trust.setVisible(settings.trusted != "all")
        is_unsourced = bool(imported and imported.sourced and not settings.pre_command.strip())
        self._source.setVisible(is_unsourced)
        self._as_it_is.setVisible(bool(imported and settings.script))
        if (item := self._inputs.itemAt(0)) and (inputs := item.widget()):
            inputs.setVisible(imported is not None)
        self.setVisible(bool(settings.script) or settings.trusted != "all")
        return [
            item
            for item in (imported.findings if imported else ())
            if is_unsourced or item.id != "skipped-source"
        ]

    def _use_sourced(self) -> None:
        if self._imported:
            self.change_requested.emit(
                partial(replace, pre_command="\n".join(self._imported.sourced))
            )

    def _run_as_it_is(self) -> None:
        from .....launcher.scripts.importer import usual_folder

        if self._path:
            self.opened.emit(
                Launch(Settings(("bash", str(self._path.absolute())), usual_folder(self._path)))
            )
