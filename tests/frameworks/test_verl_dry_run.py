"""Dry-runs real verl 0.9, verl 0.5 and EasyR1 through the command line, with planted problems."""

import os
from functools import cache
from pathlib import Path

import pytest
from support.verl_dry_runs import (
    GSM8K,
    EasyR1Project,
    NewVerlProject,
    VerlProject,
    row,
    rows,
    write_model,
)

CHECKOUT = os.environ.get("EASYR1_CHECKOUT")
VERLS = ["verl-0.9", "verl-0.5"]
LONG_QUESTION = "How many hens? " * 200  # 3,000 tokens
LATE_ROW = 9876  # which an evenly spaced sample of 10,000 rows leaves out
VERL_REWARD = "def compute_score(data_source, solution_str, ground_truth, extra_info=None):\n"
EASYR1_REWARD = "def compute_score(inputs):\n"


def on(*names):
    return pytest.mark.parametrize("project", names, indirect=True)


on_all = on(*VERLS, "easyr1")


@pytest.fixture(scope="module")
def model_for(tmp_path_factory):
    return cache(lambda python: write_model(python, tmp_path_factory.mktemp("model")))


@pytest.fixture
def project(request, framework_python, model_for, offline, tmp_path):
    if request.param == "easyr1" and not CHECKOUT:
        pytest.skip("EASYR1_CHECKOUT names no checkout of EasyR1")
    python = framework_python("verl" if request.param == "verl-0.9" else "verl-old")
    common = (python, model_for(python), tmp_path, offline)
    if request.param == "easyr1":
        return EasyR1Project(*common, Path(CHECKOUT).resolve())
    return NewVerlProject(*common) if request.param == "verl-0.9" else VerlProject(*common)


def own_findings(report):
    """Leaves out what the static checks found."""
    return [item for item in report["findings"] if item["source"] != "check"]


def errors(report):
    found = [item for item in own_findings(report) if item["severity"] == "error"]
    return sorted((item["kind"], item["title"]) for item in found)


def only_error(report, kind):
    found = [item for item in own_findings(report) if item["severity"] == "error"]
    assert [item["kind"] for item in found] == [kind], (found, report["dry_run"]["ending"])
    return found[0]


def status(report, area):
    return next(item for item in report["checked"] if item["area"] == area)


def data(report, name):
    return next(item for item in report["dry_run"]["data"] if item["name"] == name)


def hidden_import(name):
    """Hides it from the static checks, whose finding would take the place of the dry run's."""
    return f"import importlib\nimportlib.import_module({name[::-1]!r}[::-1])\n"


def reward_of(project, body):
    head = EASYR1_REWARD if isinstance(project, EasyR1Project) else VERL_REWARD
    return f"{head}    {body}\n"


@on_all
def test_example_settings_on_sound_data_pass_both_stages(project):
    # The sample is smaller than one batch, and one late row is too long.
    training = rows(10_000)
    training[LATE_ROW] = row(LATE_ROW, LONG_QUESTION)
    project.write_data(training)
    report = project.dry_run(has_second_stage=True)

    assert own_findings(report) == []
    assert "Rank 0 of 8 started" in status(report, "model")["reason"]
    assert status(report, "reward")["status"] == "passed"
    seen = data(report, "training")
    assert (seen["rows"], seen["kept"], seen["overlong"]) == (10_000, seen["read"] - 1, "dropped")
    assert seen["read"] < 512
    assert seen["sources"] == {GSM8K: 10_000}
    assert seen["histogram"][-1]["longest"] > len(LONG_QUESTION) > seen["limit"]
    assert seen["prompt"].startswith("<|im_start|>user\nA farm has 0 hens")
    assert seen["prompt"].endswith("<|im_end|>\n<|im_start|>assistant\n")
    assert data(report, "validation")["kept"] == 20
    (reward,) = report["dry_run"]["rewards"]
    assert (max(reward["scores"].values()), reward["scores"]["junk"]) == (1, 0)


@on(*VERLS)
def test_a_source_without_a_reward_is_found_in_one_late_row_and_in_validation(project):
    training = rows(10_000)
    training[LATE_ROW] = row(LATE_ROW, source="my/riddles")
    # The filter drops the first rows of this one.
    training[9001:9008] = [*[row(1, LONG_QUESTION, "my/essays")] * 6, row(1, source="my/essays")]
    project.write_data(training, [*rows(5), row(5, source="my/exam")])
    report = project.dry_run()
    assert errors(report) == [
        ("data", "The reward does not know the training data's sources my/essays, my/riddles"),
        ("data", "The reward does not know the validation data's source my/exam"),
    ]
    assert data(report, "training")["sources"] == {GSM8K: 9992, "my/essays": 7, "my/riddles": 1}


