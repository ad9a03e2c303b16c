"""verl's batch arithmetic: what its validation checks, and what fails only in a worker."""

import math
from collections.abc import Iterator
from dataclasses import replace

from ....triage.findings import Finding, Fix
from ....triage.numbers import count
from ...checking.rules import (
    Rules,
    divisors,
    fault,
    fitting,
    gpu_total,
    longest_sequence,
    multiples_near,
    nearest,
    setting,
    step_for,
)
from ...options.config import Config
from .names import (
    ACTOR,
    REF,
    ROLLOUT,
    data_parallel,
    has_reference,
    is_megatron,
    is_static,
    megatron_sizes,
    pads_batches,
    sequence_parallel_option,
    trained_sections,
)

RULES = Rules("verl")

_USUAL_MICRO_BATCH = 4
_WHO = {ACTOR: "actor", "critic": "critic", REF: "reference model", ROLLOUT: "log-prob pass"}


def _samples(config: Config) -> int:
    return config.size("samples_per_prompt")


def _mini(section: str) -> str:
    return f"{section}.ppo_mini_batch_size"


def _micro_names(section: str) -> tuple[str, str]:
    """The deprecated size over all GPUs, and the size for each."""
    name = f"{section}.{'log_prob' if section in {REF, ROLLOUT} else 'ppo'}_micro_batch_size"
    return name, f"{name}_per_gpu"


def _passes(config: Config) -> list[str]:
    return [*trained_sections(config), *([REF] if has_reference(config) else []), ROLLOUT]


def _rows_a_gpu(config: Config, section: str) -> int:
    """What one GPU cuts into micro-batches; 0 if that is no whole number."""
    is_update = section not in {REF, ROLLOUT}
    prompts = config.size(_mini(section) if is_update else "train_batch")
    if not is_update and pads_batches(config):
        mini = config.size("mini_batch")
        prompts = math.ceil(prompts / mini) * mini
    is_by_prompt = section == "critic" and config.schema.is_before(0, 4)
    rows = prompts * (1 if is_by_prompt else _samples(config))
    ranks = data_parallel(config, ACTOR if section == ROLLOUT else section)
    return rows // ranks if ranks and rows % ranks == 0 else 0


def _batch_fixes(config: Config, step: int) -> list[Fix]:
    batch = config.size("train_batch")
    sizes = multiples_near(batch, math.lcm(step, config.size("mini_batch")))
    sizes += multiples_near(batch, step)
    return [
        setting(config, "train_batch", size, f"A step then learns from {count(size, 'prompt')}.")
        for size in dict.fromkeys(sizes)
    ]


def _sample_fixes(config: Config, multiple: int, prompts: int) -> list[Fix]:
    samples = _samples(config)
    sizes = multiples_near(samples, step_for(multiple, prompts)) if samples > 1 else []
    return [
        setting(config, "samples_per_prompt", size, f"Each prompt then gets {size} responses.")
        for size in sizes
        if 1 < size <= 2 * samples
    ]


def _mini_fixes(config: Config, section: str) -> list[Fix]:
    batch, mini = config.size("train_batch"), config.size(_mini(section))
    step = step_for(data_parallel(config, section) or 1, _samples(config))
    sizes = nearest(mini, (size for size in divisors(batch) if size % step == 0))
    if mini < batch or not sizes:
        sizes += [size for size in multiples_near(mini, step) if size not in sizes]
    return [
        setting(config, _mini(section), size, f"Each update then uses {count(size, 'prompt')}.")
        for size in sizes
    ]


@RULES.rule()
def megatron_sizes_divide_the_gpus(config: Config) -> Iterator[Finding]:
    gpus = gpu_total(config)
    for section in trained_sections(config) if is_megatron(config) else ():
        sizes = megatron_sizes(config, section)
        if gpus % (group := math.prod(sizes.values())):
            title = f"Megatron's {group} model-parallel ranks do not divide {count(gpus, 'GPU')}"
            explanation = (
                f"The {_WHO[section]}'s tensor, pipeline and context sizes multiply to that."
            )
            fixes = [
                setting(config, name, n)
                for name, size in sizes.items()
                for n in fitting(gpus, size)
            ]
            yield fault(
                config, "megatron-sizes", "parallel-divisibility", title, explanation, sizes, fixes
            )


