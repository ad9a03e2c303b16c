"""Makes the findings about the rows and the scores that a dry run measured."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...triage.core.findings import Finding, Fix, Kind, Severity
from ...triage.core.numbers import count, round_up
from ...triage.core.roles import Role
from ..options.config import Config
from ..options.rules import manual_fix, set_option
from .events import Data, Problem, Reward

_NOTABLE_SHARE = 0.1
_LENGTH_STEP = 64
_MOST_NAMED = 5


def problem_finding(problem: Problem) -> Finding:
    fixes: list[Fix] = []
    if changes := problem.changes:
        parts = (
            f"remove {name}" if value is None else f"set {name} to {value}"
            for name, value in changes.items()
        )
        title = " and ".join(parts)
        detail = problem.effect or "What is learned stays the same."
        safety = "changes-training" if problem.effect else "safe"
        fixes.append(Fix(title[0].upper() + title[1:], detail, safety, changes))
    made = _finding(
        problem.id, problem.kind, problem.severity, problem.title, problem.explanation, fixes
    )
    return replace(made, values={"subject": problem.subject}) if problem.subject else made


def data_findings(data: Data, config: Config) -> Iterator[Finding]:
    overlong, rows = data.overlong_rows, _rows(data)
    longest = max(data.lengths, default=0)
    lengths = (
        f"Their lengths go from {min(data.lengths, default=0):,} to {longest:,} tokens, and "
        f"`{data.limit_option}` is {data.limit}."
    )
    if data.kept == 0 and overlong:
        title = f"All {rows} are too long"
        explanation = f"{lengths} Nothing is left to {_verb(data)} on."
        yield _too_long("no-rows-left", "error", title, explanation, data, config)
    elif data.kept == 0:
        title = f"None of the {rows} is left" if data.read else f"The {data.name} data is empty"
        fix = manual_fix("Look at the data", "Check its columns, and any filter that is applied.")
        explanation = f"Nothing is left to {_verb(data)} on."
        yield _finding("no-rows-left", "data", "error", title, explanation, [fix])
    elif overlong and data.overlong == "error":
        title = f"{overlong:,} of the {rows} {'is' if overlong == 1 else 'are'} too long"
        explanation = f"{lengths} The run ends when it comes to such a row."
        yield _too_long("long-rows", "error", title, explanation, data, config)
    elif overlong > _NOTABLE_SHARE * data.read and data.overlong != "kept":
        title = f"{overlong:,} of the {rows} are {data.overlong} for their length"
        yield _too_long("long-rows", "warning", title, lengths, data, config)
    elif data.read - data.kept > _NOTABLE_SHARE * data.read:
        title = f"{data.read - data.kept:,} of the {rows} are dropped"
        explanation = "The framework's own preparation of the data leaves them out."
        yield _finding("dropped-rows", "data", "warning", title, explanation)


def _rows(data: Data) -> str:
    sampled = "sampled " if data.read < data.rows else ""
    return count(data.read, f"{sampled}{data.name} row")


def _verb(data: Data) -> str:
    return "train" if data.name == "training" else "validate"


def _too_long(
    id: str, severity: Severity, title: str, explanation: str, data: Data, config: Config
) -> Finding:
    fixes: list[Fix] = []
    if data.limit_option:
        enough = round_up(max(data.lengths), _LENGTH_STEP)
        effect = "Longer rows are then trained on in full, which takes more GPU memory."
        fixes.append(set_option(config, data.limit_option, enough, effect))
    if data.overlong == "error" and data.kept and config.has(Role.FILTER_LONG_PROMPTS):
        effect = "The rows that are too long are then left out."
        fixes.append(set_option(config, Role.FILTER_LONG_PROMPTS, True, effect))
    return _finding(id, "sequence-length", severity, title, explanation, fixes)


def reward_findings(rewards: Sequence[Reward]) -> Iterator[Finding]:
    for name in dict.fromkeys(reward.name for reward in rewards):
        flat = [
            reward
            for reward in rewards
            if reward.name == name and len(set(reward.scores.values())) == 1
        ]
        if not flat:
            continue
        sources = [f"`{item.source}`" for item in flat[:_MOST_NAMED] if item.source]
        where = f" for {', '.join(dict.fromkeys(sources))}" if sources else ""
        explanation = (
            f"It gave {next(iter(flat[0].scores.values()))}{where} to every answer that was tried, "
            "also to an empty one and to junk. If it does so for the model's answers too, all "
            "advantages are zero and nothing is learned. It may only want a format that the dry "
            "run did not try."
        )
        title = f"{name} gives all answers the same score"
        fix = manual_fix("Try it on a real answer", "See that the prompt asks for its format.")
        yield _finding("reward-constant", "user-code", "warning", title, explanation, [fix])


def _finding(
    id: str, kind: Kind, severity: Severity, title: str, explanation: str, fixes: Sequence[Fix] = ()
) -> Finding:
    options = tuple(name for fix in fixes[:1] for name in fix.changes)
    return Finding(
        id, kind, severity, title, explanation, None, tuple(fixes), (), options, "dry-run"
    )
