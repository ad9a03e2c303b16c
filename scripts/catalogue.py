"""Prints docs/catalogue.md, from the built-in signatures."""

from itertools import groupby

from trainmedic.triage.engines.signatures.catalogue import Signature, built_in
from trainmedic.triage.preview import message, preview

_LONGEST_MESSAGE = 90


def row(signature: Signature) -> str:
    finding = preview(signature)
    words = " ".join(message(signature).replace("`", "'").split())[:_LONGEST_MESSAGE]
    kind = "harmless" if signature.rank == "noise" else signature.kind
    texts = (finding.title, finding.fixes[0].title if finding.fixes else "")
    one_click = "yes" if signature.has_one_click_fix else ""
    cells = (f"`{words}`", kind, *(text.replace("<", "&lt;") for text in texts), one_click)
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def page() -> str:
    signatures = built_in().signatures
    failures = [item for item in signatures if item.rank not in {"noise", "wrapper"}]
    fixable = sum(item.has_one_click_fix for item in failures)
    rows = [
        "# Catalogue",
        "",
        f"The {len(signatures)} built-in signatures, each as its first example shows it.",
        "The Catalogue page and `trainmedic signatures WORD` search all their wordings.",
        "`make docs` writes this page.",
        "",
        f"Of the {len(failures)} that name a failure, {fixable} "
        f"({fixable / len(failures):.0%}) have a one-click fix.",
        "It is offered where the run has the options that it changes.",
    ]
    for library, group in groupby(signatures, lambda signature: signature.library):
        rows += ["", f"## {library}", "", "| Message | Kind | Finding | First fix | One click |"]
        rows += ["|---|---|---|---|---|", *map(row, group)]
    return "\n".join(rows)


if __name__ == "__main__":
    print(page())