@RULES.rule()
def batch_divides_among_gpus(config: Config) -> Iterator[Finding]:
    if not is_static(config) and pads_batches(config):
        return
    batch, samples, least = config.size("train_batch"), _samples(config), gpu_total(config)
    whole, fixes = count(least, "GPU"), list[Fix]()
    if is_megatron(config) and (ranks := data_parallel(config)):
        micro = config.size_or("micro_batch", 1) if is_static(config) else 1
        least, whole = ranks * micro, f"{ranks} ranks with micro-batches of {micro}"
        if batch * samples % ranks == 0:
            fixes = [
                setting(config, "micro_batch", n) for n in fitting(batch * samples // ranks, micro)
            ]
    elif not is_static(config):
        least = data_parallel(config) or 1
    if batch * samples % least:
        title = f"A batch of {count(batch * samples, 'response')} does not divide among {whole}"
        explanation = f"{batch} prompts with {samples} each must give a multiple of {least}."
        fixes += _batch_fixes(config, step_for(least, samples)) + _sample_fixes(
            config, least, batch
        )
        options = ("train_batch", "samples_per_prompt", "gpu_count")
        yield fault(config, "batch-by-gpus", "batch-size", title, explanation, options, fixes)


@RULES.rule(before=(0, 5))
def prompts_divide_among_gpus(config: Config) -> Iterator[Finding]:
    batch, gpus = config.size("train_batch"), gpu_total(config)
    if batch % gpus and batch * _samples(config) % gpus == 0:
        title = f"{count(batch, 'prompt')} do not divide among {count(gpus, 'GPU')}"
        explanation = "The first batch then fails with `only support equal chunk`."
        fixes = _batch_fixes(config, gpus)
        yield fault(
            config, "prompts-by-gpus", "batch-size", title, explanation, ["train_batch"], fixes
        )


@RULES.rule(since=(0, 5))
def batch_divides_among_agents(config: Config) -> Iterator[Finding]:
    if pads_batches(config) or config.get(f"{ROLLOUT}.mode") != "async":
        return
    name, rows = f"{ROLLOUT}.agent.num_workers", config.size("train_batch") * _samples(config)
    if rows % (workers := config.size(name)):
        title = f"{count(rows, 'response')} do not divide among {workers} agent workers"
        explanation = "The first batch then fails with `only support equal chunk`."
        fixes = [setting(config, name, n) for n in fitting(rows, workers)]
        yield fault(config, "batch-by-agents", "batch-size", title, explanation, [name], fixes)


def _oversized_mini_batches(config: Config) -> Iterator[tuple[str, Finding]]:
    batch = config.size("train_batch")
    for section in trained_sections(config):
        is_own = section == ACTOR or config.is_given(_mini(section))
        if is_own and batch < (mini := config.size(_mini(section))):
            title = (
                f"The batch of {batch} is smaller than the {_WHO[section]}'s mini-batch of {mini}"
            )
            fixes = _mini_fixes(config, section) + _batch_fixes(config, mini)
            options = (_mini(section), "train_batch")
            yield section, fault(config, "mini-batch", "batch-size", title, "", options, fixes)


@RULES.rule(since=(0, 3))
def batch_holds_a_mini_batch(config: Config) -> Iterator[Finding]:
    for section, finding in _oversized_mini_batches(config):
        if is_static(config, section):
            explanation = (
                "verl refuses that at the start. Older forks silently scale the loss down."
            )
            yield replace(finding, explanation=explanation)


@RULES.rule()
def forks_scale_the_loss(config: Config) -> Iterator[Finding]:
    for _, finding in _oversized_mini_batches(config) if config.schema.era == (0, 2) else ():
        explanation = "This version accepts that, and silently scales the loss down by their ratio."
        yield replace(finding, explanation=explanation, severity="warning")


@RULES.rule(since=(0, 8))
def mini_batches_fill_the_batch(config: Config) -> Iterator[Finding]:
    batch = config.size("train_batch")
    for section in trained_sections(config):
        mini = config.size(_mini(section))
        is_own = section == ACTOR or config.is_given(_mini(section))
        if is_own and batch % mini and (batch > mini or not is_static(config, section)):
            title = (
                f"The {_WHO[section]}'s mini-batch of {mini} does not divide the batch of {batch}"
            )
            is_padded = pads_batches(config)
            explanation = (
                "verl 0.9 pads the batch, which wastes work."
                if is_padded
                else "The first update then fails."
            )
            fixes = _mini_fixes(config, section) + _batch_fixes(config, mini)
            options, severity = (_mini(section), "train_batch"), "warning" if is_padded else "error"
            yield fault(
                config,
                "uneven-mini-batch",
                "batch-size",
                title,
                explanation,
                options,
                fixes,
                severity,
            )


@RULES.rule()
def mini_batch_divides_among_ranks(config: Config) -> Iterator[Finding]:
    for section in trained_sections(config):
        rows, ranks = config.size(_mini(section)) * _samples(config), data_parallel(config, section)
        is_exact = config.schema.is_since(0, 8)  # earlier workers round down
        if ranks and (rows % ranks if is_exact else rows < ranks):
            is_inherited = section != ACTOR and not config.is_given(_mini(section))
            if is_inherited and ranks == data_parallel(config):
                continue
            title = f"A mini-batch of {count(rows, 'response')} does not divide among {ranks} ranks"
            explanation = "Validation lets that through; a worker fails once the model is loaded."
            fixes = _mini_fixes(config, section)
            fixes += _sample_fixes(config, ranks, config.size(_mini(section)))
            yield fault(
                config,
                "mini-batch-by-ranks",
                "batch-size",
                title,
                explanation,
                [_mini(section)],
                fixes,
            )


def _per_gpu_fixes(config: Config, section: str) -> list[Fix]:
    overall, per_gpu = _micro_names(section)
    if config.is_given(per_gpu) and config.get(per_gpu) is not None:
        return [setting(config, overall, None if config.is_given(overall) else "null")]
    wanted = config.size_or("micro_batch", _USUAL_MICRO_BATCH)
    if config.is_on(overall):
        wanted = max(1, config.size(overall) // (data_parallel(config) or 1))
    size = fitting(_rows_a_gpu(config, section) or wanted, wanted + 1)[0]
    fix = setting(config, per_gpu, size)
    if config.is_on(overall):
        fix = replace(
            fix, changes={overall: None if config.is_given(overall) else "null", **fix.changes}
        )
    return [fix]


@RULES.rule()
def one_micro_batch_size_each(config: Config) -> Iterator[Finding]:
    for section in _passes(config):
        if not is_static(config, section if section == "critic" else ACTOR):
            continue
        overall, per_gpu = _micro_names(section)
        given = [name for name in (overall, per_gpu) if config.get(name) is not None]
        if not given:
            title = f"The {_WHO[section]} has no micro-batch size"
            explanation = f"Without dynamic batching, verl needs `{per_gpu}`."
        elif len(given) == 2:
            title = f"The {_WHO[section]} has two micro-batch sizes"
            explanation = f"verl takes `{per_gpu}` or the deprecated `{overall}`, and not both."
            if not config.is_given(per_gpu):
                explanation += " The first follows the second unless it is set."
        else:
            continue
        fixes = _per_gpu_fixes(config, section)
        yield fault(
            config,
            "micro-batch-choice",
            "batch-size",
            title,
            explanation,
            (per_gpu, overall),
            fixes,
        )


def _overall_only(config: Config) -> Iterator[tuple[str, str]]:
    for section in _passes(config):
        overall, per_gpu = _micro_names(section)
        if is_static(config, section) and config.is_on(overall) and config.get(per_gpu) is None:
            yield section, overall


@RULES.rule(since=(0, 9))
def workers_need_sizes_per_gpu(config: Config) -> Iterator[Finding]:
    for section, overall in _overall_only(config):
        title = f"The {_WHO[section]} needs its micro-batch size per GPU"
        explanation = (
            f"`{overall}` passes validation, but the workers read only `{overall}_per_gpu`."
        )
        fixes = _per_gpu_fixes(config, section)
        yield fault(
            config, "overall-micro-batch", "batch-size", title, explanation, [overall], fixes
        )


@RULES.rule()
def overall_micro_batch_fits(config: Config) -> Iterator[Finding]:
    for section, overall in _overall_only(config):
        if section in {REF, ROLLOUT}:
            continue
        size, mini, gpus = config.size(overall), config.size(_mini(section)), gpu_total(config)
        if (
            mini % size
            or size * config.size_or(sequence_parallel_option(config, section), 1) < gpus
        ):
            title = f"The {_WHO[section]}'s overall micro-batch of {size} does not fit"
            explanation = (
                f"It must divide the mini-batch of {mini}, and give each of {count(gpus, 'GPU')} a "
                "sequence."
            )
            fixes = _per_gpu_fixes(config, section)
            yield fault(
                config, "overall-micro-fit", "batch-size", title, explanation, [overall], fixes
            )


def _uneven_micro_batches(config: Config, sections: list[str]) -> Iterator[Finding]:
    for section in sections:
        per_gpu = _micro_names(section)[1]
        if is_static(config, section) and config.is_on(per_gpu):
            rows, size = _rows_a_gpu(config, section), config.size(per_gpu)
            if rows % size:
                title = (
                    f"The {_WHO[section]}'s micro-batch of {size} does not divide "
                    f"{count(rows, 'sequence')}"
                )
                explanation = (
                    "That is one GPU's share. Validation lets it through, and a worker fails."
                )
                fixes = [setting(config, per_gpu, n) for n in fitting(rows, size)]
                yield fault(
                    config, "uneven-micro-batch", "batch-size", title, explanation, [per_gpu], fixes
                )


@RULES.rule(since=(0, 4))
def update_micro_batches_divide(config: Config) -> Iterator[Finding]:
    yield from _uneven_micro_batches(config, trained_sections(config))


@RULES.rule(since=(0, 8))
def log_prob_micro_batches_divide(config: Config) -> Iterator[Finding]:
    yield from _uneven_micro_batches(config, [s for s in _passes(config) if s in {REF, ROLLOUT}])


@RULES.rule(since=(0, 9))
def actor_and_rollout_batch_alike(config: Config) -> Iterator[Finding]:
    name = f"{ROLLOUT}.log_prob_use_dynamic_bsz"
    if is_static(config) != is_static(config, ROLLOUT):
        title = "The actor and the log-prob pass disagree on dynamic batching"
        fixes = [setting(config, name, not is_static(config))]
        explanation = "A worker asserts that they agree, and gives no message."
        yield fault(config, "dynamic-mismatch", "batch-size", title, explanation, [name], fixes)


@RULES.rule()
def token_budgets_hold_a_sequence(config: Config) -> Iterator[Finding]:
    longest = longest_sequence(config)
    for section in _passes(config):
        name = (
            f"{section}.{'log_prob' if section in {REF, ROLLOUT} else 'ppo'}_max_token_len_per_gpu"
        )
        is_own = section not in {REF, ROLLOUT} or config.is_given(name)
        if is_own and not is_static(config, section) and (ranks := data_parallel(config)):
            context = config.size_or(f"{ACTOR}.megatron.context_parallel_size", 1)
            split = context if is_megatron(config) else gpu_total(config) // ranks
            if (budget := config.size(name)) * split < longest:
                title = (
                    f"The {_WHO[section]}'s budget of {budget:,} tokens is below the longest "
                    "sequence"
                )
                explanation = (
                    f"A step fails as soon as a sequence exceeds it, and they may have {longest:,}."
                )
                fixes = [setting(config, name, math.ceil(longest / split))]
                # Newer workers measure the sequences that came, not the limit.
                severity = "error" if config.schema.is_before(0, 8) else "warning"
                yield fault(
                    config,
                    "token-budget",
                    "sequence-length",
                    title,
                    explanation,
                    [name],
                    fixes,
                    severity,
                )