@on_all
def test_a_missing_ground_truth_is_found_in_one_late_row_and_as_a_missing_column(project):
    training, validation = rows(10_000), rows(5)
    training[LATE_ROW] |= {"reward_model": {"style": "rule", "ground_truth": None}, "answer": None}
    for item in validation:
        del item["reward_model"]["ground_truth"], item["answer"]
    project.write_data(training, validation)
    report = project.dry_run()

    of_training = ("data", "The ground truth is missing in 1 of 10,000 training rows")
    of_validation = ("data", "The ground truth is missing in 5 of 5 validation rows")
    if isinstance(project, EasyR1Project):
        # The static checks see this too, and the report has it once.
        (missing,) = [item for item in report["findings"] if item["id"] == "missing-column"]
        assert "answer" in missing["title"]
        assert errors(report) == [of_training]
    else:
        assert errors(report) == [of_training, of_validation]
    assert any("first in row 9,876" in item["explanation"] for item in own_findings(report))


@on(*VERLS)
def test_prompts_that_are_strings_are_an_error(project):
    project.write_data([item | {"prompt": item["problem"]} for item in rows(2000)])
    title = "The training prompts are strings, and must be lists of messages"
    assert errors(project.dry_run()) == [("data", title)]


@on("easyr1")
def test_prompts_that_are_messages_are_an_error_in_easyr1(project):
    project.options["data.prompt_key"] = "prompt"
    report = project.dry_run()
    assert ("data", "The training prompts must be strings, and not messages") in errors(report)
    assert status(report, "reward")["status"] != "passed"


@on_all
def test_prompts_that_are_all_too_long_are_found_before_the_sampler_fails(project):
    project.options["data.max_prompt_length"] = 32
    report = project.dry_run()
    found = [item for item in own_findings(report) if item["severity"] == "error"]
    assert [item["kind"] for item in found] == ["sequence-length"] * 2
    assert all("too long" in item["title"] for item in found)
    seen = data(report, "training")
    assert (seen["kept"], seen["over_limit"]) == (0, seen["read"])


@pytest.mark.parametrize(
    ("project", "outcome", "kinds"),
    [
        ("verl-0.9", "truncated", []),
        ("verl-0.5", "error", ["sequence-length"]),
        ("easyr1", "truncated", []),
    ],
    indirect=["project"],
)
def test_without_the_filter_a_long_prompt_meets_what_that_version_does(project, outcome, kinds):
    project.options["data.filter_overlong_prompts"] = False
    training = rows(10_000)
    training[LATE_ROW] = row(LATE_ROW, LONG_QUESTION)
    project.write_data(training)
    report = project.dry_run()
    seen = data(report, "training")
    assert (seen["overlong"], seen["over_limit"]) == (outcome, 1)
    assert [kind for kind, _ in errors(report)] == kinds


@on("verl-0.9")
def test_rows_that_the_filter_drops_for_an_error_show_that_error(project):
    project.options["actor_rollout_ref.model.custom_chat_template"] = "'{{ messages.a.b }}'"
    report = project.dry_run()
    assert "UndefinedError" in report["dry_run"]["log"]
    assert any("The dry run read row 1,999" in item["explanation"] for item in own_findings(report))
    assert status(report, "data")["status"] == "failed"


HARD_ROWS = """
from verl.utils.dataset.rl_dataset import RLHFDataset


class HardRows(RLHFDataset):
    def _read_files_and_tokenize(self):
        super()._read_files_and_tokenize()
        self.dataframe = self.dataframe.filter(lambda row: row["ability"] == "hard math")
"""


@on("verl-0.5")
def test_a_custom_data_set_without_rows_is_found_before_the_sampler_fails(project):
    (project.folder / "hard.py").write_text(HARD_ROWS)
    project.options |= {"data.custom_cls.path": "hard.py", "data.custom_cls.name": "HardRows"}
    assert errors(project.dry_run()) == [("data", "The training data is empty")]


@on("verl-0.5")
def test_a_filter_that_leaves_less_than_one_batch_is_an_error(project):
    project.options["data.train_batch_size"] = 256
    project.write_data([*rows(100), *(row(number, LONG_QUESTION) for number in range(160))])
    title = "Only 100 training prompts are short enough, and one batch takes 256"
    assert errors(project.dry_run()) == [("sequence-length", title)]


@on_all
def test_a_reward_that_raises_is_an_error_with_its_line(project):
    project.use_reward(reward_of(project, "raise RuntimeError('The judge is asleep')"))
    found = only_error(project.dry_run(), "user-code")
    assert "The judge is asleep" in found["title"]
    assert "reward.py" in str(found)


