"""Measures a whole dry run of verl on 10,000 rows, against the time that verl takes to import.

It needs the environments that `make test-frameworks` installs. The model has the shape of a 7B one.
"""

import json
import os
import random
import resource
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from measuring import TRAINMEDIC, Measured, measure, report

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.verl_dry_runs import VerlProject, row, write_model  # noqa: E402

ROWS = 10_000
REPEATS = 3
# What each entry point imports before it has read any data
IMPORTS = {
    "verl": "verl.trainer.main_ppo, verl.trainer.ppo.v1",
    "verl-old": "verl.trainer.main_ppo, verl.workers.fsdp_workers, verl.utils.dataset.rl_dataset",
}


def questions(count: int) -> list[dict[str, object]]:
    generator = random.Random(0)
    return [row(at, "How many hens are left? " * generator.randint(4, 20)) for at in range(count)]


def with_cpu_seconds(command: Sequence[str | Path]) -> tuple[Measured, float]:
    """Also returns the mean CPU time of the process tree, which load changes less."""
    measure(command, repeats=1)  # the static checks then have verl's options in their cache
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    measured = measure(command, REPEATS)
    spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return measured, spent / (REPEATS + 1)


def main(name: str, folder: Path) -> None:
    python = ROOT / ".venvs" / name / "bin/python"
    if not python.exists():
        sys.exit(f"{python} is missing. Run `make test-frameworks` first.")
    env = {"HF_HUB_OFFLINE": "1", "TRAINMEDIC_HOME": str(folder / "home")}
    project = VerlProject(python, write_model(python, folder), folder, env)
    project.write_data(questions(ROWS), questions(ROWS // 10))
    os.environ.update({key: value for key, value in project.variables().items() if value})
    os.chdir(project.folder)

    imports, imports_cpu = with_cpu_seconds([python, "-c", f"import {IMPORTS[name]}"])
    report(f"{name}: its imports alone", f"{imports.seconds:.1f} s, {imports_cpu:.1f} CPU s")
    whole, cpu = with_cpu_seconds([TRAINMEDIC, "dry-run", "--json", "--", *project.command()])
    result = json.loads(whole.output)
    crashes = [item["title"] for item in result["findings"] if item["source"] != "check"]
    if result["dry_run"]["ending"] != "complete" or crashes:
        sys.exit(f"The dry run did not pass: {result['dry_run']['reason']} {crashes}")
    peak = max(whole.megabytes * 1e6, result["dry_run"]["peak_bytes"]) / 2**30
    report(
        f"{name}: a dry run on {ROWS:,} rows, both stages",
        f"{whole.seconds:.1f} s, {cpu:.1f} CPU s, {peak:.2f} GiB",
    )
    report(
        f"{name}: more than the imports",
        f"{whole.seconds - imports.seconds:.1f} s, {cpu - imports_cpu:.1f} CPU s",
    )


if __name__ == "__main__":
    for environment in sys.argv[1:] or IMPORTS:
        if environment not in IMPORTS:
            sys.exit(f"Name some of these environments: {', '.join(IMPORTS)}.")
        with tempfile.TemporaryDirectory() as temporary:
            main(environment, Path(temporary))
