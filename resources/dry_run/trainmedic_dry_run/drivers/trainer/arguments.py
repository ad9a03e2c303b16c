"""Has the real TrainingArguments validate themselves, without what needs GPUs or a server."""

from __future__ import annotations

import dataclasses
import inspect
import os
import re
from typing import Any

from ... import events
from ...hooks import after_import
from ...plan import Plan
from ..calls import Function, intercept
from . import certainty, packages

_NEEDS = {"deepspeed": "deepspeed", "use_liger_kernel": "liger_kernel", "use_vllm": "vllm"}
_TRACKERS = {
    "tensorboard": ("tensorboard", "tensorboardX"),
    **{name: (name,) for name in ("wandb", "mlflow", "comet_ml", "swanlab", "clearml", "trackio")},
}
_BITSANDBYTES_OPTIMIZER = re.compile(r"paged_.*|.*bnb.*|(?:adamw|lion|ademamix)_8bit|lion_32bit")
_PRECISIONS = (("bf16", "fp16"), ("bf16_full_eval", "fp16_full_eval"))
_BEFORE_VALIDATION = {
    **dict.fromkeys(("torch_compile", "use_liger_kernel", "fp8"), False),
    **dict.fromkeys(("tf32", "deepspeed", "ddp_backend", "parallelism_config"), None),
    **dict.fromkeys(("torch_compile_backend", "torch_compile_mode", "fsdp_config"), None),
    "use_cpu": True,
}
_BEFORE_THE_TRAINER = {
    **dict.fromkeys(("use_vllm", "async_generate", "activation_offloading"), False),
    **dict.fromkeys(("use_transformers_paged", "use_transformers_continuous_batching"), False),
    **dict.fromkeys(("push_to_hub", "check_model", "dataloader_persistent_workers"), False),
    **dict.fromkeys(("use_liger_kernel", "use_liger_loss", "use_liger", "bf16", "fp16"), False),
    **dict.fromkeys(("log_completions_hub_repo", "dataloader_prefetch_factor"), None),
    "dataloader_multiprocessing_context": None,
    "dataloader_num_workers": 0,
}
_LAUNCHER_SWITCHES = ("ACCELERATE_USE_DEEPSPEED", "ACCELERATE_USE_FSDP", "FORCE_TORCHRUN")

_processes: int | None = 1


def install(plan: Plan) -> None:
    count_processes(plan)
    for name in (*_LAUNCHER_SWITCHES, "ACCELERATE_MIXED_PRECISION"):
        os.environ.pop(name, None)
    after_import("transformers.training_args", _patch_arguments)
    after_import("transformers.hf_argparser", _patch_parser)
    after_import("trl.scripts._hf_argparser", _patch_parser)
    after_import("accelerate.accelerator", _patch_accelerator)


def count_processes(plan: Plan | None) -> None:
    """Has the checks of batch sizes count the plan's processes, or without a plan only one."""
    global _processes
    _processes = plan.facts.get("processes") if plan else 1


def processes(args: Any = None) -> int:
    """Returns the real run's number of processes, or else one with which the batch sizes fit."""
    if _processes:
        return _processes
    if getattr(args, "generation_batch_size", None):
        return 1
    return getattr(args, "num_generations", None) or 1


def report_passed(args: Any) -> None:
    name = type(args).__name__
    if _processes is None and hasattr(args, "num_generations"):
        events.unchecked("options", "The number of processes is unknown, so the batch may not fit.")
    several = f", for {_processes} processes" if _processes and _processes > 1 else ""
    events.passed("options", f"The real {name} accepted them{several}.")


def _patch_parser(module: Any) -> None:
    for name in ("parse_args_into_dataclasses", "parse_dict"):
        parse = getattr(module.HfArgumentParser, name)
        setattr(module.HfArgumentParser, name, certainty.step("options", "Reading options")(parse))


def _patch_arguments(module: Any) -> None:
    def world_size(args: Any) -> int:
        # Elsewhere, a larger number would make it wait for the other processes.
        return processes(args) if "__post_init__" in _callers() else 1

    intercept(module.TrainingArguments, "__post_init__", _validate)
    module.TrainingArguments.world_size = property(world_size)


def _patch_accelerator(module: Any) -> None:
    def num_processes(_accelerator: Any) -> int:
        """Until TRL 0.17, it is the trainer that holds the batch size against the processes."""
        frame = inspect.currentframe()
        caller = frame and frame.f_back
        is_trainer = caller and caller.f_globals["__name__"].endswith("grpo_trainer")
        if caller and is_trainer and caller.f_code.co_name == "__init__":
            return processes(caller.f_locals.get("args"))
        return 1

    module.Accelerator.num_processes = property(num_processes)


def _callers() -> set[str]:
    names: set[str] = set()
    frame = inspect.currentframe()
    while frame:
        names.add(frame.f_code.co_name)
        frame = frame.f_back
    return names


def _validate(original: Function, args: Any) -> None:
    _require_packages(args)
    assign(args, _BEFORE_VALIDATION)
    args.fsdp = next(field.default for field in dataclasses.fields(args) if field.name == "fsdp")
    for pair in _PRECISIONS:
        if not all(getattr(args, name) for name in pair):  # both at once are still refused
            assign(args, dict.fromkeys(pair, False))
    with certainty.step("options", "Validating the options"):
        original(args)


def prepare_for_the_trainer(args: Any) -> None:
    """Turns off what has been validated, and would only now take effect."""
    _require_packages(args)
    assign(args, {**_BEFORE_THE_TRAINER, "report_to": []})


def assign(owner: Any, values: dict[str, Any]) -> None:
    """Sets those of the attributes that this version has."""
    for name, value in values.items():
        if name in vars(owner):
            setattr(owner, name, value)


def _require_packages(args: Any) -> None:
    for option, module in _NEEDS.items():
        if getattr(args, option, None):
            packages.require(option, module)
    trackers: Any = args.report_to or []
    for tracker in [trackers] if isinstance(trackers, str) else trackers:
        if tracker in _TRACKERS:
            packages.require("report_to", *_TRACKERS[tracker])
    if _BITSANDBYTES_OPTIMIZER.fullmatch(str(getattr(args.optim, "value", args.optim))):
        packages.require("optim", "bitsandbytes")
