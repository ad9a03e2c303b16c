"""Tests ms-swift's batch rules against ms-swift's own, on generated settings."""

import json
import os
import random
import subprocess
from pathlib import Path

from support.checking import found

from trainmedic.launcher.checks.fix_planner import plan_fix_all
from trainmedic.launcher.checks.runner import RuleRunner
from trainmedic.launcher.settings import Settings

CHOICES = {
    "per_device_train_batch_size": [1, 2, 3, 4, 8],
    "num_generations": [1, 2, 3, 4, 6, 8],
    "gradient_accumulation_steps": [1, 2, 3, 4],
    "generation_batch_size": [8, 12, 16, 48],
    "steps_per_generation": [1, 2, 4],
    "split_dataset_ratio": [0, 0.1],
    "per_device_eval_batch_size": [2, 4, 8],
    "num_generations_eval": [1, 2, 4],
}


def test_500_generated_settings(framework_python, tiny_model, offline, tmp_path):
    python, chance = framework_python("swift"), random.Random(4)
    base = f"""swift rlhf --rlhf_type grpo --model {tiny_model} --model_type llama --template chatml --use_cpu true
    --dataset d.jsonl --reward_funcs format --check_model false --torch_dtype float32 --add_version false --report_to none"""

    def generated():
        chosen = (
            word
            for name, values in CHOICES.items()
            if chance.random() < 0.45
            for word in (f"--{name}", str(chance.choice(values)))
        )
        return Settings(
            (*base.split(), *chosen),
            str(tmp_path),
            str(python),
            {"NPROC_PER_NODE": str(chance.choice([1, 2, 3, 4, 8]))},
        )

    cases = [generated() for _ in range(500)]
    errors = list(map(found, cases))
    fixed = [
        plan_fix_all(case, RuleRunner("options")).settings
        for case, own in zip(cases, errors, strict=True)
        if own
    ]
    text = "".join(
        json.dumps([int(case.env["NPROC_PER_NODE"]), case.command[2:]]) + "\n"
        for case in cases + fixed
    )
    script = Path(__file__).with_name("judge_by_swift.py")
    printed = subprocess.run(
        [python, script],
        input=text,
        text=True,
        env=os.environ | offline,
        cwd=tmp_path,
        capture_output=True,
        check=True,
    ).stdout
    answers = [json.loads(line[8:]) for line in printed.splitlines() if line.startswith("VERDICT ")]

    print(f"\n{sum(map(bool, answers[:500]))} rejected; {len(fixed)} fixed")
    assert [
        (case.env, case.command[22:], why)
        for case, own, why in zip(cases, errors, answers, strict=False)
        if bool(own) != bool(why)
    ] == []
    assert 100 < len(fixed) < 400
    assert answers[500:] == [None] * len(fixed)
