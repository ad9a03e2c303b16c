"""Shows one framework's form, which is a view of a Launch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget

from .....launcher.actions.request import Launch
from .....launcher.frameworks import framework_of
from .....launcher.frameworks.base import Framework
from .....launcher.frameworks.treat_as import is_fallback, kept_with
from .....launcher.host.interpreters import Interpreter
from .....launcher.settings import Settings, parse_variables, with_interpreter
from .....launcher.settings.shell_words import expand_home
from ...widgets.controls import column, label
from ...widgets.pickers import GpuPicker, choice_box, text_box, with_browse
from .companions_card import CompanionsCard
from .form_check import Entered
from .option_editors import CommandEditor, FieldsEditor
from .option_row import captioned, group_card
from .run_policy_card import TOKEN, RunPolicyCard


class SettingsForm(QWidget):
    """A form keeps to its framework, but the one for any script shows the detected one's fields."""

    changed = Signal()
    fix_chosen = Signal(object)

    def __init__(self, framework: Framework) -> None:
        super().__init__()
        self._chosen = framework
        self.framework = framework  # whose fields it shows
        self.name = QLineEdit(placeholderText="automatic")
        self._interpreters, self.interpreter = choice_box([])
        self.show_found_interpreter(None)
        self._known: dict[str, Interpreter] = {}
        self._contents = label(variant="muted")
        self._contents.hide()
        self.folder = QLineEdit()
        self.gpus = GpuPicker()
        self.env = text_box("NAME=value, one per line", 2)
        self.pre_command = text_box("module load cuda", 1)
        self._editors: dict[str, FieldsEditor | CommandEditor] = {}
        self._editor_slot = column()
        self.options = self._editor_for(framework)
        self.companions = CompanionsCard()
        self.policy = RunPolicyCard()
        python = column(
            with_browse(self._interpreters, self.interpreter, "file"), self._contents, spacing=2
        )
        rows = (
            captioned("Name", "What the list of runs calls it.", self.name),
            captioned(
                "Interpreter",
                "The run gets this Python's environment, as if it were activated.",
                self._interpreters,
                python,
            ),
            captioned(
                "Folder",
                "The working folder.",
                self.folder,
                with_browse(self.folder, self.folder, "folder"),
            ),
            captioned("GPUs", "Numbered as nvidia-smi numbers them.", self.gpus),
            captioned("Environment", "Secrets are never stored.", self.env),
            captioned(
                "Set-up",
                "Shell code that runs before the command. No check runs it.",
                self.pre_command,
            ),
        )
        self.where = group_card("Run", *(layout for _, layout in rows))
        parts = (self.where, self._editor_slot) if self.fields else (self._editor_slot, self.where)
        layout = column(*parts, self.companions, self.policy, None, spacing=10)
        layout.setContentsMargins(0, 0, 4, 0)
        self.setLayout(layout)
        self.interpreter.textChanged.connect(self._show_contents)
        for editor in (self.name, self.interpreter, self.folder, self.env, self.pre_command):
            editor.textChanged.connect(self.changed)
        self.pre_command.textChanged.connect(self._fit_pre_command)
        for signal in (self.gpus.changed, self.companions.changed, self.policy.changed):
            signal.connect(self.changed)
        self.load(Launch(framework.new_settings()))
        self._as_launched = self._contents_now()  # or as new

    @property
    def fields(self) -> FieldsEditor | None:
        return self.options if isinstance(self.options, FieldsEditor) else None

    def _editor_for(self, framework: Framework) -> FieldsEditor | CommandEditor:
        if framework.id not in self._editors:
            editor = FieldsEditor(framework) if framework.fields else CommandEditor()
            editor.changed.connect(self.changed)
            if isinstance(editor, FieldsEditor):
                editor.fix_chosen.connect(self.fix_chosen)
            self._editor_slot.addWidget(editor)
            self._editors[framework.id] = editor
        return self._editors[framework.id]

    def _show_fields_of(self, framework: Framework) -> None:
        if framework is not self.framework:
            old, self.options, self.framework = self.options, self._editor_for(framework), framework
            old.hide()
            self.options.show()

    def reader_of(self, settings: Settings) -> Framework:
        """Returns the framework whose fields this form shows for these settings."""
        chosen, command = self._chosen, settings.command
        if not is_fallback(chosen) or not chosen.fields:
            return chosen
        if not chosen.can_read(command):  # as while the script's name is half typed
            return self.framework
        found = framework_of(settings)
        # Without the field for the script, there would be no way to choose another.
        keeps_script = chosen.head(command).keys() <= found.head(command).keys()
        return found if keeps_script else chosen

    def follow_detection(self) -> bool:
        """Shows the fields of the framework that is detected now. Returns whether it is another."""
        settings, old = self.launch().settings, self.fields
        framework = self.reader_of(settings)
        if not old or framework is self.framework:
            return False
        typed = old.typed()
        with QSignalBlocker(self):
            self._show_fields_of(framework)
            self.options.load(settings)
            if new := self.fields:
                new.take_typed(typed)
                if new.variables != old.variables:
                    self._load_env(settings)
        return True

    def offer_interpreters(self, interpreters: Sequence[Interpreter]) -> None:
        self._known, typed = {item.path: item for item in interpreters}, self.interpreter.text()
        with QSignalBlocker(self):
            for item in interpreters:
                self._interpreters.addItem(f"{item.path}   {item.summary}", item.path)
            self._interpreters.setCurrentIndex(-1)
            self.interpreter.setText(typed)
        self._interpreters.setCompleter(None)  # pyright: ignore[reportArgumentType]
        self._interpreters.currentIndexChanged.connect(self._interpreter_chosen)
        view = self._interpreters.view()
        view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        view.setMinimumWidth(min(900, view.sizeHintForColumn(0) + 30))

    def show_found_interpreter(self, path: str | None) -> None:
        """Says which interpreter the run gets while none is picked."""
        self.interpreter.setPlaceholderText(path or "as the command says")

    def _interpreter_chosen(self, index: int) -> None:
        if index >= 0:
            self.interpreter.setText(self._interpreters.itemData(index))

    def _show_contents(self) -> None:
        known = self._known.get(self.interpreter.text())
        self._contents.setText(known.summary if known else "")
        self._contents.setVisible(known is not None)

    def _fit_pre_command(self) -> None:
        rows = min(6, self.pre_command.blockCount())
        self.pre_command.setFixedHeight(self.pre_command.fontMetrics().lineSpacing() * rows + 20)

    @property
    def locked(self) -> list[str]:
        return (
            [name for name, row in self.fields.rows.items() if row.is_locked] if self.fields else []
        )

    def entered(self) -> Entered:
        """Returns `launch` with a sweep's values, and with the edits of config files."""
        launch = self.launch()
        if not self.fields:
            return Entered(launch, {})
        swept = replace(launch, grid=self.fields.grid(launch.settings))
        return Entered(swept, self.fields.file_changes())

    def change(self, launch: Launch) -> None:
        """Loads a launch as `load` does, but keeps a sweep's other values."""
        swept = (
            {name: row.line.text() for name, row in self.fields.rows.items() if row.values[1:]}
            if self.fields
            else {}
        )
        self.load(launch)
        for name, text in swept.items() if self.fields else ():
            line = self.fields.lines[name] if self.fields else None
            if line and text.startswith(line.text()):
                line.setText(text)

    def load(self, launch: Launch) -> None:
        self._loaded, settings = launch, launch.settings
        with QSignalBlocker(self):
            self._show_fields_of(self.reader_of(settings))
            self.name.setText(launch.name or "")
            self.interpreter.setText(settings.named_python or "")
            self.folder.setText(settings.folder)
            self.gpus.choose(settings.gpus or ())
            self._load_env(settings)
            self.pre_command.setPlainText(settings.pre_command)
            self.companions.load(settings.companions)
            self.options.load(settings)
            self.policy.load(launch)
        self.changed.emit()

    def _load_env(self, settings: Settings) -> None:
        env = {**settings.env, **({"CUDA_VISIBLE_DEVICES": ""} if settings.gpus == () else {})}
        in_fields = {TOKEN, *(self.fields.variables if self.fields else ())}
        env = {name: value for name, value in env.items() if name not in in_fields}
        self.env.setPlainText("\n".join(f"{name}={value}" for name, value in env.items()))
        self._loaded_env = (self.env.toPlainText(), env)

    def launch(self) -> Launch:
        """Raises UserError while a quote is open or a variable is half typed."""
        loaded, (text, env) = self._loaded.settings, self._loaded_env
        if self.env.toPlainText() != text:  # as loaded, a value may hold a line break
            rows = [
                row.strip().removeprefix("export ") for row in self.env.toPlainText().splitlines()
            ]
            env = parse_variables([row for row in rows if row and not row.startswith("#")])
        folder = expand_home(self.folder.text().strip())
        settings = replace(
            loaded,
            folder=folder,
            env=dict(sorted(env.items())),
            gpus=self.gpus.chosen(),
            pre_command=self.pre_command.toPlainText(),
            companions=self.companions.entered(),
        )
        settings = kept_with(self.options.edited(settings), self._chosen)
        interpreter = expand_home(self.interpreter.text().strip())
        named = loaded.named_python
        if not interpreter:
            settings = replace(settings, interpreter=None)
        elif interpreter != named or loaded.trusted == "all":  # or the user never picked it
            settings = with_interpreter(replace(settings, interpreter=named), interpreter)
        return self.policy.edited(
            replace(self._loaded, settings=settings, grid={}, name=self.name.text().strip() or None)
        )

    def snapshot(self) -> Callable[[], None]:
        """Calling the result puts back every text as it is now, valid or not."""
        loaded, gpus = self._loaded, self.gpus.chosen()
        restore_companions = self.companions.snapshot()
        lines = [(line, line.text()) for line in self.findChildren(QLineEdit)]
        boxes = [(box, box.toPlainText()) for box in self.findChildren(QPlainTextEdit)]

        def restore() -> None:
            self.load(loaded)
            self.gpus.choose(gpus or ())
            restore_companions()
            for line, text in lines:
                line.setText(text)
            for box, text in boxes:
                box.setPlainText(text)

        return restore

    def ready_for_another(self, launched: Launch) -> None:
        """The next launch from this form is a new run, not another try of the same fix."""
        settings = launched.settings
        command = self.framework.for_next_launch(settings.command)
        if launched.parent or command != settings.command:
            self.load(Launch(replace(settings, command=command, taken_outputs=None)))
        self._as_launched = self._contents_now()

    @property
    def is_unfinished(self) -> bool:
        return self._contents_now() != self._as_launched

    def _contents_now(self) -> tuple[Settings, Mapping[str, str]]:
        entered = self.entered()
        return entered.launch.settings, entered.file_changes
