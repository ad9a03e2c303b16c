"""Settings for each framework, and what the checks make of them."""

import shlex
import sys
import textwrap
from pathlib import Path

from trainmedic.launcher.actions.check import check_settings
from trainmedic.launcher.frameworks import framework_of, frameworks
from trainmedic.launcher.settings import Settings

VERL = """algorithm.adv_estimator=grpo data.train_batch_size=64 @model.path=org/tiny @rollout.name=vllm
@actor.ppo_mini_batch_size=32 @actor.ppo_micro_batch_size_per_gpu=4 @rollout.n=4 trainer.save_freq=5
@rollout.log_prob_micro_batch_size_per_gpu=4 trainer.n_gpus_per_node=4 trainer.logger=[console]"""

# Our own miniature of the layout that verl has had since 0.5.
_FILES = {
    "__init__.py": "raise SystemExit('imported')",
    "version/version": "0.9.1",
    "trainer/main_ppo.py": "import hydra\n@hydra.main(config_path='config', config_name='ppo_trainer')\ndef main(): ...",
    "trainer/config/model_engine/dp.yaml": "# @package _global_\nmodel_engine: dp",
    "trainer/config/model_engine/megatron.yaml": "# @package _global_\nmodel_engine: megatron",
    "trainer/config/actor/common.yaml": """
        _target_: verl.workers.config.ActorConfig
        ppo_mini_batch_size: 256
        ppo_micro_batch_size: null
        ppo_micro_batch_size_per_gpu: null
        use_dynamic_bsz: false
        ppo_max_token_len_per_gpu: 16384
        use_kl_loss: false
        kl_loss_coef: 0.001
        loss_agg_mode: token-mean
        # Passes over each batch.
        ppo_epochs: 1
        """,
    "trainer/config/actor/dp_actor.yaml": """
        defaults: [common]
        strategy: fsdp
        ulysses_sequence_parallel_size: 1
        fsdp_config: {param_offload: false, fsdp_size: -1}
        optim: {lr: 1e-6, lr_scheduler_type: constant}
        """,
    "trainer/config/actor/megatron_actor.yaml": """
        defaults: [common]
        strategy: megatron
        megatron: {tensor_model_parallel_size: 1, pipeline_model_parallel_size: 1}
        """,
    "trainer/config/ppo_trainer.yaml": """
        defaults:
          - model_engine: dp
          - actor@actor_rollout_ref.actor: ${model_engine}_actor
          - _self_
        data: {train_files: ~/train.parquet, val_files: [], prompt_key: prompt, train_batch_size: 1024,
               max_prompt_length: 512, max_response_length: 512}
        actor_rollout_ref:
          model: {path: ~/models/deepseek, use_remove_padding: true, lora_rank: 0, override_config: {},
                  enable_gradient_checkpointing: true}
          ref:
            log_prob_micro_batch_size: null
            log_prob_micro_batch_size_per_gpu: null
            log_prob_use_dynamic_bsz: ${actor_rollout_ref.actor.use_dynamic_bsz}
          rollout:
            name: ???
            mode: async
            n: 1
            temperature: 1.0
            tensor_model_parallel_size: 2
            data_parallel_size: 1
            expert_parallel_size: 1
            pipeline_model_parallel_size: 1
            gpu_memory_utilization: 0.5
            max_model_len: null
            max_num_batched_tokens: 8192
            enable_chunked_prefill: true
            enforce_eager: false
            free_cache_engine: true
            agent: {num_workers: 8}
            val_kwargs: {do_sample: false}
            log_prob_micro_batch_size: null
            log_prob_micro_batch_size_per_gpu: null
            log_prob_use_dynamic_bsz: ${oc.select:actor_rollout_ref.actor.use_dynamic_bsz,false}
        critic:
          enable: null
          model: {path: ~/models/deepseek}
          use_dynamic_bsz: ${actor_rollout_ref.actor.use_dynamic_bsz}
          ppo_mini_batch_size: ${actor_rollout_ref.actor.ppo_mini_batch_size}
          ppo_micro_batch_size: null
          ppo_micro_batch_size_per_gpu: ${oc.select:.ppo_micro_batch_size,null}
        algorithm: {adv_estimator: gae, use_kl_in_reward: false}
        custom_reward_function: {path: null, name: null}
        trainer:
          nnodes: 1
          n_gpus_per_node: 8
          save_freq: -1
          max_actor_ckpt_to_keep: null
          logger: [console, wandb]
          project_name: p
          experiment_name: e
          resume_mode: auto
          resume_from_path: null
          default_local_dir: checkpoints/${trainer.project_name}/${trainer.experiment_name}
        """,
    "workers/config/actor.py": """
        class AdvantageEstimator:
            GAE = "gae"
            GRPO = "grpo"


        class ActorConfig:
            NAMES
            hidden_knob: int = 3
        supported_backend = ["console", "wandb", "file"]
        valid_loss_agg_modes = ["token-mean", "seq-mean-token-sum"]
        config.trainer.get("read_in_code")
        """.replace(
        "NAMES",
        "; ".join(
            f"{name}: object"
            for name in """ppo_mini_batch_size ppo_micro_batch_size ppo_micro_batch_size_per_gpu
            use_dynamic_bsz strategy fsdp_config optim megatron""".split()  # noqa: SIM905
        ),
    ),
}
_VERSIONS = {
    "0.2": "",
    "0.4": "",
    "0.6": "ray_kwargs: {ray_init: {num_cpus: null}}",
    "0.8": "distillation: {enabled: false}",
    "0.9": "  use_v1: true\nreward: {custom_reward_function: {path: null, name: compute_score}}",
}


