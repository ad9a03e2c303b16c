"""What frameworks write their rules with, and the rules that several share."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from ...triage.findings import DELETES_CHECKPOINTS, Finding, Fix, Kind, Severity
from ...triage.numbers import count
from ..options.config import Config, Unknown
from ..options.schema import Era

Rule = Callable[[Config], Iterable[Finding]]

_FURTHEST = 4096


class Rules:
    """A rule that meets a value which is not known says nothing."""

    def __init__(self, framework: str = "") -> None:
        self._framework = framework
        self._rules: list[tuple[Callable[[Config], list[Finding]], Era, Era | None]] = []

    def rule(self, since: Era = (), before: Era | None = None) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            self._rules.append((lambda config: list(_run(rule, config)), since, before))
            return rule

        return register

    def findings(self, config: Config) -> Iterator[Finding]:
        era = config.schema.era
        for rule, since, before in self._rules:
            if era is None and (since or before):
                yield from (self._hedged(item, since, before) for item in config.recalled(rule))
            elif era is None or (since <= era and (before is None or era < before)):
                yield from config.recalled(rule)

    def _hedged(self, finding: Finding, since: Era, before: Era | None) -> Finding:
        first, end = (".".join(map(str, era or ())) for era in (since, before))
        span = f"from {first} until before {end}" if first and end else f"before {end}"
        versions = f"{self._framework} {span if end else f'{first} and newer'}"
        explanation = f"{finding.explanation} This applies to {versions}."
        return replace(finding, severity="warning", explanation=explanation)


def _run(rule: Rule, config: Config) -> Iterator[Finding]:
    with suppress(Unknown):
        yield from rule(config)


def fault(
    config: Config,
    id: str,
    kind: Kind,
    title: str,
    explanation: str,
    options: Iterable[str],
    fixes: Iterable[Fix] = (),
    severity: Severity = "error",
) -> Finding:
    names = tuple(map(config.name, options))
    return Finding(id, kind, severity, title, explanation, fixes=tuple(fixes), options=names)


def setting(config: Config, option: str, value: object, effect: str | None = None) -> Fix:
    """A safe fix, unless `effect` says how it changes what is learned."""
    name = config.name(option)
    field = config.schema.fields.get(name)
    noun = field.label if field and field.group else name
    title = f"Set {noun} to {value}" if value is not None else f"Remove {noun}"
    fix = Fix(
        title, effect or "What is learned stays the same.", "changes-training" if effect else "safe"
    )
    if name == config.roles.get("checkpoints_kept") and value is not None:
        fix = Fix(title, DELETES_CHECKPOINTS, "changes-training", deletes_checkpoints=True)
    if field and field.place == "variable":
        return replace(fix, env={name: str(value)})
    return replace(fix, changes={name: None if value is None else str(value)})


def by_hand(title: str, detail: str) -> Fix:
    return Fix(title, detail, "manual")


def divisors(total: int) -> list[int]:
    small = [n for n in range(1, min(math.isqrt(total), _FURTHEST) + 1) if total % n == 0]
    return sorted({*small, *(total // n for n in small)})


def fitting(total: int, current: int) -> list[int]:
    """Sizes that divide `total` and need no more memory than `current`, the largest first."""
    return [size for size in reversed(divisors(total)) if size < current][:4]


def nearest(current: int, candidates: Iterable[int]) -> list[int]:
    """The nearest on each side, the nearer first."""
    others = sorted(set(candidates) - {current, 0})
    sides = [n for n in others if n < current][-1:] + [n for n in others if n > current][:1]
    return sorted(sides, key=lambda n: abs(math.log(n / current)))


def multiples_near(current: int, step: int) -> list[int]:
    return nearest(current, (current // step * step, (current // step + 1) * step))


def step_for(multiple: int, factor: int) -> int:
    """The least number whose product with `factor` is divisible by `multiple`."""
    return multiple // math.gcd(multiple, factor)


def gpu_total(config: Config) -> int:
    return config.size("gpu_count") * config.size_or("node_count", 1)


def longest_sequence(config: Config) -> int:
    return config.size("max_prompt_length") + config.size("max_response_length")


def tensor_parallel_divides(
    config: Config, total: int, unit: str = "GPU", times: int = 1
) -> Iterator[Finding]:
    size = config.size("tensor_parallel")
    if total % (size * times) == 0:
        return
    name = config.name("tensor_parallel")
    origin = "" if config.is_given(name) else ", by default"
    title = f"Tensor parallelism {size * times} does not divide {count(total, unit)}"
    explanation = (
        f"Each copy of the model is split over {count(size * times, unit)} (`{name}`{origin}), "
        f"so their number must be a multiple of {size * times}."
    )
    sizes = [n for n in fitting(total, size) if n & (n - 1) == 0]  # 3 seldom divides the heads
    fixes = [setting(config, name, n) for n in sizes]
    options = (name, "gpu_count") if config.has("gpu_count") else (name,)
    yield fault(
        config, "tensor-parallel", "parallel-divisibility", title, explanation, options, fixes
    )


def sequence_parallel_divides(config: Config, option: str, total: int) -> Iterator[Finding]:
    size = config.size_or(option, 1)
    if total % size:
        title = f"Sequence parallelism {size} does not divide {count(total, 'GPU')}"
        explanation = f"`{config.name(option)}` splits the GPUs into groups of {size}."
        fixes = [setting(config, option, n) for n in fitting(total, size)]
        kind = "parallel-divisibility"
        yield fault(config, "sequence-parallel", kind, title, explanation, [option], fixes)
