"""Holds a Trainer run against this machine: its GPUs, its packages and its files."""

import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from ....triage.core.errors import UserError
from ....triage.core.findings import Finding, Fix
from ....triage.core.near_misses import closest
from ....triage.core.roles import Role
from ...host.near_paths import nearest_path
from ...host.probes import Packages, packages
from ...host.small_files import exists, read_small
from ...options.config import Config, Unknown
from ...options.missing_paths import missing_file
from ...options.rules import Rules, finding, set_option
from ...settings import is_python
from .processes import OTHER_DEVICE_MODULES, has_only_cpu
from .schema import api_version_of
from .traits import TRANSFORMERS, Need, trainer_of

RULES = Rules()

_NEEDS = (
    Need("use_vllm", "vllm", "vllm", instead="false"),
    Need("use_liger_kernel", "liger_kernel", "liger-kernel", instead="false"),
    Need("deepspeed", "deepspeed", "deepspeed"),
    Need(Role.ATTENTION, "flash_attn", "flash-attn", "flash_attention_2", instead="sdpa"),
    Need("attn_impl", "flash_attn", "flash-attn", "flash_attn", instead="sdpa"),
    Need("quant_method", "bitsandbytes", "bitsandbytes", "bnb"),
)
_BITSANDBYTES_OPTIMIZER = re.compile(r"paged_.*|.*bnb.*|(?:adamw|lion|ademamix)_8bit|lion_32bit")
_BITSANDBYTES = ("bnb", "bitsandbytes")  # as LLaMA-Factory has named that method
# The modules that each logger can work with. The first names its package.
_LOGGER_MODULES = {
    "tensorboard": ("tensorboard", "tensorboardX"),
    **{
        name: (name,)
        for name in ("wandb", "mlflow", "comet_ml", "neptune", "trackio", "swanlab", "clearml")
    },
    **{name: (name,) for name in ("codecarbon", "dagshub", "dvclive")},
}
_ALWAYS_ASKED = (
    *OTHER_DEVICE_MODULES,
    *(module for modules in _LOGGER_MODULES.values() for module in modules),
    *("bitsandbytes", "kernels"),
)
_GPU_SWITCHES = ("tf32", "use_vllm", "use_liger_kernel")
# The value that avoids a package which saves GPU memory, and how that changes the training.
_WITHOUT_GPU = {
    "deepspeed": (None, "The optimizer and the schedule in DeepSpeed's file no longer apply."),
    "optim": ("adamw_torch", "Its updates can differ from the chosen optimizer's."),
    **dict.fromkeys(("load_in_4bit", "load_in_8bit"), ("false", "The weights are not quantized.")),
}
_OWN_LAUNCHERS = {"torchrun", "accelerate", "deepspeed"}


def installed(config: Config) -> Packages:
    """Returns the run's packages, or raises Unknown if it may run in another environment."""
    framework, settings = trainer_of(config), config.settings
    program = Path(settings.command[0]).name
    is_direct = is_python(program) or program in {*_OWN_LAUNCHERS, *framework.commands}
    if not is_direct or settings.pre_command.strip():
        raise Unknown(TRANSFORMERS)
    modules = (need.module for need in (*_NEEDS, *framework.needs))
    try:
        found = packages(settings, (*_ALWAYS_ASKED, *modules))
    except UserError:
        raise Unknown(TRANSFORMERS) from None
    if TRANSFORMERS not in found.folders:  # another check says so
        raise Unknown(TRANSFORMERS)
    return found


@RULES.rule()
def bf16_has_a_gpu(config: Config) -> Iterator[Finding]:
    is_replaced = config.is_on("fp16") and not config.is_set("bf16")
    names = [name for name in ("bf16", "bf16_full_eval") if config.maybe(name) is True]
    if not names or is_replaced or config.get(Role.ON_CPU):
        return
    found = installed(config)
    version = api_version_of(found.versions.get(TRANSFORMERS))
    if has_only_cpu(config, found) and (version is None or version >= (4, 52)):
        on_cpu = {config.name(Role.ON_CPU): "true"}
        changes = dict.fromkeys(names, "false")
        yield no_gpu(
            config,
            names[0],
            Fix("Train on the CPU", "That is much slower than a GPU.", "safe", on_cpu),
            Fix(
                "Turn bf16 off",
                "The CPU then trains in full precision.",
                "changes-training",
                changes,
            ),
        )


@RULES.rule()
def gpu_features_have_a_gpu(config: Config) -> Iterator[Finding]:
    values = {name: "false" for name in _GPU_SWITCHES if config.maybe(name) is True}
    if str(config.maybe(Role.ATTENTION)).startswith(("flash_attention", "flash_attn")):
        values[config.name(Role.ATTENTION)] = "sdpa"
    if values and has_only_cpu(config, installed(config)):
        for name, off in values.items():
            if not _lacks_package(config, name):
                yield no_gpu(config, name, set_option(config, name, off))


def _lacks_package(config: Config, name: str) -> bool:
    return any(config.name(need.option) == name for need in _unmet_needs(config))


def no_gpu(config: Config, name: str, *fixes: Fix) -> Finding:
    origin = "" if config.is_set(name) else " by default"
    explanation = f"`{name}` is `{config.text(name)}`{origin}, and the run sees no GPU."
    title = f"{name} needs a GPU"
    return finding(
        config, "needs-gpu", "resources", title, explanation, options=[name], fixes=fixes
    )


@RULES.rule()
def needed_packages_are_installed(config: Config) -> Iterator[Finding]:
    for need in _unmet_needs(config):
        name, fixes = config.name(need.option), [_install(need.package)]
        is_on_cpu = has_only_cpu(config, installed(config))
        if need.instead:
            is_useless = is_on_cpu and name in {*_GPU_SWITCHES, config.name(Role.ATTENTION)}
            fixes = [set_option(config, name, need.instead), *([] if is_useless else fixes)]
        elif is_on_cpu and name in _WITHOUT_GPU:
            fixes.insert(0, set_option(config, name, *_WITHOUT_GPU[name]))
        yield _no_package(config, name, need.package, fixes)


