"""The forms on the left; the exact command and its checks, both live, on the right."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QPlainTextEdit, QPushButton, QTabWidget, QWidget

from ...launcher import checks
from ...launcher.adapter import working_folder
from ...launcher.environment import additions, implied
from ...launcher.fixes import applied
from ...launcher.frameworks import framework_of, frameworks
from ...launcher.gpus import Card, find_cards
from ...launcher.interpreters import find_interpreters
from ...launcher.runs.launch import Launch
from ...launcher.settings import Settings
from ...triage.errors import UserError
from ...triage.findings import Finding, Fix, has_error
from .. import wording
from .background import Background
from .finding_card import cards
from .settings_form import SettingsForm
from .starter import Starter
from .theme import monospace
from .try_it import TryIt
from .widgets import (
    Notice,
    button,
    column,
    copy_button,
    frame,
    label,
    replace_content,
    row,
    scrolling,
)

_TYPING_PAUSE_MS = 200


class NewRunPage(QWidget):
    def __init__(self, starter: Starter) -> None:
        super().__init__()
        self._starter = starter
        self._checked: Settings | None = None
        self._launch_if_clean = False
        self._checker = Background(self)
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._pause.timeout.connect(self._check)

        self.forms = {name: SettingsForm(framework) for name, framework in frameworks().items()}
        self.tabs = QTabWidget()
        for form in self.forms.values():
            self.tabs.addTab(scrolling(form), form.framework.title)
            form.changed.connect(self._edited)
        self.tabs.currentChanged.connect(self._edited)
        self.command = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.command.setAccessibleName("The exact command")
        self.command.setFont(monospace())
        self._added = label(role="muted")
        self._checks = scrolling()
        self.loaded, self.problem = Notice(), Notice()
        self.launch_button = button("Launch", self._launch, "primary")
        QShortcut(QKeySequence("Ctrl+Return"), self, self.launch_button.click)
        self._lay_out()
        self._edited()
        Background(self).run(partial(find_interpreters, working_folder()), self._offer_interpreters)
        Background(self).run(find_cards, self._offer_gpus)

    def _lay_out(self) -> None:
        copy = copy_button("Copy", self.command.toPlainText, "link")
        right = column(row(label("Command", "heading"), None, copy))
        right.addWidget(self.command, 2)
        right.addWidget(self._added)
        right.addWidget(label("Checks", "heading"))
        right.addWidget(self._checks, 3)
        right.addWidget(self.problem)
        right.addLayout(row(None, self.launch_button))
        halves = row(spacing=16)
        halves.addWidget(self.tabs, 1)
        halves.addLayout(right, 1)
        layout = column(TryIt(self._starter), self.loaded, margin=16, spacing=10)
        layout.addLayout(halves, 1)
        self.setLayout(layout)

    @property
    def form(self) -> SettingsForm:
        return list(self.forms.values())[self.tabs.currentIndex()]

    def load(self, launch: Launch) -> None:
        form = self.forms[framework_of(launch.settings.command).id]
        undo = form.snapshot()
        form.load(launch)
        self.tabs.setCurrentIndex(list(self.forms.values()).index(form))

        def restore() -> None:
            undo()
            self.loaded.hide()

        text = "The form holds the opened settings. Nothing starts until you launch."
        self.loaded.say(text, "accent", ("Restore what it held before", restore))

    def _offer_interpreters(self, paths: list[str]) -> None:
        for form in self.forms.values():
            form.offer_interpreters(paths)

    def _offer_gpus(self, found: tuple[list[Card], str | None]) -> None:
        for form in self.forms.values():
            form.gpus.offer(*found)

    def _edited(self) -> None:
        self._checker.cancel()
        self._checked, self._launch_if_clean = None, False
        self.problem.hide()
        try:
            settings = self.form.launch().settings
        except UserError as error:
            self._pause.stop()
            self.command.clear()
            self._show_note("")
            self.problem.complain(error)
            self.launch_button.setEnabled(False)
            return
        self.command.setPlainText(wording.command_text(settings))
        added = additions(settings, "(a private folder)", "(a free port)")
        shown = (
            f"{name}={value}" for name, value in added.items() if name not in implied(settings)
        )
        self._added.setText("The run also gets " + ", ".join(shown))
        self.launch_button.setEnabled(True)
        self._pause.start()

    def _check(self) -> None:
        settings = self.form.launch().settings
        self._checker.run(partial(checks.check, settings), partial(self._show_checks, settings))

    def _show_checks(self, settings: Settings, findings: tuple[Finding, ...]) -> None:
        self._checked = settings
        cannot_start = any(finding.id == checks.CANNOT_START for finding in findings)
        if not settings.command:
            self._show_note("Type a command on the left.")
        elif findings:
            replace_content(self._checks, cards(findings, self._fix_buttons, None))
        else:
            self._show_note("✓ None of the checks found a fault.")
        is_risky = has_error(findings) and not cannot_start
        self.launch_button.setText("Launch anyway" if is_risky else "Launch")
        if self._launch_if_clean and not is_risky:
            self._launch()
        self._launch_if_clean = False

    def _show_note(self, text: str) -> None:
        replace_content(self._checks, frame(column(label(text, "muted"), None)))

    def _fix_buttons(self, finding: Finding, fix: Fix) -> list[QPushButton]:
        def apply() -> None:
            launch = self.form.launch()
            self.form.load(replace(launch, settings=applied(launch.settings, fix)))

        return [] if fix.safety == "manual" else [button("Apply to the form", apply)]

    def _launch(self) -> None:
        form, launch = self.form, self.form.launch()
        if launch.settings != self._checked:  # clicked right after typing
            self._launch_if_clean = True
            return

        def done() -> None:
            self.loaded.hide()
            form.ready_for_another(launch)

        self._starter.start(lambda: launch, self.problem.complain, done)
