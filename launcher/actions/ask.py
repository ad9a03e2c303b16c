"""Asks a language model about a run or a log, and applies what it suggests on request."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, Fix
from ...triage.parsing.log import Log
from ...triage.reading.files import Excerpt, read_file
from ..diagnosis.model.answer import Answer, newest_answer
from ..diagnosis.model.brief import write_brief
from ..diagnosis.model.endpoint import Endpoint, entered_endpoint
from ..diagnosis.model.review import Review, review
from ..diagnosis.model.targets import Target, target_of_log, target_of_run
from ..diagnosis.of_log import Report
from ..diagnosis.own_signatures import catalogue
from ..diagnosis.picked import Picked
from ..host.app_log import logged
from ..runs.log_secrets import learn_secrets
from ..runs.origin import origin
from ..runs.record import Run
from .report import run_report


@dataclass(frozen=True, eq=False)
class Question:
    """Holds what is asked about. Making one is quick, and using it is slow."""

    cause: Finding | None
    read_logs: Callable[[], list[Log]]
    find_target: Callable[[], Target | None]
    recorded_versions: Callable[[], Mapping[str, str]] = dict[str, str]
    folder: Path | None = None  # where answers are kept

    @cached_property
    def brief(self) -> str:
        """It is written once, so that what is sent is what was shown."""
        entered_endpoint()  # so that its key is masked, whatever its variable is called
        logs, target = self.read_logs(), self.find_target()
        versions = {name: version for log in logs for name, version in log.versions.items()}
        versions |= self.recorded_versions()
        return write_brief(self.cause, logs, target and target.config, versions)

    def ask(
        self,
        endpoint: Endpoint,
        on_text: Callable[[str], object],
        is_cancelled: Callable[[], bool] = bool,
    ) -> Answer:
        """Sends the brief. Call it only once the user has agreed to this endpoint."""
        from ..diagnosis.model.chat import chat  # slow to load

        return chat(endpoint, self.brief, on_text, is_cancelled)

    def keep(self, answer: Answer) -> None:
        if self.folder:
            answer.save(self.folder)

    def review(self, answer: Answer) -> Review:
        return review(answer, self.find_target)

    def stored_review(self) -> Review | None:
        """Returns the newest answer, with its suggestions held against the checks as of now."""
        answer = self.folder and newest_answer(self.folder)
        return self.review(answer) if answer else None


def has_something_to_ask(run: Run, findings: Sequence[Finding]) -> bool:
    has_gone_wrong = any(finding.severity != "info" for finding in findings)
    return not run.is_live and (run.status in {"failed", "lost"} or has_gone_wrong)


def about_run(run: Run, findings: Sequence[Finding]) -> Question:
    cause = findings[0] if findings else None
    other_file = cause.evidence.file if cause and cause.evidence else None  # such as a companion's

    def read_logs() -> list[Log]:
        logs: list[Log] = []
        for file in dict.fromkeys([None, other_file]):
            with logged(f"read a log of {run.id}", UserError):
                excerpt = read_file(Path(file or run.log), catalogue(), expect_text=False)
                logs.append(Log(excerpt._replace(file=file)))
        learn_secrets(run.log)
        return logs

    return Question(
        cause, read_logs, lambda: target_of_run(run), lambda: origin(run).versions, run.folder
    )


def about_log(
    report: Report, excerpts: Sequence[Excerpt], picked: Picked | None = None
) -> Question:
    """Takes the project and the environment that the report was made with."""

    @cache
    def read_logs() -> list[Log]:
        return list(map(Log, excerpts))

    def find_target() -> Target | None:
        return report.settings and target_of_log(report.settings, read_logs(), picked)

    return Question(report.findings[0] if report.findings else None, read_logs, find_target)


def choose_suggested_fix(run: Run, number: int | None) -> tuple[Finding, Fix]:
    """Returns the run's cause, and that fix of its newest answer, or else the first."""
    question = about_run(run, run_report(run).findings)
    if not (reviewed := question.stored_review()):
        raise UserError(f"No model was asked about {run.name}. Try: trainmedic ask {run.id}")
    number = 1 if number is None else number
    advice = f"`trainmedic show {run.id}` says more."
    if not reviewed.fixes:
        raise UserError(f"The model suggested no setting that can be applied. {advice}")
    if not 1 <= number <= len(reviewed.fixes):
        raise UserError(f"There is no fix {number}; the answer has {len(reviewed.fixes)}.")
    if reviewed.fixes[number - 1].safety == "manual":
        raise UserError(f"Fix {number} is manual. {advice}")
    return question.cause or reviewed.finding, reviewed.fixes[number - 1]
