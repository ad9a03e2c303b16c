"""The values at a crash under real torchrun, Ray, Hydra, Rich, wandb and verl."""

import shutil
import sys
import tempfile

import pytest
from support.command_line import trainmedic
from support.local_ray import local_ray
from support.recording import run_program, run_unchanged

STEP = """
def step(size):
    assert size % 4 == 0, "uneven"
"""
RANKS = """
import os, torch.distributed as dist
from torch.distributed.elastic.multiprocessing.errors import record

def main():
    dist.init_process_group("gloo")
    dist.barrier()
    step(5 + dist.get_rank())
"""
RAY = """
import sys, traceback, ray

@ray.remote(max_retries=0)
def task(size):
    step(size)

@ray.remote(num_cpus=0)
class Worker:
    def __init__(self, size=4):
        step(size)
    def update(self, size):
        step(size)
    def forward(self, outer):
        ray.get(task.remote(outer + 1))

@ray.remote(num_cpus=0)
class Server:
    async def generate(self, size):
        step(size)

ray.init(num_cpus=2, include_dashboard=False, runtime_env={"env_vars": {"PYTHONPATH": "/mine"}})
first, second = Worker.remote(), Worker.remote()
ray.wait([first.update.remote(99)])
calls = [
    lambda: task.remote(1),
    lambda: second.update.remote(2),
    lambda: Server.remote().generate.remote(3),
    lambda: Worker.remote(5).update.remote(4),
    lambda: first.forward.remote(5),
]
for call in calls:
    try:
        ray.get(call())
    except Exception:
        traceback.print_exc()
"""
VERL = """
import ray, torch
from verl import DataProto
from verl.trainer.constants_ppo import get_ppo_ray_runtime_env
from verl.workers.config import RolloutConfig

@ray.remote
class TaskRunner:
    def run(self):
        mask = torch.zeros(32, 128, dtype=torch.long)
        batch = DataProto.from_dict({"response_mask": mask, "advantages": mask.float()}, meta_info={"n": 8})
        return metrics(batch, RolloutConfig(name="vllm", n=5))

def metrics(batch, config):
    repeats = config.get("n"), config.temperature, batch.meta_info["n"]
    response_mask = batch.batch["response_mask"].bool()
    valid_adv = torch.masked_select(batch.batch["advantages"], response_mask)
    return torch.max(valid_adv)

ray.init(num_cpus=2, include_dashboard=False, runtime_env=get_ppo_ray_runtime_env())
ray.get(TaskRunner.remote().run.remote())
"""
HYDRA = """
import hydra

@hydra.main(version_base=None)
def main(config):
    size = config.size
    return config.absent

main()
"""


@pytest.fixture
def ray_env(tmp_path):
    folder = tempfile.mkdtemp(prefix="tm-", dir="/tmp")
    patience = {"RAY_worker_register_timeout_seconds": "600", "RAY_IGNORE_UNHANDLED_ERRORS": "1"}
    yield local_ray(tmp_path) | {"RAY_ADDRESS": "local", "RAY_TMPDIR": folder} | patience
    shutil.rmtree(folder, ignore_errors=True)


@pytest.mark.parametrize("call", ["main()", "record(main)()"])
def test_each_rank_has_its_own_values(tmp_path, call):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command += ["--monitor-interval=5", "train.py"]
    run = run_program(tmp_path, STEP + RANKS + call, command, {"GLOO_SOCKET_IFNAME": "lo"})
    printed = [item for item in run.log.exceptions if item.type == "AssertionError"]
    pairs = zip(printed, run.all_values("AssertionError"), strict=True)
    sizes = {
        raised.lines[0].worker: found["size"].number
        for raised, found in pairs
        if raised.lines[0].worker
    }
    assert sizes == {"rank 0": 5, "rank 1": 6}


def test_a_process_of_mp_spawn(tmp_path):
    source = """
def main(rank):
    step(4 + 3 * rank)
if __name__ == "__main__":
    import torch.multiprocessing
    torch.multiprocessing.spawn(main, nprocs=2)
"""
    assert run_program(tmp_path, STEP + source).summaries("AssertionError")["size"] == "7"


def test_rays_tasks_and_actors_with_a_pythonpath_of_their_own(tmp_path, ray_env):
    run = run_program(tmp_path, STEP + RAY, env=ray_env | {"RAY_DEDUP_LOGS": "0"})
    printed = [item for item in run.log.exceptions if item.type == "AssertionError"]
    pairs = zip(printed, run.all_values("AssertionError"), strict=True)
    in_driver = [found for raised, found in pairs if not raised.lines[0].worker]
    assert [found["size"].number for found in in_driver] == [1, 2, 3, 5, 6], run.output


def test_verls_batch_and_config_in_an_actor_reach_the_finding(tmp_path, ray_env, framework_python):
    (tmp_path / "train.py").write_text(VERL)
    command = ["run", "--json", "--wait", "--force", "--", framework_python("verl"), "train.py"]
    cause = trainmedic(*command, env=ray_env, cwd=tmp_path, timeout=900).json["findings"][0]
    found = {item["name"]: item["summary"] for item in cause["crash_values"][-1]["variables"]}
    wanted = {
        "valid_adv": "float32[0]",
        "response_mask": "bool[32, 128] with 0 true",
        "batch": "a DataProto of length 32",
        "batch.batch": "a TensorDict of length 32 with the keys response_mask, advantages",
        "batch.batch['response_mask']": "int64[32, 128] with 0 true",
        "batch.meta_info['n']": "8",
        "config['n']": "5",
        "config.temperature": "1.0",
    }
    assert {name: found.get(name) for name in wanted} == wanted


@pytest.mark.parametrize("is_full", ["0", "1"])
def test_hydra_with_and_without_its_full_error(tmp_path, is_full):
    command = [sys.executable, "train.py", "+size=6"]
    run = run_unchanged(tmp_path, HYDRA, command, {"HYDRA_FULL_ERROR": is_full})
    found = run.summaries("ConfigAttributeError")
    assert (run.status, found["size"], found["config"]) == (
        1,
        "6",
        "a DictConfig with the keys size",
    )


@pytest.mark.parametrize(
    "start",
    [
        "import rich.traceback; rich.traceback.install(width=200)",
        "from wandb.sdk.lib.exit_hooks import ExitHooks; ExitHooks().hook()",
        "import ray",
    ],
)
def test_a_library_that_replaces_the_excepthook(tmp_path, framework_python, start):
    command = [framework_python("verl"), "train.py"]
    run = run_unchanged(tmp_path, f"{start}{STEP}step(6)", command, {"COLUMNS": "200"})
    assert run.summaries("AssertionError")["size"] == "6"


def test_an_error_that_a_compiled_function_logs(tmp_path):
    source = """
import traceback, torch
@torch.compile(backend=lambda graph, _: print("compiled") or graph.forward)
def forward(mask):
    try:
        torch._dynamo.disable(step)(6)
    except AssertionError:
        traceback.print_exc()
    return mask + 1
print(forward(torch.ones(3)))
"""
    assert run_unchanged(tmp_path, STEP + source).summaries("AssertionError")["size"] == "6"
