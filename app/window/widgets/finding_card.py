"""Shows the one card for a finding, whether a check, a run or a pasted log gave it."""

import html
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QLayout, QPushButton, QVBoxLayout, QWidget

from ....triage.core.findings import Evidence, Finding, Fix, Safety, Severity
from ....triage.core.numbers import count
from ...text import crash_wording, wording
from .controls import Badge, Tone, button, column, frame, label, row, tooltip
from .patch_view import PatchView
from .prose import Text, code, code_markup, masked, prose

FixButtons = Callable[[Finding, Fix], Sequence[QPushButton]]
Jump = Callable[[Evidence], object]

_EVIDENCE_CHARACTERS = 260
_EVIDENCE_LINES = 3
_SEVERITY_TONES: dict[Severity, Tone] = {"error": "bad", "warning": "warning", "info": "accent"}
_SAFETY_TONES: dict[Safety, Tone] = {
    "safe": "good",
    "changes-training": "warning",
    "needs-trust": "warning",
    "manual": "neutral",
}


class FindingCard(QFrame):
    """`wide` puts the fixes beside the explanation, and folds all but the first."""

    def __init__(
        self, finding: Finding, fix_buttons: FixButtons, jump: Jump | None, *, wide: bool = False
    ) -> None:
        super().__init__()
        self.setProperty("variant", "card")
        self.finding = finding
        self._jump = jump
        badge = Badge(wording.KINDS[finding.kind], _SEVERITY_TONES[finding.severity])
        what = column(_heading(masked(finding.title), "heading", badge), prose(finding.explanation))
        if finding.evidence:
            what.addWidget(self._evidence(finding.evidence))
        if finding.versions:
            what.addWidget(label(masked(crash_wording.versions(finding)), "muted"))
        for title, text in crash_wording.details(finding):
            inset = frame(column(code(text), margin=8), "inset")
            what.addLayout(folded(masked(title), column(inset)))
        if finding.follow_ups:
            title = count(len(finding.follow_ups), "follow-up error")
            what.addLayout(folded(title, column(*map(self._evidence, finding.follow_ups))))
        panels = [_fix_panel(fix, fix_buttons(finding, fix)) for fix in finding.fixes]
        if wide and panels:
            fixes = column(panels[0])
            if others := panels[1:]:
                fixes.addLayout(
                    folded(count(len(others), "other fix", "other fixes"), column(*others))
                )
            layout = row(column(what, None), column(fixes, None), spacing=18, margin=14)
            layout.setStretch(0, 1)
            layout.setStretch(1, 1)
            self.setLayout(layout)
        else:
            self.setLayout(column(what, *panels, margin=14))

    def _evidence(self, evidence: Evidence) -> QFrame:
        whole = masked(evidence.text)  # first, since half a secret is no longer recognised
        quote = code(_elided(whole) if self._jump else whole)
        quote.setToolTip(tooltip(whole))
        inside = column(quote, spacing=3, margin=8)
        if self._jump:
            text = f"Go to {wording.place(evidence)}"
            inside.addLayout(row(button(text, partial(self._jump, evidence), "link"), None))
        return frame(inside, "inset")


def no_buttons(_finding: Finding, _fix: Fix) -> Sequence[QPushButton]:
    return ()


def cards(
    findings: Sequence[Finding],
    fix_buttons: FixButtons = no_buttons,
    jump: Jump | None = None,
    *,
    wide: bool = False,
) -> QWidget:
    made = (
        FindingCard(item, fix_buttons, jump, wide=wide)
        for item in wording.without_repeats(findings)
    )
    return frame(column(*made, None))


def _elided(text: str) -> str:
    start = "\n".join(text[:_EVIDENCE_CHARACTERS].split("\n")[:_EVIDENCE_LINES])
    return text if start == text else f"{start.rstrip()}…"


def _fix_panel(fix: Fix, buttons: Sequence[QPushButton]) -> QFrame:
    badge = Badge(wording.safety(fix), _SAFETY_TONES[fix.safety])
    layout = column(_heading(masked(fix.title), "strong", badge), margin=10)
    if changes := wording.changes_of(fix):
        layout.addWidget(frame(column(*map(change_line, changes), margin=8), "card"))
    if fix.packages:
        layout.addWidget(label(wording.installs(fix), "muted"))
    if buttons:
        layout.addLayout(row(*buttons, None))
    if fix.detail:
        layout.addLayout(prose(fix.detail))
    if fix.patch:
        layout.addWidget(PatchView(fix.patch))
    if fix.remaining:
        layout.addLayout(prose(crash_wording.next_problem(fix)))
    if later := [prose(f"{item.title}. {item.explanation}") for item in fix.remaining[1:]]:
        layout.addLayout(folded(crash_wording.more_problems(fix), column(*later)))
    return frame(layout, "inset")


def change_line(change: wording.Change) -> Text:
    before = code_markup(masked(change.before))
    after = code_markup(masked(change.after), "font-weight: 700")
    gap = html.escape("\N{NO-BREAK SPACE}" * 2)
    return Text(f"{code_markup(change.name)}{gap} {before}{gap}→{gap}{after}")


def _heading(text: str, variant: str, badge: Badge) -> QLayout:
    layout = row()
    layout.addWidget(label(text, variant), 1)
    layout.addWidget(badge, 0, Qt.AlignmentFlag.AlignTop)
    return layout


def folded(title: str, content: QVBoxLayout) -> QLayout:
    def toggle() -> None:
        body.setVisible(body.isHidden())
        switch.setText(f"{'▸' if body.isHidden() else '▾'} {title}")

    body = frame(content)
    body.hide()
    switch = button(f"▸ {title}", toggle, "link")
    return column(row(switch, None), body)
