"""One run: its status, its findings, its log and its plots."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QMenu, QPushButton, QSplitter, QTabWidget, QWidget

from ....launcher.checking.checks import examine
from ....launcher.runs.conditions import LEFTOVERS
from ....launcher.runs.launch import Launch, cloned, fix_launch, resume_launch
from ....launcher.runs.record import FixOutcome, Run, fix_outcome
from ....triage.errors import UserError
from ....triage.findings import Evidence, Finding, Fix
from ....triage.source import Excerpt, read_file
from ... import wording
from ...markdown_report import run_report
from ..background import Background
from ..finding_card import cards
from ..prose import masked
from ..report_button import ReportButton
from ..signature_dialog import offer_signatures
from ..starter import Starter
from ..widgets import (
    Badge,
    Notice,
    Tone,
    button,
    column,
    copy_button,
    label,
    replace_content,
    row,
    scrolling,
)
from .gpu_tables import GpuTables
from .log_feed import LogFeed
from .log_pane import LogPane
from .run_actions import RunActions
from .run_feed import News, RunFeed
from .run_list import STATUS_TONES
from .timeline import Timeline

_OUTCOME_TONES: dict[FixOutcome, Tone] = {
    "pending": "accent",
    "worked": "good",
    "same-failure": "bad",
    "other-failure": "warning",
    "undecided": "neutral",
}
_CARDS_SHARE = 0.5


class RunPage(QWidget):
    edit_requested = Signal(object)  # a Launch
    run_requested = Signal(str)
    file_requested = Signal(object)  # the Path of another log
    run_changed = Signal(object)

    def __init__(self, starter: Starter) -> None:
        super().__init__()
        self.run: Run | None = None
        self.news: News | None = None
        self._starter = starter
        self._feeds: tuple[LogFeed, RunFeed] | None = None
        self._background, self.acts = Background(self), RunActions(self)
        self._name, self._progress, self._about = (
            label(role="title", wrap=False),
            label(role="muted", wrap=False),
            label(role="muted"),
        )
        for text in (self._name, self._progress):
            text.setMinimumWidth(1)
        self.status, self._report = Badge(), ReportButton()
        self._stop = button("Stop", self._on_run(self.acts.confirm_stop))
        self._resume = button(
            "Resume", self._on_run(lambda run: self._start(partial(resume_launch, run)))
        )
        self._stacks = button("Stacks", self._on_run(self.acts.show_stacks))
        self.outcome, self.child_notice, self.problem = Notice(), Notice(), Notice()
        self._cards = scrolling()
        self.pane, self.plots, self.gpus = LogPane(), Timeline(), GpuTables()
        self.log = self.pane.view
        self.log.setPlaceholderText("Nothing to show yet.")
        offer_signatures(self.log, self._read_log, lambda: self.show_run(self.run))
        self.log.line_chosen.connect(self.plots.show_offset)
        self.plots.offset_chosen.connect(self.pane.go_to_offset)
        self.plots.failed.connect(self.problem.complain)
        self.acts.said.connect(self.problem.say)
        self.acts.changed.connect(self._acted)
        self._lay_out()

    def _on_run(self, action: Callable[[Run], object]) -> Callable[[], object]:
        return lambda: self.run and action(self.run)

    def _clone(self, run: Run) -> None:
        self._background.run(lambda: Launch(cloned(run.settings)), self.edit_requested.emit)

    def _lay_out(self) -> None:
        self._tabs = QTabWidget()
        self._tabs.addTab(self.plots, "Timeline")
        self._tabs.addTab(scrolling(self.gpus), "GPUs now")
        below = QSplitter(childrenCollapsible=False, handleWidth=10)
        below.addWidget(self.pane)
        below.addWidget(self._tabs)
        below.setSizes([3000, 2200])
        self._splitter = QSplitter(
            Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=10
        )
        self._splitter.addWidget(self._cards)
        self._splitter.addWidget(below)
        self._splitter.setStretchFactor(1, 1)
        self.more, menu = QPushButton("More"), QMenu(self)
        self.more.setMenu(menu)
        menu.addAction(
            "Copy the command",
            self._on_run(
                lambda run: QApplication.clipboard().setText(wording.command_text(run.settings))
            ),
        )
        menu.addAction("What it was made from…", self._on_run(self.acts.show_origin))
        menu.addAction("Rename…", self._on_run(self.acts.rename))
        menu.addAction("Annotate…", self._on_run(self.acts.annotate))
        menu.addAction("Delete…", self._on_run(self.acts.confirm_delete))
        clone = button(
            "Clone",
            self._on_run(self._clone),
        )
        header = row(
            self._name,
            self.status,
            self._progress,
            self._report,
            self._stacks,
            self._resume,
            clone,
            self._stop,
            self.more,
        )
        header.setStretch(2, 1)
        layout = column(
            column(header, self._about, spacing=2),
            self.problem,
            self.outcome,
            self.child_notice,
            margin=16,
            spacing=8,
        )
        layout.addWidget(self._splitter, 1)
        self.setLayout(layout)

    def show_run(self, run: Run | None) -> None:
        for feed in self._feeds or ():
            feed.close()
        self.run, self.news, self._feeds = run, None, None
        self.plots.take(None)
        if not run:
            return
        for widget in (self.outcome, self.child_notice, self.problem, self._cards, self._report):
            widget.hide()
        log = LogFeed(run.log, self._background, self._log_changed)
        self._feeds = log, RunFeed(run, log, self._background, self._take, self.problem.complain)
        self.pane.show_log(log.log, str(run.log))
        self._offer_gpus(False)
        self._show_status(run)

    def show_children(self, runs: Sequence[Run]) -> None:
        if child := next((run for run in runs if self.run and run.parent == self.run.id), None):
            text = (
                f"{'Relaunched with a fix' if child.fix else 'Resumed'} as {child.name}: "
                f"{child.status}."
            )
            self.child_notice.say(
                text,
                STATUS_TONES[child.status],
                ("Open it", partial(self.run_requested.emit, child.id)),
            )

    def _log_changed(self, is_new: bool) -> None:
        if is_new:
            self.log.show_log(self.log.log)
        else:
            self.log.grew()

    def _acted(self, run: Run) -> None:
        self.run_changed.emit(run)
        if self.run and self.run.id == run.id and self._feeds:
            self._show_status(run)
            self._feeds[0].changed.set()

    def _take(self, news: News) -> None:
        old, self.news, self.run = self.news, news, news.run
        is_other_status = not old or old.run.status != news.run.status
        if is_other_status:
            self.run_changed.emit(news.run)
        self.plots.take(news)
        self.gpus.only = [card.uuid for card in news.readings.cards]
        self._offer_gpus(bool(self.gpus.only) and news.run.is_live)
        self._show_status(news.run)
        if is_other_status or (
            old and [item.title for item in old.findings] != [item.title for item in news.findings]
        ):
            self.pane.mark(news.marks)
            self._show_findings(news.run, news.findings)

    def _offer_gpus(self, is_offered: bool) -> None:
        self._tabs.tabBar().setVisible(is_offered)
        if not is_offered:
            self._tabs.setCurrentIndex(0)

    def _show_status(self, run: Run) -> None:
        news, is_stopping = self.news, run.is_live and run.id in self.acts.stopping
        self._name.setText(run.name)
        self.status.say("STOPPING" if is_stopping else run.status.upper(), STATUS_TONES[run.status])
        self._progress.setText(wording.progress(run, news and news.progress))
        attempt = f"Attempt {len(run.care.tried) + 1}" if run.care.tried else ""
        self._about.setText(
            masked(
                "  ·  ".join(filter(None, [news and news.waiting, run.start, attempt, run.note]))
            )
        )
        self._stop.setVisible(run.is_live)
        self._stop.setEnabled(not is_stopping)
        self._stacks.setVisible(run.status == "running" and not run.settings.ray_address)
        self._resume.setVisible(bool(news and news.can_resume))

    def _show_findings(self, run: Run, findings: tuple[Finding, ...]) -> None:
        if run.fix and (outcome := fix_outcome(run, findings)):
            listed = "; ".join(
                f"{name}: {old} → {new}"
                for name, old, new in wording.changes(run.fix.before, run.fix.after)
            )
            text = masked(f"{wording.FIX_OUTCOMES[outcome]}. {run.fix.title} ({listed}).")
            self.outcome.say(
                text,
                _OUTCOME_TONES[outcome],
                ("Open the failed run", partial(self.run_requested.emit, run.parent)),
            )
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
        if finding.id == LEFTOVERS:
            return [button("End them now", partial(self.acts.stop, run), "primary")]
        if finding.kind == "stall" and run.is_live:
            return [button("Take the stacks", partial(self.acts.show_stacks, run), "primary")]
        if fix.safety == "manual":
            return []
        launch = partial(fix_launch, run, finding, fix)
        return [
            button(
                f"{'Trust' if fix.safety == 'needs-trust' else 'Apply'} and relaunch",
                partial(self._start, launch),
                "primary",
            ),
            button("Edit first", lambda: self._background.run(launch, self.edit_requested.emit)),
            copy_button("Copy command", partial(wording.fixed_command_text, run.settings, fix)),
        ]

    def _start(self, make: Callable[[], Launch]) -> None:
        refused: list[Launch] = []

        def prepare() -> list[Launch]:
            launch = make()
            findings = examine(launch.settings, is_queued=launch.care.is_queued).findings
            if error := next((item for item in findings if item.severity == "error"), None):
                refused.append(launch)
                raise UserError(f"Not started. {error.title}. {error.explanation}".replace("`", ""))
            return [launch]

        def failed(error: UserError) -> None:
            opener = (
                ("Open it in the form", partial(self.edit_requested.emit, refused[0]))
                if refused
                else None
            )
            self.problem.say(masked(str(error)), "bad", opener)

        self._starter.start(prepare, failed)

    def _jump(self, evidence: Evidence) -> None:
        if evidence.file:
            self.file_requested.emit(Path(evidence.file))
        else:
            self.pane.go_to_line(evidence.line)
            self.log.setFocus()

    def _read_log(self) -> list[Excerpt]:
        return [read_file(self.run.log, expect_text=False)] if self.run else []
