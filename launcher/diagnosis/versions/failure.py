"""Gathers what is known of one failure and of the software that it happened in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from ....triage.core.errors import UserError
from ....triage.core.findings import Finding
from ....triage.core.package_names import normalized
from ....triage.parsing.frames import Frame
from ....triage.parsing.log import Log
from ....triage.parsing.tracebacks import Raised
from ...settings import Settings

if TYPE_CHECKING:
    from ...host.overlays.installed import Installed


class Software:
    """Answers from the run's record, then from the log, and last from the environment."""

    def __init__(
        self, logs: Sequence[Log], recorded: Mapping[str, str], environment: Settings | None
    ) -> None:
        self.logs, self._recorded, self._environment = logs, recorded, environment

    @cached_property
    def settings(self) -> Settings | None:
        """Returns the settings, if their packages are on this machine. Without, none is read."""
        if not self._environment:
            return None
        from ...backends import backend_of  # slow to load

        return self._environment if backend_of(self._environment).is_local else None

    @cached_property
    def installed(self) -> Installed | None:
        if self.settings:
            from ...host.overlays.installed import installed_for  # slow to load

            with suppress(UserError):  # a failed probe is logged
                return installed_for(self.settings)
        return None

    @cached_property
    def shown(self) -> dict[str, str]:
        """Returns the versions that the failure itself is known to have had."""
        printed = {name: text for log in self.logs for name, text in log.versions.items()}
        return printed | {normalized(name): text for name, text in self._recorded.items()}

    @cached_property
    def versions(self) -> dict[str, str]:
        if not (installed := self.installed):
            return self.shown
        present = {name: item.version for name, item in installed.distributions.items()}
        return {"python": installed.python_version, **present, **self.shown}

    def mentions(self, words: str) -> bool:
        return any(words in log.text for log in self.logs)

    def as_installed(self, path: str) -> str:
        """Returns a path in an overlay as if it were in `site-packages`."""
        overlays = self.settings.overlays if self.settings else ()
        if path.startswith(overlays) and self.installed:
            for item in self.installed.distributions.values():
                if item.folder.startswith(overlays) and path.startswith(f"{item.folder}/"):
                    return f"/site-packages{path.removeprefix(item.folder)}"
        return path


class Failure:
    def __init__(self, finding: Finding, software: Software) -> None:
        self.finding, self.software = finding, software

    @cached_property
    def raised(self) -> Raised | None:
        """Returns the exception that the finding quotes."""
        if not (evidence := self.finding.evidence):
            return None
        exceptions = (raised for log in self.software.logs for raised in log.exceptions)
        on_its_line = [
            raised
            for raised in exceptions
            if (raised.lines[0].number, raised.lines[0].file) == (evidence.line, evidence.file)
        ]
        # A paste that lost its line breaks has several on one line.
        quoted = (item for item in on_its_line if evidence.text.startswith(item.text[:80]))
        return next(quoted, next(iter(on_its_line), None))

    @cached_property
    def message(self) -> str:
        if self.raised:
            return self.raised.text
        return self.finding.evidence.text if self.finding.evidence else ""

    @cached_property
    def frames(self) -> list[Frame]:
        frames = self.raised.all_frames if self.raised else []
        return [frame._replace(path=self.software.as_installed(frame.path)) for frame in frames]


def with_first_paragraph(finding: Finding, text: str) -> str:
    """Returns its explanation with another opening. What follows is about repeats and values."""
    return "\n\n".join([text, *finding.explanation.split("\n\n")[1:]])
