"""Tests projects that are built on verl, early forks of it, and that their fixes are right."""

import pytest
from support.checking import VERL, check, found, ids, words, write_files
from support.verl_projects import EARLY_FORK, project, write_projects

from trainmedic.launcher.diagnosis.of_log import diagnose_log
from trainmedic.launcher.frameworks import framework_of
from trainmedic.launcher.frameworks.fixes import applied
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.frameworks.treat_as import treated_as
from trainmedic.launcher.options.by_name import OptionsByName
from trainmedic.launcher.options.fields import Field
from trainmedic.launcher.options.schema import Schema
from trainmedic.launcher.options.suggestions import meant_option
from trainmedic.launcher.settings import Settings
from trainmedic.triage.reading.files import read_text

MAIN, DAPO = "-m verl.trainer.main_ppo", "-m recipe.dapo.main_dapo"
OVERLONG = "reward_model.overlong_buffer.enable"


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    return write_projects(tmp_path_factory.mktemp("projects"))


@pytest.fixture(scope="module")
def fork(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fork")
    write_files(folder, EARLY_FORK)
    return folder


def pasted(overrides, error, entry="/src/verl/trainer/main_ppo.py"):
    log = (
        f"Error executing job with overrides: {list(words(overrides))}\n"
        f'Traceback (most recent call last):\n  File "{entry}", line 9, in main\n'
        f"    run_ppo(config)\n{error}\n"
    )
    return diagnose_log(read_text(log))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (DAPO, "verl"),
        ("train.py", "verl"),
        ("-m train --config-name puzzle", "verl"),
        ("cookbook/train.py", "verl"),
        ("wrapper.py", "verl"),
        ("computed.py @rollout.n=4", "verl"),
        ("cookbook/train.py backend=hosted", "hydra"),
        ("other/train.py lr=1", "hydra"),
        ("computed.py trainer.nnodes=1", "script"),
        ("computed.py --rounds 3 @rollout.n=4", "script"),
    ],
)
def test_a_project_is_told_by_its_config_or_its_overrides(top, command, expected):
    assert framework_of(project(top, command)).id == expected


@pytest.mark.parametrize(
    "command",
    [f"{DAPO} @rollout.n=4 {OVERLONG}=True", "train.py", "cookbook/train.py", f"wrapper.py {VERL}"],
)
def test_a_project_gets_its_options_and_verls_rules(top, command):
    settings = project(top, command)
    assert resolve(settings).schema.is_complete
    assert ids(settings) == []
    assert "one-response" not in ids(settings, "warning")

    broken = project(top, f"{command} @rollout.tensor_model_parallel_size=3 trainer.save_frq=5")
    assert ids(broken) == ["unknown-option", "tensor-parallel"]
    for error in found(broken):
        broken = applied(broken, error.fixes[0])
    assert ids(broken) == []


def test_treat_as_gives_the_rules_where_detection_cannot_tell(top):
    settings = project(top, "computed.py trainer.n_gpus_per_node=0")
    assert ids(settings) == []
    assert ids(treated_as(settings, "verl")) == ["bad-number"]


def test_only_verls_trainer_is_sure_to_refuse_a_small_batch(top):
    for command in (f"wrapper.py {VERL}", DAPO):
        assert "mini-batch" in ids(project(top, f"{command} data.train_batch_size=8"))
    (warning,) = (
        item
        for item in found(project(top, "cookbook/train.py"), "warning")
        if item.kind == "batch-size"
    )
    assert warning.title == "The batch of 8 is smaller than the actor's mini-batch of 32"


def test_a_projects_own_workers_and_engines_may_take_more(top):
    more = "@rollout.mode=sync +@actor.latent_size=4 @rollout.name=dynamo"
    assert ids(project(top, f"{DAPO} {more}")) == ["unknown-option", "sync-rollout"]
    assert ids(project(top, f"train.py {more}")) == []
    assert "bad-engine" in ids(project(top, "train.py @rollout.name=vlm"), "warning")


@pytest.mark.parametrize("start", ["uv run python", "ray job submit --no-wait -- python3"])
def test_another_program_may_start_the_project(top, start):
    settings = Settings(words(f"{start} train.py trainer.nnodes=2"), str(top))
    assert framework_of(settings).id == "verl"
    assert resolve(settings, "command").given == {"trainer.nnodes": 2}


def test_a_crash_gets_the_fix_of_a_check_that_only_warned():
    overrides = "data.train_batch_size=12 @rollout.n=4 trainer.n_gpus_per_node=8 trainer.nnodes=1"
    error = "AssertionError: only support equal chunk. Got size of DataProto 12 and chunk 8."
    report = pasted(f"{overrides} @actor.ppo_mini_batch_size=4", error, "/src/train.py")
    assert int(report.findings[0].fixes[0].changes["data.train_batch_size"]) % 8 == 0


def test_rllms_own_name_for_an_option_wins(top):
    config = resolve(project(top, "cookbook/train.py @rollout.n=2 rllm.rollout.n=6"))
    assert config.get(config.roles["samples_per_prompt"]) == 6


def test_a_key_that_the_script_reads_gets_its_plus(top):
    (error,) = found(project(top, "cookbook/train.py verifiers.env_id=math"))
    assert error.fixes[0].changes == {"verifiers.env_id": None, "+verifiers.env_id": "math"}


