"""Leaves real training alone: a Trainer that diverges, ranks that hang, and long pauses."""

import sys
from pathlib import Path

import pytest
from support.command_line import trainmedic
from support.diverging import diverging_command, listen
from support.shell_runs import ended, eventually

from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.runs.record import RunPolicy
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.settings import Settings

TRAINER = """
import time, torch
from transformers import HfArgumentParser, Trainer, TrainingArguments
(arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()

class Model(torch.nn.Linear):
    def forward(self, x):
        time.sleep(0.2)
        is_bad = trainer.state.global_step == 10 and not arguments.resume_from_checkpoint
        return {"loss": super().forward(x * (float("nan") if is_bad else 1)).pow(2).mean()}

trainer = Trainer(Model(2, 1), arguments, train_dataset=[{"x": torch.ones(2)}] * 64)
trainer.train(resume_from_checkpoint=arguments.resume_from_checkpoint)
assert all(weights.isfinite().all() for weights in trainer.model.parameters())
"""
HEARTBEAT = """
import threading, time
def beat():
    while True:
        print(time.strftime("%X"), "reward server is alive", flush=True)
        time.sleep(0.5)
threading.Thread(target=beat, daemon=True).start()
"""
HANGING_RANKS = f"""{HEARTBEAT}
import torch, torch.distributed as dist
dist.init_process_group("gloo")
def load_batch(step):
    time.sleep(600 if step == 6 and dist.get_rank() == 1 else 0.3)
for step in range(100):
    load_batch(step)
    dist.all_reduce(torch.ones(1))
    print(f"step {{step}} loss 0.5", flush=True)
"""
PAUSES = f"""{HEARTBEAT}
import os
def steps(first):
    for step in range(first, first + 4):
        print(f"step {{step}} loss 0.5", flush=True)
        time.sleep(0.3)
steps(0)
{{pause}}
steps(4)
"""
VALIDATING = "for n in range(15): print(f'judged {n}/15', flush=True); time.sleep(1)"
SAVING = """with open('model.pt', 'wb') as file:
    for n in range(150): file.write(bytes(1 << 18)); time.sleep(0.1)"""
IN_A_FILE = """with open('metrics.jsonl', 'w') as file:
    for n in range(15): print('{"step": %d, "loss": 1}' % n, file=file, flush=True); time.sleep(1)"""
TENSORBOARD = """
import time
from torch.utils.tensorboard import SummaryWriter
writer = SummaryWriter("out")
for step in range(2000):
    writer.add_scalar("train/loss", 1 if step < 9 else float("nan"), step)
    writer.flush()
    time.sleep(0.3)
"""


def test_a_real_trainer_is_stopped_at_its_nan_and_resumes_with_finite_weights(
    framework_python, tmp_path, offline
):
    (tmp_path / "train.py").write_text(TRAINER)
    options = "--output_dir out --max_steps 200 --save_steps 4 --logging_steps 2 --use_cpu true"
    command = (framework_python("trl"), "train.py", *options.split(), "--report_to", "none")
    words = ("run", "--json", "--wait", "--stop-on-nan", "--", *command)
    stopped = trainmedic(*words, cwd=tmp_path, env=offline).json
    assert (stopped["status"], stopped["problems"][0]["step"]) == ("stopped", 12)
    assert (tmp_path / "out/checkpoint-12").exists()
    fixed = trainmedic("fix", "--json", "--wait", "last", env=offline).json
    assert (fixed["status"], fixed["problems"]) == ("succeeded", [])
    assert Path(fixed["command"][-1]).name == "checkpoint-8"


def test_a_nan_that_only_tensorboard_shows_stops_the_run(framework_python, tmp_path):
    listen(tmp_path, quiet_seconds=20)
    settings = Settings((str(framework_python("verl")), "-c", TENSORBOARD), str(tmp_path))
    run = start(Launch(settings, policy=RunPolicy(stops_on_nan=True)))
    eventually(lambda: not RunStore().find(run.id).is_live, 300)
    assert (ended(run).status, ended(run).problems[0].step) == ("stopped", 9)


def test_with_retries_it_goes_on_from_before_the_nan_by_itself(tmp_path):
    settings = Settings(diverging_command(tmp_path, "--linger", "600"), str(tmp_path))
    first = start(Launch(settings, policy=RunPolicy(stops_on_nan=True, retries=1)))
    (second,) = eventually(lambda: RunStore().listing().runs[:-1])
    assert (second.parent, Path(second.settings.command[-1]).name) == (first.id, "checkpoint-6")
    assert (ended(second).status, ended(second).problems) == ("succeeded", ())


def test_a_hang_behind_a_health_check_is_told_with_the_rank_that_differs(tmp_path):
    heard = listen(tmp_path, quiet_seconds=5)
    (tmp_path / "train.py").write_text(HANGING_RANKS)
    launcher = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    command = (sys.executable, *launcher.split(), "train.py")
    run = start(Launch(Settings(command, str(tmp_path), env={"GLOO_SOCKET_IFNAME": "lo"})))
    eventually(lambda: "step 5" in run.log.read_text(), 120)
    stall = heard(1, 180)[0]["findings"][0]
    assert (stall["id"], stall["values"]["differs"][:7]) == ("stall-idle", "Rank 1 ")
    assert ("Rank 1" in stall["title"], "Rank 0" in stall["explanation"]) == (True, False)
    assert "load_batch" in stall["explanation"]


@pytest.mark.parametrize(
    ("pause", "expected"),
    [
        (VALIDATING, ["succeeded"]),
        (SAVING, ["succeeded"]),
        (IN_A_FILE, ["succeeded"]),
        ("time.sleep(15)", ["running", "succeeded"]),
    ],
)
def test_a_long_pause_is_a_stall_only_without_work(tmp_path, pause, expected):
    heard = listen(tmp_path, quiet_seconds=7)
    start(Launch(Settings((sys.executable, "-c", PAUSES.replace("{pause}", pause)), str(tmp_path))))
    assert [run["status"] for run in heard(len(expected))] == expected
