"""The forms on the left; the exact command and its checks, both live, on the right."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QLineEdit, QStackedWidget, QTabBar, QWidget

from ....launcher.adapter import Framework, working_folder
from ....launcher.checking.checks import Examination, examine
from ....launcher.checking.software import CANNOT_START
from ....launcher.fixes import applied
from ....launcher.frameworks import framework_of, frameworks
from ....launcher.gpus import Snapshot, snapshot
from ....launcher.interpreters import Interpreter, find_interpreters
from ....launcher.options.discovered import with_file_defaults
from ....launcher.presets import keep_draft, kept_draft
from ....launcher.runs.launch import Launch
from ....launcher.runs.sweeps import members_of
from ....launcher.settings import Settings
from ....triage.errors import UserError
from ....triage.findings import Finding, Fix, has_error
from ..background import Background
from ..prose import masked
from ..starter import Starter
from ..widgets import Notice, button, column, label, row, scrolling
from .checks_panel import ChecksPanel
from .help_strip import HelpStrip
from .import_panel import Change, ImportPanel
from .preset_menu import PresetButton
from .settings_form import SettingsForm
from .try_it import TryIt

_TYPING_PAUSE_MS = 150
_SLOW_CHECK_MS = 600
_DRAFT_MS = 1000  # a window that is killed has no time to keep its form


class NewRunPage(QWidget):
    def __init__(self, starter: Starter) -> None:
        super().__init__()
        self._starter = starter
        self.examined: Examination | None = None
        self._if_clean: Callable[[], object] | None = None  # a click that came before the checks
        self._import_notes: list[Finding] = []
        self._checker = Background(self)
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._pause.timeout.connect(self._check)
        self._interpreters: list[Interpreter] | None = None
        self._gpus: Snapshot | None = None

        self._forms: dict[str, SettingsForm] = {}  # each is built when it is first shown
        self._as_launched: dict[str, Settings] = {}  # or as new
        self._stack = QStackedWidget()
        self.tabs = QTabBar(expanding=False, drawBase=False)
        self.tabs.setAccessibleName("Framework")
        for framework in frameworks().values():
            self.tabs.addTab(framework.title)
        self.search = QLineEdit(clearButtonEnabled=True)
        self.search.setAccessibleName("Search the options")
        self.search.textChanged.connect(self._search)
        self.presets = PresetButton(
            lambda: self.form.framework, lambda: self.form.launch().settings
        )
        self.importer, self.panel, self.help = ImportPanel(), ChecksPanel(), HelpStrip()
        self.command = self.panel.command
        self.loaded, self.problem = Notice(), Notice()
        self._try_it = TryIt(starter)
        self._start = label(role="strong")
        self.launch_button = button("Launch", self._launch, "primary", keys="Ctrl+Return")
        self.queue_button = button(
            "Add to the queue", partial(self._launch, is_queued=True), keys="Ctrl+Shift+Return"
        )
        self._connect()
        self._lay_out()
        self._switched()
        if draft := kept_draft():
            self.loaded.say(
                "The form was left unfinished last time.",
                "neutral",
                ("Take it up again", partial(self.load, Launch(draft))),
            )
        Background(self).run(
            lambda: (find_interpreters(working_folder()), snapshot()), self._offer_machine
        )

    def _connect(self) -> None:
        self.tabs.currentChanged.connect(self._switched)
        self.presets.opened.connect(self.load)
        self.presets.said.connect(self.loaded.say)
        self.importer.opened.connect(self.load)
        self.importer.change_requested.connect(self._change)
        self.importer.failed.connect(self.loaded.complain)
        self.panel.fix_chosen.connect(self._apply)
        self.panel.fix_all_requested.connect(self._fix_all)
        slow = QTimer(self, singleShot=True, interval=_SLOW_CHECK_MS)
        slow.timeout.connect(lambda: self._checker.is_busy and self.panel.say_busy())
        self._pause.timeout.connect(slow.start)
        draft = QTimer(self, singleShot=True, interval=_DRAFT_MS)
        draft.timeout.connect(self.keep_draft)
        self._pause.timeout.connect(draft.start)
        QShortcut(QKeySequence.StandardKey.Find, self, self.search.setFocus)

    def _lay_out(self) -> None:
        importing = (
            button("Import a script…", self.importer.choose_file, keys="Ctrl+I"),
            button("Paste…", self.importer.ask_for_text),
        )
        top = row(self.tabs, *importing)
        top.setStretch(0, 1)
        left = column(row(self.search, self.presets))
        left.addWidget(self._stack, 1)
        left.addWidget(self.help)
        launching = row(self._start, self.queue_button, self.launch_button)
        launching.setStretch(0, 1)
        right = column(self.panel, self.problem, launching)
        right.setStretch(0, 1)
        halves = row(spacing=16)
        halves.addLayout(left, 1)
        halves.addLayout(right, 1)
        layout = column(top, self._try_it, self.loaded, self.importer, margin=16, spacing=10)
        layout.addLayout(halves, 1)
        self.setLayout(layout)

    @property
    def form(self) -> SettingsForm:
        return self._form_for(list(frameworks().values())[self.tabs.currentIndex()])

    def _form_for(self, framework: Framework) -> SettingsForm:
        if framework.id not in self._forms:
            form = self._forms[framework.id] = SettingsForm(framework)
            self._stack.addWidget(scrolling(form))
            self._furnish(form)
            form.changed.connect(self._edited)
            self._as_launched[framework.id] = form.launch().settings
            if form.fields:
                form.fields.fix_chosen.connect(self._apply)
        return self._forms[framework.id]

    def _offer_machine(self, found: tuple[list[Interpreter], Snapshot]) -> None:
        self._interpreters, self._gpus = found
        for form in self._forms.values():
            self._furnish(form)

    def _furnish(self, form: SettingsForm) -> None:
        if self._interpreters is not None and self._gpus:
            form.offer_interpreters(self._interpreters)
            form.gpus.offer([state.card for state in self._gpus.cards], self._gpus.why_none)

    def _switched(self) -> None:
        form = self.form
        self._stack.setCurrentIndex(list(self._forms).index(form.framework.id))
        self._try_it.setVisible(form.framework.id == "demo")
        self.search.setEnabled(form.fields is not None)
        self.search.setPlaceholderText("Search the options")
        for widget in (self.help, self.loaded):
            widget.hide()
        self.panel.show_note("")
        self.launch_button.setText("Launch")
        self._search()
        self._edited()

    def _search(self) -> None:
        if fields := self.form.fields:
            self.form.where.setHidden(bool(self.search.text().strip()))
            fields.search(self.search.text())
            fields.show_findings(self.examined.findings if self.examined else ())

    def open_file(self, path: Path) -> None:
        self.importer.open_file(path)

    def load(self, launch: Launch) -> None:
        framework = framework_of(launch.settings.command)
        self.tabs.setCurrentIndex(list(frameworks().values()).index(framework))
        self.search.clear()
        undo = self.form.snapshot()
        self.form.load(launch)

        def restore() -> None:
            undo()
            self.loaded.hide()

        text = "The form holds the opened settings. Nothing starts until you launch."
        self.loaded.say(text, "accent", ("Restore what it held before", restore))

    def _change(self, change: Change) -> None:
        try:
            launch = self.form.launch()
        except UserError as error:
            self.problem.complain(error)
        else:
            self.form.change(replace(launch, settings=change(launch.settings)))

    def _apply(self, fix: Fix) -> None:
        self._change(partial(applied, fix=fix))

    def _fix_all(self) -> None:
        from .fix_all_dialog import FixAllDialog  # slow to load

        def lock(names: Collection[str]) -> None:
            for name, option in form.fields.rows.items() if form.fields else ():
                option.lock(option.is_locked or name in names)

        def take(settings: Settings) -> None:
            self._change(lambda _: settings)

        if examined := self.examined:
            form = self.form
            dialog = FixAllDialog(self, examined.config.settings, examined.judge, form.locked)
            dialog.fixed.connect(take)
            dialog.lock_requested.connect(lock)
            dialog.open()

    def _edited(self) -> None:
        self._checker.cancel()
        self.examined = self._if_clean = None
        self.problem.hide()
        try:
            settings = self.form.launch().settings
        except UserError as error:
            self._pause.stop()
            self.command.clear()
            self.panel.show_note("")
            self.problem.complain(error)
            self.launch_button.setEnabled(False)
            self.queue_button.setEnabled(False)
            return
        self._import_notes = self.importer.follow(settings)
        self.panel.show_command(settings)
        self.launch_button.setEnabled(True)
        self.queue_button.setEnabled(True)
        self.queue_button.setVisible(not self.form.grid and not settings.ray_address)
        self._pause.start()

    def _check(self) -> None:
        self._checker.run(partial(examine, self.form.launch().settings), self._show_checks)

    def _show_checks(self, examined: Examination) -> None:
        self.examined, findings, form = examined, examined.findings, self.form
        settings, schema = examined.config.settings, with_file_defaults(examined.config)
        start = next((item for item in findings if item.id == "start"), None)
        self._start.setText(masked(start.title) if start and settings.command else "")
        if settings.command:
            listed = [item for item in findings if item is not start or item.fixes]
            self.panel.show_findings([*listed, *self._import_notes], examined.memory)
        else:
            self.panel.show_note("Type a command on the left.")
        if form.fields and framework_of(settings.command) is form.framework:
            form.fields.offer(schema)
            whose = f"{form.framework.title} {schema.version}" if schema.version else "this form"
            self.search.setPlaceholderText(f"Search the {len(schema.fields):,} options of {whose}")
        if form.fields:
            form.fields.show_findings(findings)
        is_risky = has_error(findings) and all(item.id != CANNOT_START for item in findings)
        was_warned = self.launch_button.text().endswith("anyway")
        members = math.prod(map(len, form.grid.values()))
        verb = (
            f"Queue {members} runs" if form.grid else "Submit" if settings.ray_address else "Launch"
        )
        self.launch_button.setText(f"{verb} anyway" if is_risky else verb)
        self.queue_button.setText("Queue anyway" if is_risky else "Add to the queue")
        waiting, self._if_clean = self._if_clean, None
        if (
            waiting
            and (was_warned or not is_risky)
            and all(item.id != "kills-others" for item in findings)
        ):
            waiting()

    def _launch(self, *, is_queued: bool = False) -> None:
        form, launch, grid = self.form, self.form.launch(), self.form.grid
        if not self.examined:  # clicked right after typing
            self._if_clean = partial(self._launch, is_queued=is_queued)
            return

        def done() -> None:
            self.loaded.hide()
            keep_draft(None)
            form.ready_for_another(launch)
            self._as_launched[form.framework.id] = form.launch().settings

        care = replace(
            launch.care, is_queued=is_queued, is_forced=has_error(self.examined.findings)
        )
        chosen = replace(launch, care=care)
        self._starter.start(
            lambda: members_of(chosen, grid) if grid else [chosen], self.problem.complain, done
        )

    def keep_draft(self) -> None:
        with suppress(UserError):
            settings = self.form.launch().settings
            if settings != self._as_launched[self.form.framework.id]:
                keep_draft(settings)
