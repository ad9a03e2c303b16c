"""Real verl trains on the CPU stage with real Ray and FSDP, and is stopped, resumed and merged."""

from support.cpu_runs import LEARNING_RATE, SAVE_EVERY, STEPS, CpuProject, log_end

PRESET = "verl/grpo-1-gpu"
TENSOR_PARALLEL = "actor_rollout_ref.rollout.tensor_model_parallel_size"
# By default, each of these starts eight processes.
FEW_WORKERS = {
    "actor_rollout_ref.rollout.agent.num_workers": 1,
    "reward.num_workers": 1,
    "transfer_queue.backend.SimpleStorage.num_data_storage_units": 1,
}


def short_run(project):
    """Leaves the data to the preset, which must find it in the home folder."""
    return {
        "actor_rollout_ref.model.path": project.model,
        "actor_rollout_ref.actor.optim.lr": LEARNING_RATE,
        "actor_rollout_ref.actor.ppo_mini_batch_size": 2,
        "data.train_batch_size": 2,
        "data.max_prompt_length": 32,
        "data.max_response_length": 32,
        "data.dataloader_num_workers": 0,
        "trainer.total_training_steps": STEPS,
        "trainer.save_freq": SAVE_EVERY,
        "trainer.default_local_dir": project.output,
    }


def test_verl_0_9_trains_from_the_preset(framework_python, offline, tmp_path):
    project = CpuProject(framework_python("verl"), tmp_path, offline, "0.18.0", reward=0.5)
    run = project.launch(project.source(PRESET, short_run(project) | FEW_WORKERS))
    project.stop_at_pause(run)
    project.resume_to_the_end(run)
    project.merge("actor-merged")


def test_verl_0_5_trains_after_one_fix_of_its_tensor_parallel_size(
    framework_python, offline, tmp_path
):
    project = CpuProject(framework_python("verl-old"), tmp_path, offline, "0.8.5", reward=0.5)
    source = project.source(PRESET, short_run(project) | {TENSOR_PARALLEL: 2})
    foreseen = project.call("check", *source)["findings"]
    errors = [item["kind"] for item in foreseen if item["severity"] == "error"]
    assert errors == ["parallel-divisibility"]

    failed = project.call("run", "--force", "--wait", *source)
    assert failed["status"] == "failed"
    cause = failed["findings"][0]
    assert cause["kind"] == "parallel-divisibility", log_end(failed)
    assert "rollout world_size: 1 is not divisible by infer_tp: 2" in cause["evidence"]["text"]

    fixed = project.call("fix", failed["id"])
    assert set(fixed["command"]) - set(failed["command"]) == {f"{TENSOR_PARALLEL}=1"}
    project.stop_at_pause(fixed)
    project.resume_to_the_end(fixed)
    project.merge("actor-merged")
