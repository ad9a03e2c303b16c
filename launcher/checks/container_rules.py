"""Keeps the checks of a run in a container to what this machine can know about it."""

from collections.abc import Iterator

from ...triage.core.findings import Finding
from ..options.config import Config
from ..options.rules import finding
from ..settings.containers import ONLY_INSIDE, container_in


def judgeable(findings: list[Finding], config: Config) -> list[Finding]:
    """Leaves out what is said about packages, and about paths that only the container has."""
    if not container_in(config.settings.command):
        return findings
    return [
        item
        for item in findings
        if item.id != "unchecked-options" and not _is_about_the_image(item, config)
    ]


def _is_about_the_image(item: Finding, config: Config) -> bool:
    if item.kind == "dependency":
        return item.id != "cannot-start"
    if str(ONLY_INSIDE) in item.explanation:  # whatever names such a path has not seen it
        return True
    texts = (text for option in item.options[:1] for text in config.known_texts(option))
    return item.id == "missing-file" and any(_is_only_inside(text, config) for text in texts)


def _is_only_inside(text: str, config: Config) -> bool:
    return config.home_path(text).is_relative_to(ONLY_INSIDE)


def unchecked_container(config: Config) -> Iterator[Finding]:
    if container_in(config.settings.command):
        yield finding(
            config,
            "unchecked-container",
            "dependency",
            "The container's own packages and files are not checked",
            "Checks follow `-v`, `--mount`, `-w` and `-e`, and know only the framework's main "
            "options.",
            severity="info",
        )
