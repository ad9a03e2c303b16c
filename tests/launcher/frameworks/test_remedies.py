"""Tests every remedy that changes settings, applied through every real adapter."""

from dataclasses import replace
from functools import cache

import pytest
from support.adapters import fresh_settings, with_role_values
from support.logs import VERL_OVERRIDES, findings_of, traceback

from trainmedic.launcher.frameworks.fixes import applied
from trainmedic.launcher.frameworks.resolver import known_options, resolve
from trainmedic.launcher.options.values import guessed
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


@cache
def configs():
    return [
        resolve(with_role_values(settings, *values), "command")
        for settings in fresh_settings().values()
        for values in ((2,), (4,), (16,), (16, True, 1))
    ]


def offered(signature):
    for example in signature.examples:
        log = Log(read_text(example))
        for config in configs():
            known = replace(known_options(config), own_run=True)
            for finding in diagnose([log], known, Catalogue((signature,))):
                assert finding.id != "broken-signature", finding.explanation
                yield from ((config, fix) for fix in finding.fixes if fix.safety != "manual")


@pytest.mark.parametrize("name", REMEDIES)
def test_a_remedy_applies_somewhere_and_its_values_arrive(name):
    fixes = list(offered(REMEDIES[name]))
    assert fixes, "No adapter can apply it to any of its signature's examples."
    for config, fix in fixes:
        after = resolve(applied(config.settings, fix), "command")
        changed = {name for name in after.given if after.given[name] != config.given.get(name)}
        assert changed - fix.env.keys() == fix.changes.keys()
        assert {name: after.get(name) for name in fix.changes} == {
            name: guessed(text) for name, text in fix.changes.items()
        }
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
