"""Measures speed of the checks, on real verl's options.

It installs verl's files in a temporary folder.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from measuring import TRAINMEDIC, measure, report

from trainmedic.launcher.actions.check import check_settings
from trainmedic.launcher.frameworks import frameworks


def main(folder: Path) -> None:
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-deps",
            "--target",
            folder,
            "verl==0.9.1",
        ],
        check=True,
        capture_output=True,
    )
    verl = frameworks()["verl"]
    fresh = replace(
        verl.new_settings("grpo-8-gpus"), folder=str(folder), interpreter=sys.executable
    )
    faults = {
        "trainer.n_gpus_per_node": "3",
        "trainer.save_frq": "5",
        "actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu": "7",
    }
    for label, extra in (("20 options", 0), ("200 options", 180)):
        settings = replace(fresh, command=verl.with_options(fresh.command, faults))
        schema = check_settings(settings).config.schema
        assert schema.is_complete
        plain = (
            [
                name
                for name, value in schema.defaults.items()
                if type(value) is int and "profiler" not in name
            ][-extra:]
            if extra
            else []
        )
        command = verl.with_options(
            settings.command,
            {name: str(schema.defaults[name]) for name in plain if name not in faults},
        )
        seconds = []
        for batch in range(500, 600):
            edited = replace(
                settings, command=verl.with_options(command, {"data.train_batch_size": str(batch)})
            )
            start = time.perf_counter()
            check_settings(edited)
            seconds.append(time.perf_counter() - start)
        report(
            f"checks of an edit, {label}",
            f"{statistics.median(seconds) * 1000:.0f} ms, {sorted(seconds)[94] * 1000:.0f} ms "
            "at the 95th percentile",
        )
        whole = measure(
            [TRAINMEDIC, "check", "--json", "--folder", folder, "--", sys.executable, *command[1:]],
            9,
        )
        report(f"`check`, {label}", f"{whole.seconds:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["TRAINMEDIC_HOME"] = f"{temporary}/home"
        main(Path(temporary, "checkout"))
