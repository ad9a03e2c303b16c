"""One framework's form: a view of a Launch."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QWidget

from ...launcher.adapter import Framework
from ...launcher.runs.launch import Launch
from ...launcher.settings import Settings, parse_variables, with_interpreter
from ...launcher.shell_words import expand_home
from .option_editors import CommandEditor, FieldsEditor, caption_for, group_card
from .pickers import GpuPicker, choice_box, text_box, with_browse
from .widgets import column


class SettingsForm(QWidget):
    changed = Signal()

    def __init__(self, framework: Framework) -> None:
        super().__init__()
        self.framework = framework
        self.name = QLineEdit(placeholderText="automatic")
        self._interpreters, self.interpreter = choice_box([])
        self.interpreter.setPlaceholderText("as the command says")
        self.folder = QLineEdit()
        self.gpus = GpuPicker()
        self.env = text_box("NAME=value, one a line", 2)
        self.options = FieldsEditor(framework) if framework.fields else CommandEditor()
        about_python = "The run gets this Python's environment, as if it were activated."
        where = group_card(
            "Run",
            (caption_for(self.name, "Name", "What the list of runs calls it."), self.name),
            (
                caption_for(self._interpreters, "Interpreter", about_python),
                with_browse(self._interpreters, self.interpreter, "file"),
            ),
            (
                caption_for(self.folder, "Folder", "The working folder."),
                with_browse(self.folder, self.folder, "folder"),
            ),
            (caption_for(self.gpus, "GPUs", "Numbered as nvidia-smi numbers them."), self.gpus),
            (caption_for(self.env, "Environment", "Secrets are never stored."), self.env),
        )
        parts = (where, self.options) if framework.fields else (self.options, where)
        layout = column(*parts, None, spacing=10)
        layout.setContentsMargins(0, 10, 4, 0)
        self.setLayout(layout)
        for line in (self.name, self.interpreter, self.folder):
            line.textChanged.connect(self.changed)
        for signal in (self.env.textChanged, self.gpus.changed, self.options.changed):
            signal.connect(self.changed)
        self.load(Launch(framework.new_settings()))

    def offer_interpreters(self, paths: list[str]) -> None:
        typed = self.interpreter.text()
        with QSignalBlocker(self):
            self._interpreters.addItems(paths)
            self.interpreter.setText(typed)

    def load(self, launch: Launch) -> None:
        self._loaded, settings = launch, launch.settings
        env = {**settings.env, **({"CUDA_VISIBLE_DEVICES": ""} if settings.gpus == () else {})}
        with QSignalBlocker(self):
            self.name.setText(launch.name or "")
            self.interpreter.setText(settings.python or "")
            self.folder.setText(settings.folder)
            self.gpus.choose(settings.gpus or ())
            self.env.setPlainText("\n".join(f"{name}={value}" for name, value in env.items()))
            self.options.load(settings.command)
        self.changed.emit()

    def launch(self) -> Launch:
        """Raises UserError while a quote is open or a variable is half typed."""
        rows = [row.strip().removeprefix("export ") for row in self.env.toPlainText().splitlines()]
        settings = Settings(
            command=self.options.command(),
            folder=expand_home(self.folder.text().strip()),
            interpreter=self._loaded.settings.python,
            env=parse_variables([row for row in rows if row and not row.startswith("#")]),
            gpus=self.gpus.chosen(),
        )
        if interpreter := expand_home(self.interpreter.text().strip()):
            settings = with_interpreter(settings, interpreter)
        else:
            settings = replace(settings, interpreter=None)
        return replace(self._loaded, settings=settings, name=self.name.text().strip() or None)

    def snapshot(self) -> Callable[[], None]:
        """Calling the result puts back every text as it is now, valid or not."""
        loaded, gpus = self._loaded, self.gpus.chosen()
        lines = [(line, line.text()) for line in self.findChildren(QLineEdit)]
        boxes = [(box, box.toPlainText()) for box in self.findChildren(QPlainTextEdit)]

        def restore() -> None:
            self.load(loaded)
            self.gpus.choose(gpus or ())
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
            self.load(Launch(replace(settings, command=command)))
