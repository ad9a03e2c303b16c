"""Miniatures of the code with which each framework calls a reward, in the real files' places."""

VERL = {
    "verl/experimental/reward_loop/reward_manager/naive.py": """
        class Manager:
            def run_single(self, row, answer, **more):
                source = row.non_tensor_batch["data_source"]
                truth = row.non_tensor_batch["reward_model"]["ground_truth"]
                return self.compute_score(
                    data_source=source, solution_str=answer, ground_truth=truth, extra_info={}, **more
                )
        """
}
EASYR1 = {
    "verl/__init__.py": "",
    "verl/trainer/main.py": "",
    "verl/trainer/config.py": """
        class Reward:
            reward_function: Optional[str] = None
            reward_function_kwargs: dict = field(default_factory=dict)
        class Worker:
            reward: Reward = field(default_factory=Reward)
        class PPOConfig:
            worker: Worker = field(default_factory=Worker)
        """,
    "verl/workers/reward/function.py": """
        class Manager:
            def compute_reward(self, inputs):
                return self.reward_fn(inputs)
        """,
}
TRL = {
    "transformers/__init__.py": "",
    "trl/__init__.py": "",
    "trl/scripts/grpo.py": """
        reward_funcs_registry = {"accuracy_reward": None}
        @dataclass
        class Options:
            dataset_name: str | None = None
            reward_funcs: list[str] | None = None
            use_cpu: bool = True
        TrlParser((Options,)).parse_args_and_config()
        """,
    "trl/rewards/accuracy_rewards.py": "def accuracy_reward(completions, solution, **kwargs): ...",
    "trl/trainer/grpo_trainer.py": """
        class GRPOTrainer:
            def score(self, reward_func, reward_kwargs, prompts, completions, ids):
                reward_kwargs["trainer_state"] = self.state
                if self.environments:
                    reward_kwargs["environments"] = self.environments
                return reward_func(
                    prompts=prompts, completions=completions, completion_ids=ids, **reward_kwargs
                )
        """,
}
SWIFT = {
    "swift/__init__.py": "",
    "swift/utils/utils.py": "",
    "swift/arguments.py": """
        RLHFArguments = {
            "rlhf_type": None, "model": None, "dataset": "+", "external_plugins": "+", "reward_funcs": "+"
        }
        """,
    "transformers/__init__.py": """
        import argparse
        def HfArgumentParser(classes):
            parser = argparse.ArgumentParser()
            for name, nargs in classes[0].items():
                parser.add_argument(f"--{name}", nargs=nargs)
            return parser
        """,
    "swift/rewards/orm.py": """
        class Accuracy:
            def __call__(self, completions, solution, **kwargs): ...
        class Format:
            def __call__(self, completions, **kwargs): ...
        orms = {'accuracy': Accuracy, 'format': Format}
        """,
    "swift/rl_core/data.py": "row = {'messages': None, 'is_truncated': None}",
    "swift/rl_core/grpo_algorithm.py": "reward_kwargs = {'trainer_state': None}",
}