@on_all
def test_a_reward_that_returns_none_is_an_error(project):
    project.use_reward(reward_of(project, "print('I forgot to return it.')"))
    found = only_error(project.dry_run(), "user-code")
    assert found["title"] == "The reward returns what the trainer cannot use"
    assert "It returned None" in found["explanation"]


@on_all
def test_a_reward_with_other_parameters_is_an_error(project):
    project.use_reward("def compute_score(answer, truth):\n    return 1.0\n")
    found = only_error(project.dry_run(), "user-code")
    assert "does not take the arguments" in found["title"]


@on_all
def test_a_reward_that_imports_a_missing_package_is_an_error(project):
    project.use_reward(hidden_import("hen_counter") + reward_of(project, "return 1.0"))
    report = project.dry_run()
    assert "hen_counter" in only_error(report, "dependency")["title"]
    assert status(report, "reward")["status"] == "failed"


@on("verl-0.5")
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return 1 / len(solution_str)", "ZeroDivisionError"),
        ("return None", "It returned None"),
        ("return {'score': 1.0}", "scores 0"),
    ],
)
def test_what_the_prime_manager_hides_is_an_error(project, body, words):
    project.options["reward_model.reward_manager"] = "prime"
    project.use_reward(reward_of(project, body))
    assert words in str(only_error(project.dry_run(), "user-code"))


@on("easyr1")
def test_a_reward_that_returns_too_few_scores_is_an_error(project):
    project.use_reward(reward_of(project, "return [{'overall': 1.0}]"))
    found = only_error(project.dry_run(), "user-code")
    assert "a list of 1 for a batch of 2" in found["explanation"]


@on("verl-0.9")
def test_an_asynchronous_reward_is_scored_by_the_older_trainer(project):
    project.options["trainer.use_v1"] = False
    project.use_reward("async " + reward_of(project, "return float(solution_str == ground_truth)"))
    report = project.dry_run()
    assert own_findings(report) == []
    (reward,) = report["dry_run"]["rewards"]
    assert [label for label, score in reward["scores"].items() if score] == ["ground truth"]


@on("verl-0.5")
def test_a_reward_model_is_not_checked_and_a_critic_starts(project):
    project.options |= {
        "algorithm.adv_estimator": "gae",
        "critic.model.path": project.model,
        "critic.ppo_micro_batch_size_per_gpu": 8,
        "reward_model.enable": True,
        "reward_model.model.path": project.model,
        "reward_model.micro_batch_size_per_gpu": 8,
    }
    report = project.dry_run(has_second_stage=True)
    assert own_findings(report) == []
    assert "A reward model gives the scores" in status(report, "reward")["reason"]
    assert "Rank 0 of 8 started" in status(report, "model")["reason"]


@on("verl-0.5")
def test_the_second_stage_meets_the_models_own_context_length(project):
    project.options["data.max_response_length"] = 40_000
    report = project.dry_run(has_second_stage=True)
    assert "AssertionError: model context length" in report["dry_run"]["log"]
    assert "Rank 0 of 8 started" not in status(report, "model")["reason"]


RECIPE = """
import hydra
from verl.trainer import main_ppo
from verl.trainer.ppo.ray_trainer import RayPPOTrainer


class HenTrainer(RayPPOTrainer):
    def init_workers(self):
        self.reward_fn.compute_score = lambda solution_str, **_: len(solution_str) / 100
        super().init_workers()


@hydra.main(config_path="pkg://verl.trainer.config", config_name="ppo_trainer", version_base=None)
def main(config):
    main_ppo.RayPPOTrainer = HenTrainer
    main_ppo.run_ppo(config)


if __name__ == "__main__":
    main()
"""


@on("verl-0.5")
def test_a_recipe_with_its_own_entry_point_and_trainer_is_dry_run(project):
    (project.folder / "train_hens.py").write_text(RECIPE)
    project.program = ["train_hens.py"]
    report = project.dry_run()
    assert own_findings(report) == []
    assert report["dry_run"]["rewards"][0]["scores"]["ground truth"] == pytest.approx(0.01)


@on("verl-0.5")
def test_an_entry_point_that_imports_a_missing_package_is_an_error(project):
    (project.folder / "train_hens.py").write_text(hidden_import("flash_attn") + RECIPE)
    project.program = ["train_hens.py"]
    report = project.dry_run(has_second_stage=True)
    assert report["dry_run"]["ending"] == "failed"
    assert "No module named 'flash_attn'" in report["dry_run"]["log"]
