"""Dry runs of real RLlib, none of which starts Ray."""

import pytest
from support.trainer_dry_runs import DryRunProject

from trainmedic.resources import FOLDER

DRIVER = f"python {FOLDER}/drivers/train_rllib.py"
ENVIRONMENTS = """\
import gymnasium as gym
import numpy as np
from ray.rllib.env.multi_agent_env import MultiAgentEnv

class Walk(gym.Env):
    observation_space = gym.spaces.Box(0, 10, (2,))
    action_space = gym.spaces.Discrete(2)
    def __init__(self, config):
        self.problem = config.get("problem")
        if self.problem == "dict":
            self.observation_space = gym.spaces.Dict(place=self.observation_space)
    def seen(self):
        place = np.full(3 if self.problem == "shape" else 2, self.place * (5.0 if self.problem == "bounds" else 1))
        return {"place": place} if self.problem == "dict" else place
    def reset(self, *, seed=None, options=None):
        self.place = 0
        return self.seen(), {}
    def step(self, action):
        self.place += 1
        is_last = self.place == 10
        if is_last and self.problem == "raises":
            return self.goal
        if self.problem == "old":
            return self.seen(), 1, is_last, {}
        return self.seen(), np.nan if is_last and self.problem == "nan" else self.place, is_last, False, {}

class Turns(MultiAgentEnv):
    def __init__(self, config=None):
        super().__init__()
        self.agents = self.possible_agents = ["a", "b"]
        self.observation_spaces = dict.fromkeys(self.agents, Walk.observation_space)
        self.action_spaces = dict.fromkeys(self.agents, Walk.action_space)
    def reset(self, *, seed=None, options=None):
        self.turn = 0
        return {"a": np.zeros(2, "float32")}, {}
    def step(self, actions):
        (agent,) = actions
        self.turn += 1
        seen = {"ab"[self.turn % 2]: np.ones(2, "float32")}
        return seen, {agent: 2}, {"__all__": self.turn == 4}, {}, {}
"""
TUNER = """\
import ray
from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig
from worlds import Turns
ray.init()
tune.register_env("turns", Turns)
config = PPOConfig().environment("turns").training(lr=tune.grid_search([1e-3, 1e-4]))
config.learners(num_learners=2, num_gpus_per_learner=1)
config.multi_agent(policies={"p"}, policy_mapping_fn=lambda *args, **kwargs: "p")
tune.Tuner("PPO", param_space=config).fit()
"""


@pytest.fixture
def project(framework_python, tmp_path):
    (tmp_path / "template").mkdir()
    (tmp_path / "template/worlds.py").write_text(ENVIRONMENTS)
    return DryRunProject(framework_python("rllib"), tmp_path / "template", tmp_path / "project", {})


def walk(problem):
    return f"""{DRIVER} --env worlds:Walk --environment.env_config '{{"problem": "{problem}"}}'"""


def test_a_sound_environment_is_stepped_and_its_policy_acts(project):
    report = project.dry_run(walk("none"))
    report.assert_healthy()
    assert "from 1 to 10" in report.checked["reward"]["reason"]


@pytest.mark.parametrize(
    ("problem", "area", "words"),
    [
        ("shape", "data", "does not fit its space"),
        ("old", "data", "step returns the wrong values"),
        ("nan", "reward", "not a finite number"),
        ("raises", "data", "goal"),
        ("dict", "model", "no default model"),
    ],
)
def test_a_broken_environment_is_an_error(project, problem, area, words):
    report = project.dry_run(walk(problem))
    error = report.only_error()
    assert words in f"{error['title']} {error['explanation']}"
    assert report.checked[area]["status"] == "failed"


def test_an_observation_beyond_its_bounds_is_only_a_warning(project):
    report = project.dry_run(walk("bounds"), "--no-second-stage")
    assert [(item["id"], item["severity"]) for item in report.findings] == [
        ("env-bounds", "warning")
    ]


def test_a_scripts_config_is_validated_by_the_algorithm(project):
    project.write(
        "train.py",
        "from ray.rllib.algorithms.ppo import PPOConfig\n"
        "config = PPOConfig().environment('CartPole-v1').training(minibatch_size=9000)\n"
        "config.build_algo().train()\n",
    )
    report = project.dry_run("python train.py")
    assert report.only_error()["kind"] == "batch-size"
    assert "`minibatch_size` (9000) must be" in report.log


def test_a_tuner_with_a_search_and_several_agents_needs_no_ray(project):
    project.write("train.py", TUNER)
    report = project.dry_run("python train.py")
    report.assert_healthy()
    assert "from 2 to 2" in report.checked["reward"]["reason"]


def test_a_script_that_uses_ray_itself_is_not_blamed(project):
    project.write("train.py", "import ray, ray.rllib\nray.init()\nray.put(1)\n")
    report = project.dry_run("python train.py")
    assert (report.ending, report.errors) == ("incomplete", [])
    assert "Ray" in report.findings[0]["explanation"]
