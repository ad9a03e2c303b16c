"""Tells whether the checkpoint to resume from was saved by another model."""

import json
from contextlib import suppress
from pathlib import Path

from ...triage.core.findings import Finding, Fix
from ...triage.core.roles import Role
from ..frameworks.model_shapes import Model, model_on_disk
from ..host.small_files import read_small
from ..options.config import Config
from ..options.rules import finding, manual_fix
from ..outputs.checkpoints import ResumeSource

# Where the Trainer, verl and EasyR1 put the model's config in a checkpoint.
_CONFIG_FOLDERS = ("", "actor/huggingface", "actor", "huggingface")
# With one of these, the model that is built is not the one that its config describes.
_RESHAPING = ("config_overrides", "config_name", "hidden_size", "num_hidden_layers", "_heads")


def other_model_findings(config: Config, source: ResumeSource) -> list[Finding]:
    name = str(config.maybe(Role.MODEL) or "")
    model = model_on_disk(config, name) if name else None
    saved = _saved_model(config, source.path) if model else None
    if not model or not saved or not (differences := _differences(saved, model)):
        return []
    if any(option.endswith(_RESHAPING) and config.maybe(option) for option in config.set_names()):
        return []
    spec = config.spec.checkpoints
    changes = {source.option: None} if source.option else {}
    fixes = [manual_fix("Use the model that saved it", "Or name another checkpoint.")]
    if not source.option:
        fixes = [manual_fix("Use another output folder", "A new experiment name gives one.")]
    elif not (spec and spec.named_if):
        detail = "No checkpoint is loaded."
        fixes.insert(0, Fix("Start from scratch", detail, "changes-training", changes))
    return [
        finding(
            config,
            "resume-other-model",
            "checkpoint",
            "The checkpoint to resume from is another model's",
            f"The run would resume from `{source.path}`, which does not fit `{name}`: "
            f"{'; '.join(differences)}.",
            options=[source.option or Role.OUTPUT_FOLDER, Role.MODEL],
            fixes=fixes,
        )
    ]


def _saved_model(config: Config, checkpoint: Path) -> Model | None:
    names = [str(checkpoint / folder) for folder in _CONFIG_FOLDERS]
    # A LoRA checkpoint only names its model.
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        adapter = json.loads(read_small(checkpoint / "adapter_config.json"))
        names.append(str(adapter["base_model_name_or_path"]))
    return next(filter(None, (model_on_disk(config, name) for name in names)), None)


def _differences(saved: Model, model: Model) -> list[str]:
    """Leaves out the vocabulary, since scripts add tokens."""
    pairs: dict[str, tuple[object, object]] = {
        "the hidden size is": (saved.hidden, model.hidden),
        "the number of layers is": (saved.layers, model.layers),
        "the number of heads is": (saved.heads, model.heads),
        "the number of key-value heads is": (saved.key_value_heads, model.key_value_heads),
    }
    # A multimodal model's text part is saved under a longer name.
    shorter, longer = sorted((str(item.model_type or "") for item in (saved, model)), key=len)
    if shorter and not longer.startswith(f"{shorter}_"):
        pairs["the architecture is"] = (saved.model_type, model.model_type)
    return [
        f"{noun} {old} in the checkpoint and {new} in the model"
        for noun, (old, new) in pairs.items()
        if old != new
    ]
