"""Prints docs/check-catalogue.md, from resources/checks."""

from trainmedic.launcher.checks.catalogue import Check, Example, check_groups


def example_text(example: Example) -> str:
    start = " ".join(filter(None, [(example.start or "").partition("/")[0], example.version]))
    variables = [f"{name}={value}" for name, value in example.env.items()]
    words = " ".join([*variables, example.words]).replace("actor_rollout_ref.", "…").strip()
    files = [f"`{name}` holding `{text}`" for name, text in example.files.items()]
    companion = example.companion and f"the companion `{example.companion}`"
    parts = [
        start,
        words and f"`{words}`",
        *files,
        companion,
        example.given and f"given {example.given}",
    ]
    return ", ".join(filter(None, parts))


def row(check: Check) -> str:
    return f"| `{check.id}` | {check.about} | {example_text(check.examples[0])} |"


def page() -> str:
    groups = check_groups()
    rows = [
        "# Check catalogue",
        "",
        f"These are the {sum(len(group.checks) for group in groups)} checks before a launch, by "
        "the `id` of their findings.",
        "A test runs every example, and `…` stands for `actor_rollout_ref.`. `make docs` writes "
        "this page.",
    ]
    for group in groups:
        rows += ["", f"## {group.title}", "", "| Check | What it finds | Example |"]
        rows += ["|---|---|---|", *map(row, group.checks)]
    return "\n".join(rows)


if __name__ == "__main__":
    print(page())
