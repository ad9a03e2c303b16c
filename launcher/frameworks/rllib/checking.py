"""RLlib's options and rules."""

from collections.abc import Iterator, Mapping

from ....triage.errors import UserError
from ....triage.findings import Finding
from ...adapter import Framework
from ...checking.rules import Rules, by_hand, fault, setting
from ...options.config import Config
from ...options.discovered import discovered_field, joined
from ...options.option_faults import unknown_option, value_faults
from ...options.schema import Schema, Unrunnable
from ...probes import Answer, built_from, packages, probe
from ...settings import Settings

RULES = Rules("RLlib")


def discover(framework: Framework, settings: Settings) -> Schema:
    found = packages(settings)
    if not {"ray", "gymnasium"} <= found.folders.keys():
        raise UserError(f"`{settings.python}` has no RLlib.")
    algorithm = framework.effective(settings.command, "algorithm") or ""
    answer = probe(settings, "rllib_options", algorithm, seconds=120)
    if "Unknown trainable" in answer.get("error", ""):
        raise Unrunnable(f"RLlib has no algorithm {algorithm}.")
    if "error" in answer:
        raise UserError(f"Importing RLlib failed with `{answer['error']}`.")

    def build(answer: Answer) -> Schema:
        options = {
            name: discovered_field(name, item["default"], item["help"], "text")
            for name, item in answer["options"].items()
        }
        own = {item.name: item for item in framework.fields if _is_the_drivers(item.name)}
        defaults = dict(framework.assumed_schema(settings.command).defaults)
        defaults |= {name: item["default"] for name, item in answer["options"].items()}
        return Schema(
            joined(framework.fields, options | own), defaults, True, found.versions.get("ray")
        )

    return built_from(answer, build)


def _is_the_drivers(name: str) -> bool:
    return "." not in name or name.startswith("stop.")


def findings(config: Config, renames: Mapping[str, str]) -> Iterator[Finding]:
    for name in config.given if config.schema.is_complete else ():
        if name not in config.schema.fields and not name.startswith("stop."):
            consequence = "The algorithm's config does not take it."
            yield unknown_option(config, name, str(config.given[name]), consequence, renames)
    yield from value_faults(config, is_enforced=True)
    yield from RULES.findings(config)


@RULES.rule()
def the_batch_holds_a_mini_batch(config: Config) -> Iterator[Finding]:
    batch, mini = config.size("train_batch"), config.size("mini_batch")
    if config.get("algorithm") == "PPO" and mini > batch:
        title = f"The batch of {batch} is smaller than the mini-batch of {mini}"
        fixes = [
            setting(config, "mini_batch", batch, "Each epoch then makes one update."),
            setting(config, "train_batch", mini, "Each iteration then samples more."),
        ]
        yield fault(
            config,
            "mini-batch",
            "batch-size",
            title,
            "PPO refuses that.",
            ("mini_batch", "train_batch"),
            fixes,
        )


@RULES.rule()
def the_run_ends(config: Config) -> Iterator[Finding]:
    if not any(name.startswith("stop.") for name in config.given_names()):
        fixes = [
            by_hand(
                "Give a stop condition", "Set a number of iterations or steps, a return or a time."
            )
        ]
        explanation = "It trains until you stop it."
        yield fault(
            config,
            "endless",
            "config",
            "The run has no stop condition",
            explanation,
            ["stop.training_iteration"],
            fixes,
            "warning",
        )


@RULES.rule()
def compiling_does_nothing(config: Config) -> Iterator[Finding]:
    for name in ("framework.torch_compile_learner", "framework.torch_compile_worker"):
        if config.is_on(name) and (field := config.schema.fields.get(name)):
            title = f"{field.label} may do nothing"
            yield fault(
                config,
                "ignored-option",
                "config",
                title,
                field.caveat,
                [name],
                [setting(config, name, None)],
                "warning",
            )
