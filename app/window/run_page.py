"""One run: its status, why it failed, its log and its plots."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QMessageBox, QPushButton, QSplitter, QWidget

from ...launcher.checking import checks
from ...launcher.reports import FixOutcome, fix_outcome
from ...launcher.runs.launch import Launch, cloned, fix_launch
from ...launcher.runs.record import Run
from ...launcher.runs.stop import stop
from ...triage.errors import UserError
from ...triage.findings import Evidence, Finding, Fix
from ...triage.source import Excerpt, read_file
from .. import wording
from ..markdown_report import run_report
from .background import Background
from .finding_card import cards
from .log_view import LogView
from .plots import RunPlots
from .prose import masked
from .report_button import ReportButton
from .run_feed import News, RunFeed
from .run_list import STATUS_TONES
from .signature_dialog import offer_signatures
from .starter import Starter
from .widgets import (
    Badge,
    Notice,
    Tone,
    button,
    column,
    copy_button,
    frame,
    label,
    replace_content,
    row,
    scrolling,
    tooltip,
)

_OUTCOME_TONES: dict[FixOutcome, Tone] = {
    "pending": "accent",
    "worked": "good",
    "same-failure": "bad",
    "other-failure": "warning",
    "undecided": "neutral",
}
_CARDS_SHARE = 0.6


class RunPage(QWidget):
    edit_requested = Signal(object)  # a Launch
    run_requested = Signal(str)
    file_requested = Signal(object)  # the Path of another log
    status_changed = Signal(object)  # a Run

    def __init__(self, starter: Starter) -> None:
        super().__init__()
        self.run: Run | None = None
        self._starter = starter
        self._feed: RunFeed | None = None
        self._step: int | None = None
        self._stopping: set[str] = set()
        self._background = Background(self)

        self._name = label(role="title", wrap=False)
        self._name.setMinimumWidth(1)
        self.status = Badge()
        self._progress = label(role="muted", wrap=False)
        self._copy = copy_button("Copy command", self._command_text)
        self._report = ReportButton()
        self._stop = button("Stop", self._confirm_stop)
        self.outcome, self.child_notice, self.problem = Notice(), Notice(), Notice()
        self._cards = scrolling()
        self.log = LogView()
        self.log.setPlaceholderText("The run has printed nothing yet.")
        offer_signatures(self.log, self._read_log, lambda: self.show_run(self.run))
        self.plots = RunPlots()
        self._follow = button("Follow the end", self.log.follow, "link")
        self.log.following_changed.connect(self._follow.setHidden)
        self._path = label(role="muted", wrap=False)
        self._path.setMinimumWidth(1)
        self._path.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._path.setMinimumHeight(self._follow.sizeHint().height())
        self._lay_out()

    def _lay_out(self) -> None:
        below = QSplitter(childrenCollapsible=False, handleWidth=10)
        below.addWidget(frame(column(self.log, row(self._path, None, self._follow), spacing=3)))
        below.addWidget(self.plots)
        below.setSizes([2000, 1000])
        self._splitter = QSplitter(
            Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=10
        )
        self._splitter.addWidget(self._cards)
        self._splitter.addWidget(below)
        self._splitter.setStretchFactor(1, 1)
        clone = button("Clone", self._clone)
        actions = row(self._report, self._copy, clone, self._stop)
        header = row(self._name, self.status, self._progress, None, actions)
        layout = column(
            header, self.problem, self.outcome, self.child_notice, margin=16, spacing=10
        )
        layout.addWidget(self._splitter, 1)
        self.setLayout(layout)

    def show_run(self, run: Run | None) -> None:
        if self._feed:
            self._feed.close()
        self.run, self._feed, self._step = run, None, None
        if not run:
            return
        for widget in (self.outcome, self.child_notice, self.problem, self._cards, self._report):
            widget.hide()
        self.plots.reset()
        self._feed = RunFeed(run, self._background, self._take, self.problem.complain)
        self.log.show_pages(self._feed.log)
        self._name.setText(run.name)
        self._path.setText(str(run.log))
        environment = "\n".join(f"{name}={value}" for name, value in run.added_env.items())
        details = f"In {run.settings.folder}, with\n{environment}\n\n{self._command_text()}"
        self._copy.setToolTip(tooltip(details))
        self._show_status(run)

    def show_children(self, runs: Sequence[Run]) -> None:
        child = next((run for run in runs if self.run and run.parent == self.run.id), None)
        if child:
            text = f"Relaunched with a fix as {child.name}: {child.status}."
            opener = ("Open it", partial(self.run_requested.emit, child.id))
            self.child_notice.say(text, STATUS_TONES[child.status], opener)

    def _take(self, news: News) -> None:
        before, self.run = self.run, news.run
        if before and before.status != news.run.status:
            self.status_changed.emit(news.run)
        if news.log_restarted and self._feed:
            self.log.show_pages(self._feed.log)
        elif news.log_grew:
            self.log.grew()
        if news.header:
            self.plots.add_samples(news.header, news.samples, news.run.created)
        if news.steps:
            self._step = news.steps[-1].number
            self.plots.add_steps(news.steps)
        self._show_status(news.run)
        if news.findings is not None:
            self._show_findings(news.run, news.findings)

    def _show_status(self, run: Run) -> None:
        is_stopping = run.status == "running" and run.id in self._stopping
        self.status.say("STOPPING" if is_stopping else run.status.upper(), STATUS_TONES[run.status])
        self._progress.setText(wording.progress(run, self._step))
        self._stop.setVisible(run.status == "running")
        self._stop.setEnabled(not is_stopping)

    def _show_findings(self, run: Run, findings: tuple[Finding, ...]) -> None:
        if run.fix and (outcome := fix_outcome(run, findings)):
            changes = wording.changes(run.fix.before, run.fix.after)
            listed = "; ".join(f"{name}: {old} → {new}" for name, old, new in changes)
            text = masked(f"{wording.FIX_OUTCOMES[outcome]}. {run.fix.title} ({listed}).")
            opener = ("Open the failed run", partial(self.run_requested.emit, run.parent))
            self.outcome.say(text, _OUTCOME_TONES[outcome], opener)
        content = cards(findings, partial(self._fix_buttons, run), self._jump, wide=True)
        replace_content(self._cards, content)
        self._cards.setVisible(bool(findings))
        if findings:
            self._report.offer(partial(run_report, run, findings))
            room = self._splitter.height()
            content.ensurePolished()
            wanted = min(content.heightForWidth(self._splitter.width()), int(room * _CARDS_SHARE))
            self._splitter.setSizes([wanted, room - wanted - self._splitter.handleWidth()])

    def _fix_buttons(self, run: Run, finding: Finding, fix: Fix) -> list[QPushButton]:
        if fix.safety == "manual":
            return []
        title = f"{'Trust' if fix.safety == 'needs-trust' else 'Apply'} and relaunch"
        launch = partial(fix_launch, run, finding, fix)
        return [
            button(title, partial(self._relaunch, run, finding, fix), "primary"),
            button("Edit first", lambda: self._background.run(launch, self.edit_requested.emit)),
            copy_button("Copy command", partial(wording.fixed_command_text, run.settings, fix)),
        ]

    def _relaunch(self, run: Run, finding: Finding, fix: Fix) -> None:
        def prepare() -> Launch:
            launch = fix_launch(run, finding, fix)
            errors = [item for item in checks.check(launch.settings) if item.severity == "error"]
            if errors:
                raise UserError(
                    f"Not relaunched. {errors[0].title}. {errors[0].explanation} "
                    "Choose Edit first to mend that, or to launch anyway."
                )
            return launch

        self._starter.start(prepare, self.problem.complain)

    def _jump(self, evidence: Evidence) -> None:
        if evidence.file:
            self.file_requested.emit(Path(evidence.file))
        else:
            self.log.go_to(evidence.line)
            self.log.setFocus()

    def _read_log(self) -> list[Excerpt]:
        return [read_file(self.run.log, expect_text=False)] if self.run else []

    def _command_text(self) -> str:
        return wording.command_text(self.run.settings) if self.run else ""

    def _clone(self) -> None:
        if self.run:
            self.edit_requested.emit(Launch(cloned(self.run.settings)))

    def _confirm_stop(self) -> None:
        if not (run := self.run):
            return
        box = QMessageBox(QMessageBox.Icon.NoIcon, "Trainmedic", "", parent=self)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setText(f"Stop {run.name}?\n\nWhat it has learned since its last checkpoint is lost.")
        box.setDefaultButton(box.addButton("Keep running", QMessageBox.ButtonRole.RejectRole))
        confirm = box.addButton("Stop the run", QMessageBox.ButtonRole.DestructiveRole)
        confirm.clicked.connect(lambda: self._stop_run(run))
        box.open()

    def _stop_run(self, run: Run) -> None:
        def finished(_: object) -> None:
            self._stopping.discard(run.id)
            job.deleteLater()

        def failed(error: UserError) -> None:
            finished(error)
            self.problem.complain(error)

        self._stopping.add(run.id)
        job = Background(self)  # its own, so that several runs can be stopping at once
        job.run(partial(stop, run), finished, failed)
