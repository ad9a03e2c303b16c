"""Shows every message that Trainmedic knows, searchable, each with the card that it gives."""

from functools import partial

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices, QShowEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from ....launcher.diagnosis.own_signatures import catalogue, own_folder
from ....launcher.host.storage import home
from ....triage.core.findings import Finding
from ....triage.core.numbers import count
from ....triage.engines.signatures.catalogue import Catalogue, Signature
from ....triage.preview import message, preview
from ...text import wording
from ..widgets.background import Background
from ..widgets.controls import Notice, button, column, frame, label, replace_content, row, scrolling
from ..widgets.finding_card import FindingCard, no_buttons
from ..widgets.prose import code
from ..widgets.table import Table

_PROBLEMS_SHOWN = 4
_HIDDEN_FIX = "This example does not show the one-click fix, which depends on the run."


def _cells(signature: Signature) -> tuple[str, ...]:
    fix = "One click" if signature.has_one_click_fix else ""
    return message(signature), signature.library, wording.KINDS[signature.kind], fix


def _shows_one_click_fix(finding: Finding) -> bool:
    return any(fix.safety != "manual" and not fix.only_debugs for fix in finding.fixes)


class CataloguePage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._catalogue = Catalogue(())
        self._loader, self._renderer = Background(self), Background(self)
        self.search = QLineEdit(placeholderText="Search by message, library, kind or option")
        self.search.setAccessibleName("Search the catalogue")
        self.search.setClearButtonEnabled(True)
        self.search.textChanged.connect(self._list)
        self.setFocusProxy(self.search)
        self._found: list[Signature] = []
        self.table = Table("Signatures", ("Message", "Library", "Kind", "Fix"))
        self.table.chosen.connect(self._chosen)
        self._count = label(variant="muted", wrap=False)
        self.notice = Notice()
        self._details = scrolling()

        halves = row(spacing=16)
        halves.addLayout(column(self.search, self.table), 1)
        halves.addWidget(self._details, 1)
        opener = button("Open the folder for yours", self._open_folder)
        title = row(label("Catalogue", "title", wrap=False), self._count, None, opener)
        layout = column(title, self.notice, margin=16, spacing=10)
        layout.addLayout(halves, 1)
        self.setLayout(layout)

    def showEvent(self, event: QShowEvent, /) -> None:
        super().showEvent(event)
        self._loader.run(catalogue, self._loaded)

    def _loaded(self, known: Catalogue) -> None:
        self._catalogue = known
        self.notice.hide()
        if known.problems:
            lines = [f"Skipped {problem}" for problem in known.problems[:_PROBLEMS_SHOWN]]
            self.notice.say("\n".join(lines), "warning")
        self._list()

    def _list(self) -> None:
        self._found = found = self._catalogue.search(self.search.text())
        self._count.setText(count(len(found), "signature"))
        self.table.show_rows(list(map(_cells, found)))
        if found:
            self.table.choose(0)
        else:
            self._renderer.cancel()
            advice = "Nothing matches. To add your own, right-click a line of a log."
            replace_content(self._details, frame(column(label(advice, "muted"), None)))

    def _chosen(self, number: int) -> None:
        signature = self._found[number]
        self._renderer.run(partial(preview, signature), partial(self._show, signature))

    def _show(self, signature: Signature, finding: Finding) -> None:
        origin = str(signature.file) if signature.is_users else signature.source
        content = column(
            FindingCard(finding, no_buttons, None),
            label("Wordings", "strong"),
            *(code(pattern.template) for pattern in signature.patterns),
            label(f"{signature.id} ({wording.RANKS[signature.rank]}), from {origin}", "muted"),
            None,
        )
        if signature.has_one_click_fix and not _shows_one_click_fix(finding):
            content.insertWidget(1, label(_HIDDEN_FIX, "muted"))
        replace_content(self._details, frame(content))

    def _open_folder(self) -> None:
        home()
        own_folder().mkdir(exist_ok=True)
        QDesktopServices.openUrl(QUrl.fromLocalFile(own_folder()))
