# pyright: reportUnknownMemberType=false
"""Goes from the command line to an exit status. Whatever needs no Ray happens before Ray starts."""

import importlib.util
import io
import os
import signal
import sys
import time
from pathlib import Path

from . import checkpoints, task
from .local_ray import local_ray
from .options import Options, parse_options


def main() -> int:
    options = parse_options()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    try:
        _train(options)
    except KeyboardInterrupt:
        print("Training interrupted (KeyboardInterrupt)", file=sys.stderr)
        return 128 + signal.SIGINT
    return 0


def _train(options: Options) -> None:
    started = time.monotonic()
    print("Settings:", *(f"{name}={value}" for name, value in vars(options).items()))
    dataset = _filter_prompts(task.generate_prompts(), options.max_prompt_length)
    steps_done = checkpoints.newest_step(options.output_dir) if options.resume == "auto" else 0
    if steps_done >= options.steps:
        folder = checkpoints.folder_for(options.output_dir, steps_done)
        print(f"Training already finished: {folder} exists. Raise --steps, or use --resume never.")
        return
    _require_packages()
    if options.save_every or options.reload_at_step:
        _require_writable(options.output_dir)

    print("Starting a local Ray")
    with local_ray(actors=options.workers + 1) as scratch:
        # Imports Ray, which must first see the settings that local_ray makes.
        from .loop import Trainer

        Trainer(options, dataset, scratch).fit(steps_done)
    print(f"Training finished at step {options.steps} after {time.monotonic() - started:.1f} s")


def _filter_prompts(prompts: list[str], limit: int) -> list[str]:
    kept = [prompt for prompt in prompts if len(prompt) <= limit]
    print(
        f"Prompt filter kept {len(kept)} of {len(prompts)} rows "
        f"(max_prompt_length={limit}, longest prompt {max(map(len, prompts))} tokens)"
    )
    return kept


def _require_packages() -> None:
    for name in ("torch", "ray", "numpy"):
        if importlib.util.find_spec(name) is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def _require_writable(output_dir: Path) -> None:
    """Fails now rather than at the first save."""
    try:
        output_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(f"error: cannot use --output-dir: {error}")
    if not os.access(output_dir, os.W_OK | os.X_OK):
        sys.exit(f"error: cannot use --output-dir: Permission denied: '{output_dir}'")