def test_an_asynchronous_trainer_may_have_a_batch_of_zero(top):
    assert ids(project(top, f"{DAPO} data.train_batch_size=0")) == []
    assert ids(project(top, f"{MAIN} {VERL} data.train_batch_size=0")) == ["bad-number"]


def test_a_paste_keeps_the_projects_entry_point():
    error = "AssertionError: rollout world_size: 1 is not divisible by infer_tp: 2"
    fix = pasted("@rollout.n=4", error, "/src/ragen/train.py").findings[0].fixes[0]
    changed = "@rollout.n=4 @rollout.tensor_model_parallel_size=1"
    assert fix.command == words(f"python3 /src/ragen/train.py {changed}")


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (OVERLONG, None),
        ("reward_model.profilr.enable", "reward_model.profiler.enable"),
        ("actor.loss_mode", "actor.policy_loss.loss_mode"),
        ("actor.loss_ag_mode", "actor.loss_agg_mode"),
        ("actor.micro_batch_size_per_gpu", None),
        ("data.val_batch_size", None),
        ("data.val_shuffle", None),
        ("train_batch_size", "data.train_batch_size"),
    ],
)
def test_a_similar_name_with_another_meaning_is_no_near_miss(given, meant):
    names = words("""reward_model.profiler.enable actor.policy_loss.loss_mode actor.loss_agg_mode
        actor.micro_batch_size data.train_batch_size data.shuffle""")
    schema = Schema({name: Field(name, name, "", "text", "") for name in names}, {})
    assert meant_option(given, schema) == meant


@pytest.mark.parametrize(
    ("has", "plus"), [("{}", "+"), ("{overlong_buffer_cfg: {enable: no}}", "")]
)
def test_dapos_old_name_moves_to_the_section_that_takes_it(tmp_path, has, plus):
    config = write_projects(tmp_path) / "verl/trainer/config/ppo_trainer.yaml"
    text = config.read_text().replace("reward: {", f"reward: {{reward_kwargs: {has}, ")
    config.write_text(text + "reward_model: {profiler: {enable: false}}\n")
    (error,) = found(project(tmp_path, f"{MAIN} {VERL} {OVERLONG}=True"))
    new = f"{plus}reward.reward_kwargs.overlong_buffer_cfg.enable"
    assert [fix.changes for fix in error.fixes] == [{OVERLONG: None, new: "True"}]


@pytest.mark.parametrize(
    ("name", "given", "fixed"),
    [
        ("critic.ppo_micro_batch_size", 12, "8"),
        ("actor_rollout_ref.actor.ppo_micro_batch_size", 4, "8"),
        ("actor_rollout_ref.rollout.log_prob_micro_batch_size", 4, "8"),
    ],
)
def test_an_early_fork_is_fixed_with_its_own_options(fork, name, given, fixed):
    settings = project(fork, f"{MAIN} {name}={given}")
    (error,) = found(settings)
    assert error.fixes[0].changes == {name: fixed}
    assert ids(applied(settings, error.fixes[0])) == []


@pytest.mark.parametrize(
    "error",
    [
        "NotImplementedError: sequence_length=888 is larger than max_length=768",
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
    ],
)
def test_an_early_forks_paste_gets_no_later_option(fork, error):
    overrides = """critic.ppo_micro_batch_size=8 @actor.ppo_micro_batch_size=8 +data.truncation=error
        data.max_prompt_length=768 trainer.n_gpus_per_node=2"""
    changed = {name for fix in pasted(overrides, error).findings[0].fixes for name in fix.changes}
    assert changed
    assert changed <= {*resolve(project(fork, MAIN)).schema.fields, "data.truncation"}


@pytest.mark.parametrize(
    "name", ["@rollout.engine_kwargs.vllm.disable_custom_all_reduce", "@rollout.limit_images"]
)
def test_a_remedy_adds_no_key_that_this_version_would_ignore(fork, top, name):
    def option(folder, name):
        return OptionsByName(resolve(project(folder, MAIN))).option(f"+{words(name)[0]}")

    assert option(fork, name) is None
    assert option(top, "trainer.read_in_code").name == "++trainer.read_in_code"
    assert option(top, "@model.override_config.any_key") is not None


@pytest.mark.parametrize(("agents", "changes"), [(5, []), (1, ["@rollout.n_agent"])])
def test_search_r1_forms_its_groups_by_agents(fork, agents, changes):
    settings = project(fork, f"{MAIN} algorithm.adv_estimator=grpo @rollout.n_agent={agents}")
    warnings = [item for item in check(settings, machine=False) if item.id == "one-response"]
    assert [name for item in warnings for name in item.fixes[0].changes] == [
        *words(" ".join(changes))
    ]


@pytest.mark.parametrize("entry", ["verl/trainer/main_ppo.py", "recipe/dapo/main_dapo.py"])
@pytest.mark.parametrize("value", [None, False, True])
def test_offload_is_turned_off_only_where_it_is_on(entry, value):
    name = "actor_rollout_ref.actor.fsdp_config.optimizer_offload"
    overrides = "@rollout.n=4" if value is None else f"{name}={value}"
    error = (
        "ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory."
    )
    fixes = pasted(overrides, error, f"/src/{entry}").findings[0].fixes
    assert fixes
    advised = [fix for fix in fixes if "turn off" in f"{fix.title} {fix.detail}".lower()]
    assert [fix.changes.get(name) for fix in advised] == (["false"] if value else [])
