"""Imports a script or a pasted command, and offers what there is to do about it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QFrame

from .....launcher.actions.request import Launch
from .....launcher.frameworks.base import working_folder
from .....launcher.settings import Settings
from .....launcher.settings.ray_submit import submit_in
from .....launcher.settings.script_inputs import ScriptInputs
from .....triage.core.errors import UserError
from .....triage.core.findings import Finding
from ...widgets.background import Background
from ...widgets.controls import button, column, label, row
from ...widgets.pickers import text_box
from .script_questions import ScriptQuestions

if TYPE_CHECKING:
    from .....launcher.scripts.imported import Imported

Change = Callable[[Settings], Settings]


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
        self._notes: list[Finding] = []
        self._settings = Settings(())
        self._about = label()
        self._trust = button(
            "Trust its environment",
            lambda: self.change_requested.emit(partial(replace, trusted="all")),
        )
        self._source = button("Use its source lines as set-up", self._use_sourced)
        self._servers = button("Start its servers as companions", self._use_servers)
        self._submit = button("Submit it as a cluster run", lambda: self._move(to_cluster=True))
        self._here = button("Run it on this machine", lambda: self._move(to_cluster=False))
        self._as_it_is = button("Run it as it is…", self._run_as_it_is)
        self.questions = ScriptQuestions()
        self.questions.answered.connect(self._import_again)
        buttons = row(self._trust, self._source, self._servers, self._as_it_is, None)
        places = row(self._submit, self._here, None)
        self.setLayout(column(self._about, self.questions, buttons, places, margin=10))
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
        dialog.accepted.connect(lambda: self._import(box.toPlainText(), None))
        dialog.resize(720, 0)
        dialog.open()

    def open_file(self, path: Path) -> None:
        self._import("", path)

    def _import(self, text: str, path: Path | None, answers: ScriptInputs | None = None) -> None:
        def work() -> "Imported":
            from .....launcher.scripts.importer import import_file, import_text, usual_folder

            inputs = answers or ScriptInputs(usual_folder(path) if path else working_folder())
            return import_file(path, inputs) if path else import_text(text, inputs)

        def show(imported: "Imported") -> None:
            self._imported, self._text, self._path = imported, text, path
            if not answers:
                self.questions.clear()
            self.questions.ask(imported)
            self.opened.emit(Launch(imported.settings, grid=imported.grid))

        self._background.run(work, show, self.failed.emit)

    def _import_again(self) -> None:
        if answers := self._answers():
            self._import(self._text, self._path, answers)

    def _answers(self) -> ScriptInputs | None:
        """Returns the inputs as they are typed now, or says what is wrong with them."""
        try:
            return self._imported and self.questions.inputs(self._imported.inputs)
        except UserError as error:
            self.failed.emit(error)
            return None

    def follow(self, settings: Settings) -> None:
        """Shows what applies to the form's settings."""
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
        is_imported = bool(settings.script) or settings.trusted != "all"
        is_submit = submit_in(settings.command) is not None
        about = origin + (caution if settings.trusted != "all" else "") if is_imported else ""
        if is_submit or settings.ray_address:
            about += f" The job goes to {settings.ray_address or 'a Ray cluster'}."
        self._about.setText(about.strip())
        self._settings = settings
        self._submit.setVisible(is_submit)
        self._here.setVisible(is_submit or bool(settings.ray_address))
        self._trust.setVisible(settings.trusted != "all")
        is_unsourced = bool(imported and imported.sourced and not settings.pre_command.strip())
        self._source.setVisible(is_unsourced)
        self._servers.setVisible(bool(imported and imported.companions and not settings.companions))
        self._as_it_is.setVisible(bool(imported and settings.script))
        self.questions.setVisible(imported is not None)
        self.setVisible(is_imported or is_submit or bool(settings.ray_address))
        self._notes = []
        if imported:
            from .....launcher.scripts.import_notes import still_apply  # slow to load

            self._notes = still_apply(imported, settings)

    def with_notes(self, findings: list[Finding]) -> list[Finding]:
        """Returns the checks' findings together with those of the import."""
        if not self._notes:
            return findings
        from .....launcher.scripts.import_notes import without_repeats  # slow to load

        return without_repeats(findings, self._notes)

    def _use_sourced(self) -> None:
        if self._imported:
            self.change_requested.emit(
                partial(replace, pre_command="\n".join(self._imported.sourced))
            )

    def _use_servers(self) -> None:
        if self._imported:
            self.change_requested.emit(partial(replace, companions=self._imported.companions))

    def _move(self, *, to_cluster: bool) -> None:
        from .....launcher.options.runtime_env import as_cluster_run, as_local_run  # slow to load

        def change(moved: Settings) -> None:
            def replacement(_old: Settings) -> Settings:
                return moved

            self.change_requested.emit(replacement)

        move = partial(as_cluster_run if to_cluster else as_local_run, self._settings)
        self._background.run(move, change, self.failed.emit)

    def _run_as_it_is(self) -> None:
        if self._path and (answers := self._answers()):
            command = ("bash", str(self._path.absolute()), *answers.arguments)
            self.opened.emit(Launch(Settings(command, answers.folder, env=answers.variables)))
