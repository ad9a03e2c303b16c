"""What the frameworks call the metrics that matter most."""

from collections.abc import Collection

_LEARNER = "learners/default_policy/"
_NAMES = {
    "Reward": (
        "env_runners/episode_return_mean",
        "reward/mean",
        "training/reward",
        "critic/score/mean",
        "reward/overall",
        "reward",
        "critic/rewards/mean",
        "episode_reward_mean",
        "rewards/margins",
    ),
    "Loss": ("loss", "actor/pg_loss", "actor/loss", f"{_LEARNER}total_loss"),
    "KL": (
        "kl",
        "actor/kl",
        "actor/kl_loss",
        "actor/reward_kl_penalty",
        "critic/kl",
        "objective/kl",
        f"{_LEARNER}mean_kl_loss",
        "actor/ppo_kl",
    ),
    "Entropy": (
        "entropy",
        "actor/entropy",
        "actor/entropy_loss",
        "entropy/mean",
        f"{_LEARNER}entropy",
    ),
    "Gradient norm": (
        "grad_norm",
        "actor/grad_norm",
        f"{_LEARNER}gradients_default_optimizer_global_norm",
    ),
    "Response length": (
        "response_length/mean",
        "completions/mean_length",
        "completion_length",
        "env_runners/episode_len_mean",
    ),
    "advantage": ("critic/advantages/max", "reward_std"),
    "cut": ("response_length/clip_ratio", "completions/clipped_ratio"),
}
HEADLINES = tuple(name for name in _NAMES if name[0].isupper())


def name_for(role: str, known: Collection[str]) -> str | None:
    """TensorBoard's copies have a prefix, and agent-lightning's a suffix."""
    spellings = (
        form.format(name)
        for name in _NAMES[role]
        for form in ("{}", "train/{}", "ray/tune/{}", "{}_after_processing")
    )
    return next((name for name in spellings if name in known), None)
