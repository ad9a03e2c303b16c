"""Provides settings for a user's own script, and what the first fix makes of its command."""

import shlex
import sys
from dataclasses import replace

from support.checking import found
from trainmedic.launcher.frameworks.fixes import applied
from trainmedic.launcher.frameworks.resolver import known_options
from trainmedic.launcher.settings import Settings
from trainmedic.triage.diagnose import diagnose
from trainmedic.triage.parsing.log import Log
from trainmedic.triage.reading.files import read_text

# It saves every step, and does what `--trouble` says once, at step 4.
RESUMABLE_TRAINER = """
    import argparse, json, os, pathlib, signal, time
    parser = argparse.ArgumentParser()
    parser.add_argument("--learning_rate", type=float, default=1)
    parser.add_argument("--warmup_steps", type=int, default=0)
    parser.add_argument("--output_dir", default="out")
    parser.add_argument("--resume_from_checkpoint")
    parser.add_argument("--trouble")
    given = parser.parse_args()
    print("rate", given.learning_rate, "resumed", given.resume_from_checkpoint, flush=True)
    if not given.resume_from_checkpoint:
        folder = pathlib.Path(given.output_dir, "checkpoint-4")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "trainer_state.json").write_text(json.dumps({"global_step": 4}))
        (folder / "model.safetensors").write_bytes((2).to_bytes(8, "little") + b"{}")
        pathlib.Path("pid").write_text(str(os.getpid()))
        if given.trouble == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if given.trouble == "stalled":
            time.sleep(600)
    """


def program(folder, words=""):
    return Settings((sys.executable, "train.py", *shlex.split(words)), str(folder))


def first_fix(settings, severity="error", machine=False):
    """Returns the first finding's id, and the options after its first fix, which must settle it."""
    finding = found(settings, severity, machine)[0]
    fixed = applied(settings, finding.fixes[0])
    assert found(fixed, severity, machine) == []
    return finding.id, shlex.join(fixed.command[2:])


def diagnosed(text, config):
    """Returns the findings of a log, with fixes in terms of this config."""
    return diagnose([Log(read_text(text))], replace(known_options(config), own_run=True))
