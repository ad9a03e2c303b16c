"""Trains an RLlib algorithm through Tune. It needs Ray with RLlib, and nothing of Trainmedic.

--algorithm NAME, --env NAME (or MODULE:CLASS), --name NAME, --output FOLDER, --save_every N,
--keep N, --cpus N, --resume CHECKPOINT
--stop.METRIC VALUE     ends the run once a metric reaches the value
--METHOD.NAME VALUE     calls config.METHOD(NAME=VALUE); a value is JSON, or else text
"""

from __future__ import annotations

import importlib
import json
import os
import secrets
import site
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

STOP_METRICS = {"episode_return_mean": "env_runners/episode_return_mean"}
PRINTED = {
    "reward/mean": "env_runners/episode_return_mean",
    "env_steps": "num_env_steps_sampled_lifetime",
}


def parse(words: list[str]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    rest = iter(words)
    for word in rest:
        name, equals, text = word.partition("=")
        value = text if equals else next(rest, None)
        if not name.startswith("--") or value is None:
            sys.exit(f"{word} is not --NAME VALUE.\n\n{__doc__}")
        options[name[2:]] = value
        with suppress(ValueError):
            is_word = value in ("True", "False")
            options[name[2:]] = json.loads(value.lower() if is_word else value)
    return options


def start_ray(ray: Any, cpus: int | None, scratch: Path) -> None:
    """A Ray of its own stays on loopback and contacts nothing."""
    if os.environ.get("RAY_ADDRESS", "local") != "local":
        ray.init()
        return
    # Unless HOME holds this file, Ray asks three clouds' metadata services, even with statistics
    # off. Only Ray's own servers get that HOME; the workers get the real one back.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}\n")
    home = str(Path.home())
    os.environ.update(HOME=str(scratch), PYTHONUSERBASE=site.getuserbase())
    try:
        ray.init(
            address="local",
            num_cpus=cpus,
            include_dashboard=False,
            resources={"TPU": 0},  # or it would ask about a TPU too
            runtime_env={"env_vars": {"HOME": home}},
        )
    finally:
        os.environ["HOME"] = home


def build_config(options: dict[str, Any]) -> Any:
    algorithm = options.get("algorithm", "PPO")
    config = importlib.import_module("ray.tune.registry").get_trainable_cls(algorithm)
    config = config.get_default_config()
    env = options.get("env", "CartPole-v1")
    module, _, name = env.partition(":")
    if name.isidentifier():
        env = getattr(importlib.import_module(module), name)
    config.environment(env)
    for key, value in options.items():
        method, _, name = key.partition(".")
        if name and method != "stop":
            getattr(config, method)(**{name: value})
    return config


def train(options: dict[str, Any]) -> int:
    tune: Any = importlib.import_module("ray.tune")
    flatten = importlib.import_module("ray.tune.utils").flatten_dict

    class Progress(tune.Callback):
        def on_trial_result(
            self, iteration: int, trials: Any, trial: Any, result: Any, **_: Any
        ) -> None:
            flat = flatten(result)
            known = (f"{name}:{flat[key]:g}" for name, key in PRINTED.items() if key in flat)
            print(" - ".join([f"step:{result['training_iteration']}", *known]), flush=True)

    config = build_config(options)
    stop = {key[5:]: value for key, value in options.items() if key.startswith("stop.")}
    resume = options.get("resume")
    results = tune.run(
        config.algo_class,
        config=config,
        name=str(options.get("name", "rllib")),
        storage_path=str(Path(options.get("output", "rllib_results")).absolute()),
        stop={STOP_METRICS.get(name, name): value for name, value in stop.items()},
        checkpoint_config=tune.CheckpointConfig(
            checkpoint_frequency=options.get("save_every", 10),
            num_to_keep=options.get("keep"),
            checkpoint_at_end=True,
        ),
        restore=resume and str(Path(resume).absolute()),
        callbacks=[Progress()],
        verbose=0,
    )
    return 0 if all(trial.status == "TERMINATED" for trial in results.trials) else 1


def main() -> int:
    options = parse(sys.argv[1:])
    sys.path[0] = str(Path.cwd())  # where the user's environment class is
    if os.environ.get("RAY_ADDRESS", "local") == "local":
        os.environ.update(
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # makes loopback the node's address on Linux too
            RAY_USAGE_STATS_ENABLED="0",
            RAY_USAGE_STATS_REPORT_URL="disabled",
            RAY_AUTH_TOKEN=secrets.token_hex(32),  # or Ray would look for one under either HOME
        )
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    ray: Any = importlib.import_module("ray")
    with tempfile.TemporaryDirectory(prefix="rllib-") as scratch:
        start_ray(ray, options.get("cpus"), Path(scratch))
        try:
            return train(options)
        finally:
            ray.shutdown()


if __name__ == "__main__":
    sys.exit(main())
