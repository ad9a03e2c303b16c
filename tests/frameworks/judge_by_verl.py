"""Prints verl's own verdict on each list of overrides on standard input."""

import contextlib
import io
import json
import sys
import warnings
from pathlib import Path

import verl
from hydra import compose, initialize_config_dir
from verl.trainer.ppo.utils import need_critic, need_reference_policy
from verl.utils.config import validate_config

warnings.simplefilter("ignore")
with initialize_config_dir(str(Path(verl.__file__).parent / "trainer/config"), version_base=None):
    for line in sys.stdin:
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                config = compose("ppo_trainer", json.loads(line))
                validate_config(config, need_reference_policy(config), need_critic(config))
            print(json.dumps(None), flush=True)
        except Exception as error:
            print(json.dumps(repr(error.__cause__ or error)), flush=True)