def _unmet_needs(config: Config) -> Iterator[Need]:
    needs = [need for need in (*_NEEDS, *trainer_of(config).needs) if _applies(config, need)]
    if _BITSANDBYTES_OPTIMIZER.fullmatch(str(config.maybe("optim"))):
        needs.append(Need("optim", "bitsandbytes", "bitsandbytes"))
    if config.maybe("quantization_bit") and config.maybe("quantization_method") in _BITSANDBYTES:
        needs.append(Need("quantization_bit", "bitsandbytes", "bitsandbytes"))
    for need in needs:
        present = installed(config).folders
        is_fetched = need.module == "flash_attn" and "kernels" in present  # from the Hub
        if need.module not in present and not is_fetched:
            yield need


def _applies(config: Config, need: Need) -> bool:
    value = config.maybe(need.option)
    if config.name(need.option) not in config.schema.fields and config.schema.is_complete:
        return False
    return bool(value) if need.value is None else value == need.value


def _install(package: str) -> Fix:
    detail = "It goes into an overlay, and your environment stays as it is."
    return Fix(f"Install {package} for this run", detail, "needs-trust", packages=(package,))


def _no_package(config: Config, name: str, package: str, fixes: list[Fix]) -> Finding:
    title = f"{name} needs {package}, which is not installed"
    explanation = f"`{name}` is `{config.text(name)}`, and `{config.settings.python}` lacks it."
    return finding(
        config, "needs-package", "dependency", title, explanation, options=[name], fixes=fixes
    )


@RULES.rule()
def loggers_exist_and_are_installed(config: Config) -> Iterator[Finding]:
    given, name = config.texts(Role.LOGGER), config.name(Role.LOGGER)
    if not given or given in (["none"], ["all"]):
        return
    found = installed(config)
    known = _known_loggers(found.folders[TRANSFORMERS], found.versions.get(TRANSFORMERS))
    for logger in given:
        others = [other for other in given if other != logger]
        modules = _LOGGER_MODULES.get(logger, ())
        if known and logger not in known and logger not in _LOGGER_MODULES:
            meant = closest(logger, known, 0.7)
            fixes = [_set_loggers(config, [meant, *others] if meant else others)]
            title, explanation = f"There is no logger {logger}", f"There are {', '.join(known)}."
            yield finding(
                config, "bad-logger", "config", title, explanation, options=[name], fixes=fixes
            )
        elif modules and not found.folders.keys() & modules:
            fixes = [_set_loggers(config, others), _install(modules[0].replace("_", "-"))]
            yield _no_package(config, name, modules[0], fixes)


@lru_cache(maxsize=8)
def _known_loggers(folder: str, _version: str | None) -> list[str]:
    source = read_small(Path(folder, "integrations/integration_utils.py"))
    table = source.partition("\nINTEGRATION_TO_CALLBACK = {")[2].partition("}")[0]
    return re.findall(r'"(\w+)":', table)


def _set_loggers(config: Config, loggers: list[str]) -> Fix:
    field = config.schema.fields.get(config.name(Role.LOGGER))
    kept = loggers if field and field.type == "list" else loggers[:1]  # all that a flag can give
    return set_option(config, Role.LOGGER, shlex.join(kept) or "none")


@RULES.rule()
def the_checkpoint_exists(config: Config) -> Iterator[Finding]:
    value = config.get(Role.RESUME)
    if not value or (isinstance(value, str) and exists(config.path(value))):
        return
    newest = _newest_checkpoint(config)
    is_switch = str(value).lower() in {"true", "latest", "last", "auto"}
    if value is True and newest:
        return
    near = None if is_switch else nearest_path(config.settings.folder, str(value))
    is_step_guessed = near and Path(near).name != Path(str(value)).name
    meant = (newest or near) if is_step_guessed or not near else near
    unset, detail = {config.name(Role.RESUME): None}, "No checkpoint is loaded."
    fixes = [Fix("Start from scratch", detail, "changes-training", unset)]
    if meant:
        path = {config.name(Role.RESUME): config.syntax.quote(meant)}
        detail = "See that this is the checkpoint that you meant."
        fixes.insert(0, Fix(f"Resume from {meant}", detail, "changes-training", path))
    explanation = f"There is no `{config.path(str(value))}`."
    if is_switch:
        explanation = "The output folder has none." if value is True else "It takes a path."
    yield finding(
        config,
        "missing-checkpoint",
        "checkpoint",
        "The checkpoint to resume from does not exist",
        explanation,
        options=[Role.RESUME],
        fixes=fixes,
        # A script's own code may give these words a meaning.
        severity="warning" if is_switch and config.has(Role.SCRIPT) else "error",
    )


def _newest_checkpoint(config: Config) -> str | None:
    """Returns the newest folder that has the file which the Trainer writes last."""
    output = str(config.maybe(Role.OUTPUT_FOLDER) or ".")
    states = config.home_path(output).glob("checkpoint-*/trainer_state.json")
    numbers = (state.parent.name.partition("-")[2] for state in states)
    steps = [int(number) for number in numbers if number.isdecimal()]
    return str(Path(output, f"checkpoint-{max(steps)}")) if steps else None


@RULES.rule()
def deepspeeds_file_exists(config: Config) -> Iterator[Finding]:
    text = config.get("deepspeed")
    if isinstance(text, str) and text.endswith(".json") and not exists(config.path(text)):
        yield missing_file(config, "DeepSpeed config", text, "deepspeed")
