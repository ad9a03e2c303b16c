"""Turns what a dry run's process reported into its result."""

import re
from dataclasses import replace

from ...triage.core.findings import Finding, errors_in
from ...triage.core.numbers import size
from ..checks.coverage import DRY_RUN_AREAS, Area, area_of
from ..checks.fix_planner import complete_check_fixes
from ..checks.launch_checks import CheckResult
from ..diagnosis.check_fixes import is_named
from .crashes import diagnose_crash, why_not_the_users
from .events import Crash, Data, End, Passed, Problem, Progress, Reward, Unchecked
from .measured import data_findings, problem_finding, reward_findings
from .process import Outcome
from .result import DryRun, Ending

_MOST_CRASHES = 5
_QUOTED = re.compile(r"'([\w./-]{3,})'")


def fill_in(result: DryRun, outcome: Outcome) -> None:
    config = result.checks.config
    result.log, result.peak_bytes = outcome.output, outcome.peak_bytes
    result.data, result.rewards = outcome.of_type(Data), outcome.of_type(Reward)
    result.notes += [event for event in outcome.events if isinstance(event, Passed | Unchecked)]
    result.ending, result.reason = _ending(outcome)
    if result.ending == "cancelled":
        return
    measured: list[tuple[Area, Finding]] = []
    known = {item.id for item in errors_in(result.checks.findings)}
    problems = (item for item in outcome.of_type(Problem) if item.id not in known)
    measured.extend((item.area, problem_finding(item)) for item in problems)
    measured.extend(("data", item) for data in result.data for item in data_findings(data, config))
    measured.extend(("reward", item) for item in reward_findings(result.rewards))
    # Their fixes are completed beside the static errors, which have fixes of their own.
    beside = [replace(item, fixes=()) for item in errors_in(result.checks.findings)]
    findings = [*(finding for _, finding in measured), *beside]
    completed = complete_check_fixes(findings, config, result.checks.runner)
    for (area, _), finding in zip(measured, completed, strict=False):
        _add(result, area, finding)
    for crash in _distinct(outcome.of_type(Crash))[:_MOST_CRASHES]:
        _add_crash(result, crash, outcome.output)


def _distinct(crashes: list[Crash]) -> list[Crash]:
    first: dict[str, Crash] = {}
    for crash in crashes:
        first.setdefault(crash.traceback, crash)
    return sorted(first.values(), key=lambda crash: not crash.is_fatal)


def _add(result: DryRun, area: Area, finding: Finding) -> None:
    def key(item: Finding) -> object:
        return item.id, item.title, item.values, item.evidence and item.evidence.text

    if all(key(item) != key(finding) for _, item in result.found):
        result.found.append((area, finding))


def _add_crash(result: DryRun, crash: Crash, output: str) -> None:
    if crash.is_exit:
        text = output
    else:
        result.log = f"{result.log.rstrip()}\n\n".lstrip()
        text = "\n" * result.log.count("\n") + crash.traceback  # so that line numbers are the log's
        result.log += crash.traceback
    finding = (
        None if why_not_the_users(crash) else diagnose_crash(crash, text, result.checks.config)
    )
    if reason := why_not_the_users(crash, finding):
        result.notes.append(Unchecked(crash.area, reason))
        result.ending, result.reason = "incomplete", reason
        return
    assert finding
    if finding.severity != "error":
        result.notes.append(Unchecked(crash.area, "It failed in a way that may be the dry run's."))
    if crash.is_fatal:
        result.ending, result.reason = "failed", "An error ended it."
    if not _is_known_already(finding, result.checks):
        by_kind = area_of(finding, result.checks.config)
        is_general = crash.area in {"environment", "options", "code"} and by_kind in DRY_RUN_AREAS
        _add(result, by_kind if is_general else crash.area, finding)


def _is_known_already(crash: Finding, checks: CheckResult) -> bool:
    """Returns whether a static check gave an error for the same cause."""
    message = crash.evidence.text if crash.evidence else ""
    changes = [fix.changes for fix in crash.fixes[:1]]
    for check in errors_in(checks.findings):
        words = re.findall(r"[\w./-]+", check.title)
        shares_a_name = any(name in words for name in _QUOTED.findall(message))
        is_syntax = message.startswith("SyntaxError") and "syntax" in check.id
        # A signature's id is often the check's, after its library's name.
        is_alike = shares_a_name or is_syntax or crash.id.endswith(check.id)
        shares_a_fix = any(fix.changes and fix.changes in changes for fix in check.fixes)
        is_same = is_alike or shares_a_fix or is_named(check, crash, checks.config)
        if check.kind == crash.kind and is_same:
            return True
    return False


def _ending(outcome: Outcome) -> tuple[Ending, str]:
    steps = outcome.of_type(Progress)
    where = f" Its last step was: {steps[-1].text}." if steps else ""
    match outcome.stop:
        case "cancelled":
            return "cancelled", "It was cancelled."
        case "time":
            return "incomplete", f"It reached its time limit.{where}"
        case "memory":
            return "incomplete", f"It was stopped at {size(outcome.peak_bytes)} of memory.{where}"
        case "disk":
            return "incomplete", f"It was stopped before it filled the disk.{where}"
        case None if ends := outcome.of_type(End):
            return ("incomplete", ends[0].reason) if ends[0].reason else ("complete", "")
        case None:
            code = outcome.exit_code or 0
            how = f"signal {-code}" if code < 0 else f"exit status {code}"
            last = outcome.output.strip().rpartition("\n")[2][:300]
            printed = f" Its last line was `{last}`." if last else ""
            return "incomplete", f"Its process ended with {how}.{where}{printed}"
