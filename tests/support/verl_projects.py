"""Our own miniatures of projects that are built on verl, each in the real project's layout."""

import sys

from trainmedic.launcher.settings import Settings

from .checking import words, write_files, write_verl


def entry_point(config_path, config_name, *lines):
    decorator = f"@hydra.main(config_path={config_path!r}, config_name={config_name!r})"
    return "\n".join(["import hydra", *lines, decorator, "def main(config): raise SystemExit"])


# Like Search-R1, a fork of verl 0.1 whose micro-batch sizes count over all GPUs.
EARLY_FORK = {
    "verl/__init__.py": "",
    "verl/trainer/main_ppo.py": entry_point("config", "ppo_trainer"),
    "verl/trainer/config/ppo_trainer.yaml": """
        data: {train_batch_size: 64, max_prompt_length: 512, max_response_length: 512}
        actor_rollout_ref:
          model: {path: org/tiny, enable_gradient_checkpointing: false, override_config: {}}
          actor:
            ppo_mini_batch_size: 64
            ppo_micro_batch_size: 16
            use_dynamic_bsz: false
            use_kl_loss: false
            fsdp_config: {param_offload: false, optimizer_offload: false}
          ref: {log_prob_micro_batch_size: 16, log_prob_use_dynamic_bsz: false}
          rollout:
            n: 1
            n_agent: 1
            tensor_model_parallel_size: 1
            gpu_memory_utilization: 0.5
            log_prob_micro_batch_size: 16
            log_prob_use_dynamic_bsz: false
        critic:
          model: {path: org/tiny}
          ppo_mini_batch_size: ${actor_rollout_ref.actor.ppo_mini_batch_size}
          ppo_micro_batch_size: 16
          use_dynamic_bsz: false
        algorithm: {adv_estimator: gae}
        trainer: {nnodes: 1, n_gpus_per_node: 8, save_freq: 5, logger: [console]}
        """,
}

_READY = """
        algorithm: {adv_estimator: grpo}
        actor_rollout_ref:
          actor: {ppo_mini_batch_size: 32, ppo_micro_batch_size_per_gpu: 1}
          rollout: {name: vllm, log_prob_micro_batch_size_per_gpu: 1}"""

PROJECTS = {
    # Like DAPO, a recipe that finds verl's config by a path from the working folder.
    "recipe/dapo/main_dapo.py": entry_point(
        "config", "dapo_trainer", "from verl.utils.config import validate_config"
    ),
    "recipe/dapo/config/dapo_trainer.yaml": f"""{_READY}
        hydra: {{searchpath: ["file://verl/trainer/config"]}}
        defaults: [ppo_trainer, _self_]
        reward_model:
          profiler: {{enable: false}}
          overlong_buffer: {{enable: false, len: 0}}
        """,
    # Like RAGEN, a script whose configs build on each other, and which forms its own groups.
    "train.py": entry_point("config", "base", "from agents import AgentTrainer, RolloutWorker"),
    "config/puzzle.yaml": "defaults: [base]",
    "config/base.yaml": f"""{_READY}
        defaults: [ppo_trainer, _self_]
        es_manager: {{train: {{group_size: 16}}}}
        """,
    # Like rllm, a script whose config is in a package, and takes verl's through a config group.
    "cookbook/train.py": entry_point(
        "pkg://rllm.config", "unified", "KEY = 'verifiers.env_id'", "from rllm import AgentTrainer"
    ),
    "rllm/__init__.py": "",
    "rllm/config/unified.yaml": """
        defaults: [{backend: verl}, _self_]
        hydra: {searchpath: ["pkg://verl.trainer.config"]}
        rllm: {rollout: {n: 4}, data: {train_batch_size: 8}}
        """,
    "rllm/config/backend/verl.yaml": f"""
        # @package _global_{_READY}
        defaults: [/ppo_trainer, _self_]
        """.lstrip("\n"),
    "rllm/config/backend/hosted.yaml": "# @package _global_\nmodel: {name: tiny}",
    "wrapper.py": "from verl.trainer.main_ppo import main\nmain()",
    # Only running it would show which config it has.
    "computed.py": "import os\nfrom agents import start\nstart(os.environ['CONFIG'])",
    "other/train.py": entry_point("conf", "config"),
    "other/conf/config.yaml": "lr: 0.1",
}


def write_projects(top):
    write_files(write_verl(top), PROJECTS)
    return top


def project(folder, text, **settings):
    return Settings((sys.executable, *words(text)), str(folder), **settings)
