"""Tests every remedy that changes settings, applied through every real adapter."""

import json
import os
import re
import shlex
from dataclasses import dataclass, replace
from functools import cache
from itertools import product, takewhile

import pytest
from support.adapters import fresh_settings, with_role_values
from support.logs import VERL_OVERRIDES, findings_of, traceback

from trainmedic.launcher.frameworks.fixes import applied
from trainmedic.launcher.frameworks.resolver import known_options, resolve
from trainmedic.launcher.options.by_name import OptionsByName
from trainmedic.launcher.options.fields import Field
from trainmedic.launcher.options.values import guessed
from trainmedic.launcher.settings import Settings
from trainmedic.launcher.settings.syntax import Flags
from trainmedic.triage.diagnose import diagnose
from trainmedic.triage.engines.signatures.catalogue import Catalogue, built_in
from trainmedic.triage.parsing.log import Log
from trainmedic.triage.reading.files import read_text

REMEDIES = {
    f"{signature.id}-{number}": replace(signature, remedies=(remedy,))
    for signature in built_in().signatures
    for number, remedy in enumerate(signature.remedies, 1)
    if remedy.safety != "manual"
}
FLASH_COMMANDS = [
    f"trl sft --attn_implementation flash_attention_2 --padding_free {switch}"
    for switch in ("true", "false")
]
TILDE_COMMAND = "python -m verl.trainer.main_ppo data.train_files='~/data/train.parquet'"
DEEPSPEED_FILE = {"zero_optimization": {"stage": 3}}


@dataclass
class Machine:
    """The examples name GPUs and paths of other machines. test_fixing_runs.py has real paths."""

    gpu_count: int
    has_near_paths: bool

    def gpus(self):
        return self.gpu_count

    def cpus(self):
        return 4

    def free_port(self):
        return 29617

    def nearest_path(self, path):
        folder, slash, name = path.rpartition("/")
        return f"{folder}{slash}x{name}" if self.has_near_paths else None


MACHINES = [Machine(2, False), Machine(0, False), Machine(1, False), Machine(8, True)]


@cache
def form_configs():
    configs = [
        resolve(with_role_values(settings, *values), "command")
        for settings in fresh_settings().values()
        for values in ((2,), (4,), (16,), (16, True, 1))
    ]
    commands = (*FLASH_COMMANDS, TILDE_COMMAND)
    configs += [resolve(Settings(tuple(text.split())), "command") for text in commands]
    return [(config, known_options(config)) for config in configs]


def given_config(remedy, folder):
    """The program has the options that the remedy names; test_advice_names.py holds that."""
    (folder / "ds.json").write_text(json.dumps(DEEPSPEED_FILE))
    words = shlex.split(remedy.given)
    variables = list(takewhile(re.compile(r"[A-Z_]+=").match, words))
    env = dict(word.split("=", 1) for word in variables)
    config = resolve(Settings(tuple(words[len(variables) :]), str(folder), env=env), "files")
    program = OptionsByName(config)
    named = (*remedy.options, *remedy.rename.values())
    unknown = [
        name for name in named if re.fullmatch(r"[\w.-]+", name) and not program.option(name)
    ]
    fields = {
        **config.schema.fields,
        **{name: Field(name, name, "", "text", "") for name in unknown},
    }
    config.schema = replace(config.schema, fields=fields)
    return config, known_options(config)


def offered(signature, configs):
    """Returns the fixes for the first example and machine that give any."""
    catalogue, logs = Catalogue((signature,)), [Log(read_text(text)) for text in signature.examples]
    for machine, log in product(MACHINES, logs):
        found = []
        for config, known in configs:
            for finding in diagnose(
                [log], replace(known, own_run=True, machine=machine), catalogue
            ):
                assert finding.id != "broken-signature", finding.explanation
                found += [(config, fix) for fix in finding.fixes if fix.safety != "manual"]
            if found and not signature.remedies[0].set:
                break  # only roles differ between the adapters
        if found:
            return found
    return []


def words_of(value):
    """Compares a list by its items, since each syntax spells one in its own way."""
    text = "true" if value == Flags.BARE else value or ""
    return [guessed(word) for word in re.findall(r"[^\s\[\]'\",]+", text)]


@pytest.mark.parametrize("name", REMEDIES)
def test_a_remedy_applies_somewhere_and_its_values_arrive(name, tmp_path):
    (remedy,) = REMEDIES[name].remedies
    configs = [given_config(remedy, tmp_path)] if remedy.given else form_configs()
    fixes = offered(REMEDIES[name], configs)
    assert fixes, "No adapter can apply it to any of its signature's examples."
    for config, fix in fixes:
        after = resolve(applied(config.settings, fix), "files" if remedy.given else "command")
        changed = {name for name in after.given if after.given[name] != config.given.get(name)}
        if not remedy.given:
            assert changed - fix.env.keys() <= {name.lstrip("+") for name in fix.changes}
        for option_name, text in fix.changes.items():
            option = OptionsByName(after).option(option_name)
            if text is None:
                assert not (option and option.is_set)
            else:
                assert option.is_set
                expected = text.replace("${oc.env:HOME}", os.environ["HOME"])
                assert words_of(option.value) == words_of(expected), option_name
        assert after.settings.env == {**config.settings.env, **fix.env}
        assert (after.spec, after.problems) == (config.spec, config.problems)


def test_verl_on_megatron_is_offered_no_fsdp_option():
    config = resolve(with_role_values(fresh_settings()["verl-megatron"], 8), "command")
    advice = []
    for signature in built_in().signatures:
        if signature.kind in {"gpu-memory", "host-memory"}:
            log = Log(read_text(signature.examples[0]))
            for finding in diagnose([log], known_options(config), Catalogue((signature,))):
                advice += [f"{fix.detail} {fix.changes}" for fix in finding.fixes]
    assert any("megatron.optimizer_offload" in text for text in advice)
    assert [text for text in advice if "fsdp_config" in text or "ulysses" in text] == []


@pytest.mark.parametrize(
    "overrides", ["", f"Error executing job with overrides: {VERL_OVERRIDES}\n"]
)
def test_a_paste_shows_megatron_by_its_frames(overrides):
    frames = ("/src/verl/trainer/main_ppo.py", "/src/verl/workers/megatron_workers.py")
    error = "ValueError: Free memory on device (20.0/80.0 GiB) on startup is less than desired GPU memory utilization (0.5, 40.0 GiB)."
    changed = {
        name
        for fix in findings_of(overrides + traceback(error, *frames))[0].fixes
        for name in fix.changes
    }
    assert "actor_rollout_ref.actor.megatron.param_offload" in changed
