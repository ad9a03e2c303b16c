"""Holds a LLaMA-Factory run against this machine: the installed templates, and its GPUs."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from ....triage.core.findings import Finding, Fix
from ....triage.core.near_misses import closest
from ....triage.core.roles import Role
from ...host.small_files import exists
from ...options.config import Config
from ...options.data_files import READABLE, data_file, file_findings
from ...options.rules import Rules, finding, manual_fix, set_option
from ..hf_trainer.local_rules import installed, no_gpu
from ..hf_trainer.processes import gpus_here, has_only_cpu
from ..hf_trainer.script_text import script_source
from .commands import train_at
from .data_rules import local_entries
from .options import template_of_model, templates
from .reading import is_enabled

RULES = Rules("LLaMA-Factory")

_TEMPLATE, _FORCE = "template", "FORCE_TORCHRUN"
# The columns that each format reads from every row, with their names where an entry maps none.
_COLUMNS = {
    "alpaca": {"prompt": "instruction", "query": "input", "response": "output"},
    "sharegpt": {"messages": "conversations"},
    "openai": {"messages": "conversations"},
}


@RULES.rule()
def the_template_exists(config: Config) -> Iterator[Finding]:
    name, script = config.text(_TEMPLATE), config.maybe(Role.SCRIPT)
    adds_its_own = script and "register_template" in script_source(config.path(str(script)))
    if not name or not config.schema.folder or adds_its_own:
        return
    folder = Path(config.schema.folder)
    known = templates(folder)
    if not known.every or name in known.every:
        return
    # A multimodal template fails on a text model, so it needs a much closer name.
    meant = (
        closest(name, known.every, 0.9)
        or template_of_model(folder, str(config.maybe(Role.MODEL)))
        or closest(name, known.for_text)
    )
    own = "LLaMA-Factory then builds one from the tokenizer's chat template."
    fixes = [set_option(config, _TEMPLATE, None, own)]
    if meant:
        fixes.insert(0, set_option(config, _TEMPLATE, meant, "See that it fits the model."))
    title, explanation = f"There is no template {name[:80]}", "`data/template.py` registers them."
    yield finding(
        config, "unknown-template", "config", title, explanation, options=[_TEMPLATE], fixes=fixes
    )


@RULES.rule()
def deepspeed_gets_torchrun(config: Config) -> Iterator[Finding]:
    is_distributed = any(is_enabled(config, name) for name in (_FORCE, "USE_RAY", "USE_MCA"))
    if not train_at(config.settings.command) or not config.is_on("deepspeed") or is_distributed:
        return
    if gpus_here(config) == 1 or has_only_cpu(config, installed(config)):
        detail = "What is learned stays the same."
        yield finding(
            config,
            "needs-torchrun",
            "config",
            "DeepSpeed needs torchrun, also on one GPU",
            "LLaMA-Factory starts torchrun by itself only for several GPUs.",
            options=[_FORCE],
            fixes=[Fix(f"Set {_FORCE}=1", detail, "safe", env={_FORCE: "1"})],
        )


@RULES.rule()
def pure_bf16_has_a_gpu(config: Config) -> Iterator[Finding]:
    if config.is_on("pure_bf16") and has_only_cpu(config, installed(config)):
        effect = "The CPU then trains in full precision."
        yield no_gpu(config, "pure_bf16", set_option(config, "pure_bf16", "false", effect))


@RULES.rule()
def listed_files_are_usable(config: Config) -> Iterator[Finding]:
    for option, path, entry in local_entries(config):
        if path.suffix not in READABLE or not exists(path):
            continue
        data = data_file(path)
        yield from file_findings(config, data, option)
        if data.columns and (absent := [n for n in _read_columns(entry) if n not in data.columns]):
            advice = 'Give its entry in dataset_info.json `"columns": {"prompt": "yours", …}`.'
            yield finding(
                config,
                "missing-column",
                "data",
                f"{path.name} has no column {absent[0]}",
                f"It has {', '.join(data.columns[:20])}.",
                options=[option],
                fixes=[manual_fix("Map its columns", advice)],
            )


def _read_columns(entry: Mapping[str, Any]) -> list[str]:
    usual = _COLUMNS.get(str(entry.get("formatting", "alpaca")), {})
    given = entry.get("columns", usual)
    names = cast(dict[str, object], given) if isinstance(given, dict) else {}
    keys = (key for key in usual if key != "response" or not entry.get("ranking"))
    return [str(names[key]) for key in keys if names.get(key)]