EASYR1 = {
    "verl/__init__.py": '__version__ = "0.3.2"\nraise SystemExit',
    "verl/trainer/config.py": '''
        class Actor:
            global_batch_size: int = 256
            """Prompts an update."""
            kl_coef: float = field(default=0.0, init=False)
        class Worker:
            actor: Actor = field(default_factory=Actor)
        class Trainer:
            experiment_name: str = "demo"
            save_checkpoint_path: Optional[str] = None
            find_last_checkpoint: bool = True
            logger: Tuple[str] = ("console",)
            extra: dict[str, Any] = field(default_factory=dict)
        class PPOConfig:
            worker: Worker = field(default_factory=Worker)
            trainer: Trainer = field(default_factory=Trainer)
        ''',
    "mine.yaml": "worker: {actor: {global_batch_size: 128}}",
    "old.yaml": "worker: {reward_type: batch}",
}


MODEL = {
    "hidden_size": 896,
    "intermediate_size": 4864,
    "num_hidden_layers": 24,
    "vocab_size": 151936,
    "num_attention_heads": 14,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
    "tie_word_embeddings": True,
}


def write_files(top, files):
    for name, text in files.items():
        Path(top, name).parent.mkdir(parents=True, exist_ok=True)
        Path(top, name).write_text(textwrap.dedent(text))


def write_verl(top, api_version="0.9"):
    write_files(top / "verl", _FILES)
    with (top / "verl/trainer/config/ppo_trainer.yaml").open("a") as config:
        config.write(_VERSIONS[api_version] + "\n")
    if api_version == "0.2":
        config = top / "verl/trainer/config/ppo_trainer.yaml"
        config.write_text(config.read_text().replace("lora_rank: 0, ", ""))
    write_files(top, {"transfer_queue/__init__.py": "", "vllm/__init__.py": ""})
    return top


def words(text):
    return tuple(shlex.split(text.replace("@", "actor_rollout_ref.")))


def verl(folder, more="", **settings):
    command = (sys.executable, "-m", "verl.trainer.main_ppo", *words(VERL), *words(more))
    return Settings(command, str(folder), **settings)


def preset(framework, name=None, changes=None, **settings):
    fresh = frameworks()[framework].new_settings(name)
    command = framework_of(fresh).with_options(fresh.command, changes or {})
    return Settings(
        **{**vars(fresh), "command": command, "interpreter": sys.executable, **settings}
    )


def found(settings, severity="error", machine=False):
    return [item for item in check(settings, machine=machine) if item.severity == severity]


def ids(settings, severity="error", machine=False):
    return [item.id for item in found(settings, severity, machine)]


def check(settings, machine=True):
    return check_settings(settings, machine=machine).findings
