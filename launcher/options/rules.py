"""Provides what rules are written with."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from ...triage.core.findings import (
    DELETES_CHECKPOINTS,
    Evidence,
    Finding,
    Fix,
    Kind,
    Severity,
    Value,
)
from ...triage.core.roles import Role
from .config import Config, Unknown
from .releases import ApiVersion

Rule = Callable[[Config], Iterable[Finding]]


@dataclass(frozen=True, eq=False)
class VersionedRule:
    function: Rule
    since: ApiVersion
    before: ApiVersion | None

    def applies_to(self, version: ApiVersion) -> bool:
        return self.since <= version and (self.before is None or version < self.before)

    def __call__(self, config: Config) -> list[Finding]:
        found: list[Finding] = []
        with suppress(Unknown):  # what it found before that still holds
            found.extend(self.function(config))
        return found


class Rules:
    """Collects rules. One that meets a value which is not known says nothing."""

    def __init__(self, framework: str = "") -> None:
        self._framework = framework
        self.rules: list[VersionedRule] = []

    def rule(
        self, since: ApiVersion = (), before: ApiVersion | None = None
    ) -> Callable[[Rule], Rule]:
        """Registers a rule, for all versions of the framework or for some."""

        def register(rule: Rule) -> Rule:
            self.rules.append(VersionedRule(rule, since, before))
            return rule

        return register

    def findings(self, config: Config) -> Iterator[Finding]:
        version, releases = config.schema.api_version, config.schema.releases
        for rule in self.rules:
            if version is not None:
                if rule.applies_to(version):
                    yield from config.memoized(rule)
            elif releases.is_within(rule.since, rule.before):
                yield from config.memoized(rule)
            elif releases.overlaps(rule.since, rule.before):
                yield from (self._hedged(item, rule) for item in config.memoized(rule))

    def _hedged(self, item: Finding, rule: VersionedRule) -> Finding:
        first, end = (".".join(map(str, version or ())) for version in (rule.since, rule.before))
        span = f"{first} and newer"
        if end:
            span = f"from {first} until before {end}" if first else f"before {end}"
        explanation = f"{item.explanation} This applies to {self._framework} {span}."
        return replace(item, severity="warning", explanation=explanation)


def finding(
    config: Config,
    id: str,
    kind: Kind,
    title: str,
    explanation: str,
    *,
    options: Iterable[str] = (),
    fixes: Iterable[Fix] = (),
    severity: Severity = "error",
    evidence: Evidence | None = None,
    values: Mapping[str, Value] | None = None,
) -> Finding:
    """Builds a check's finding. Its `id` must be listed in resources/checks."""
    names = tuple(name for name in map(config.name, options) if name)
    return Finding(
        id,
        kind,
        severity,
        title,
        explanation,
        evidence,
        tuple(fixes),
        options=names,
        values=values or {},
    )


def set_option(config: Config, option: str, value: object, effect: str | None = None) -> Fix:
    """Returns a safe fix, unless `effect` says how it changes what is learned."""
    name = config.name(option)
    field = config.schema.fields.get(name)
    noun = field.label if field and field.group else name
    title = f"Set {noun} to {value}" if value is not None else f"Remove {noun}"
    fix = Fix(
        title, effect or "What is learned stays the same.", "changes-training" if effect else "safe"
    )
    if name == config.roles.get(Role.CHECKPOINTS_KEPT) and value is not None:
        fix = Fix(title, DELETES_CHECKPOINTS, "changes-training", deletes_checkpoints=True)
    if field and field.place == "variable":
        return replace(fix, env={name: str(value)})
    return replace(fix, changes={name: None if value is None else str(value)})


def manual_fix(title: str, detail: str) -> Fix:
    return Fix(title, detail, "manual")
