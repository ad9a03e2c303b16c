"""Validates an RLlib algorithm's config and steps its environment, without Ray."""

from __future__ import annotations

import importlib
import sys
from functools import partial
from typing import Any, NoReturn

from .. import events
from ..hooks import after_import, wrap
from ..plan import Plan
from . import environments, torch_program
from .calls import Function, forwarded, intercept

_SAMPLED_STEPS = 8


def prepare(plan: Plan) -> None:
    after_import("ray", _go_on_without_ray)
    after_import("ray.tune", _replace_tune)
    after_import("ray.tune.trainable.trainable", partial(_stop_before_the_workers, plan))


def _go_on_without_ray(ray: Any) -> None:
    refuse = ray.init  # the guard's

    def init(*args: Any, **kwargs: Any) -> None:
        if sys._getframe(1).f_globals["__name__"].startswith("ray."):  # pyright: ignore[reportPrivateUsage]
            refuse(*args, **kwargs)  # Ray starts itself for the first task or actor

    def check_connected(*_: Any) -> NoReturn:
        events.give_up("The program uses Ray here, which a dry run never starts.")

    ray.init = init
    wrap(ray._private.worker.Worker, "check_connected", check_connected)


def _replace_tune(tune: Any) -> None:
    def run(original: Function, *args: Any, **kwargs: Any) -> Any:
        _start_trial(args[0] if args else kwargs.get("run_or_experiment"), kwargs.get("config"))
        return original(*args, **kwargs)

    def make_tuner(original: Function, tuner: Any, *args: Any, **kwargs: Any) -> None:
        _start_trial(args[0] if args else kwargs.get("trainable"), kwargs.get("param_space"))
        original(tuner, *args, **kwargs)

    intercept(tune, "run", run)
    intercept(tune.Tuner, "__init__", make_tuner)


def _start_trial(trainable: Any, space: Any) -> None:
    """Builds the algorithm of the first trial, as Tune would. It returns for other trainables."""
    events.enter("options", "Validating the algorithm's config")
    if isinstance(trainable, str):
        trainable = importlib.import_module("ray.tune.registry").get_trainable_cls(trainable)
    if isinstance(trainable, type) and hasattr(trainable, "get_default_config"):
        values: Any = space.to_dict() if hasattr(space, "to_dict") else space or {}
        generator = importlib.import_module("ray.tune.search.variant_generator")
        _, first = next(generator.generate_variants({"config": values}))
        forwarded(trainable)(config=first["config"])


def _stop_before_the_workers(plan: Plan, module: Any) -> None:
    """An algorithm has merged and validated its config by the time it calls its base class."""

    def start(original: Function, trainable: Any, *args: Any, **kwargs: Any) -> None:
        if hasattr(trainable, "env_creator"):
            _try_algorithm(plan, trainable, kwargs.get("config") or args[0])
        original(trainable, *args, **kwargs)

    def validate(original: Function, config: Any) -> None:
        events.enter("options", "Validating the algorithm's config")
        original(config)

    wrap(module.Trainable, "__init__", start)
    after_import(
        "ray.rllib.algorithms.algorithm_config",
        lambda configs: wrap(configs.AlgorithmConfig, "validate", validate),
    )


def _try_algorithm(plan: Plan, algorithm: Any, config: Any) -> NoReturn:
    torch_program.go_on_after_steps()
    events.passed("options", f"{type(algorithm).__name__} validated its config.")
    events.passed("environment", "The program imported its packages.")
    if config.env is None:
        events.give_up("The config names no environment. A dry run reads no offline episodes.")
    events.enter("data", "Making the environment")
    env = _make_environment(algorithm, config)
    # A module or a connector of the user's may never choose some of the actions.
    is_restricted = config._rl_module_spec or config._module_to_env_connector
    events.enter("data", "Stepping the environment", is_certain=not is_restricted)
    if not environments.try_environment(env):
        events.finish()
    events.passed("code", "It ran up to where the algorithm starts its workers.")
    if not plan.has_second_stage:
        events.unchecked("model", "The second stage was turned off.")
    elif not getattr(config, "enable_env_runner_and_connector_v2", False):
        events.unchecked("model", "A dry run builds no policy of RLlib's old API stack.")
    else:
        _sample(config)
    events.finish()


def _make_environment(algorithm: Any, config: Any) -> Any:
    registry = importlib.import_module("ray.tune.registry")
    is_name = isinstance(config.env, str)
    is_registered = is_name and registry._global_registry.contains(registry.ENV_CREATOR, config.env)
    is_new_stack = getattr(config, "enable_env_runner_and_connector_v2", False)
    if is_name and is_new_stack and not is_registered:
        return importlib.import_module("gymnasium").make(config.env, **config.env_config)
    runners = getattr(config, "num_env_runners", 0)
    context = importlib.import_module("ray.rllib.env.env_context").EnvContext(
        config.env_config, worker_index=min(1, runners), num_workers=runners
    )
    return forwarded(algorithm.env_creator)(context)


def _sample(real: Any) -> None:
    """Has the real env runner build the policy and its connectors, and act with them."""
    events.enter("model", "Sampling with the untrained policy")
    config = real.copy(copy_frozen=False)
    config.num_envs_per_env_runner, config.num_gpus_per_env_runner = 1, 0
    if config.env_runner_cls:
        runner = config.env_runner_cls
    elif config.is_multi_agent:
        runner = importlib.import_module("ray.rllib.env.multi_agent_env_runner").MultiAgentEnvRunner
    else:
        module = importlib.import_module("ray.rllib.env.single_agent_env_runner")
        runner = module.SingleAgentEnvRunner
    first = min(1, config.num_env_runners)
    runner(config=config, worker_index=first).sample(num_timesteps=_SAMPLED_STEPS)
    events.passed("model", f"The policy was built, and acted for {_SAMPLED_STEPS} steps.")
