"""One harness for the whole catalogue. `-k ID` runs one signature."""

from collections import Counter

import pytest

from trainmedic.triage.diagnosis import diagnose
from trainmedic.triage.log import Log
from trainmedic.triage.option_names import option_names
from trainmedic.triage.setup import Option, Setup
from trainmedic.triage.signatures import built_in
from trainmedic.triage.source import read_text

SIGNATURES = built_in().signatures
each_signature = pytest.mark.parametrize("signature", SIGNATURES, ids=lambda item: item.id)

VALUES = {"rollout_memory": "0.6", "learning_rate": "1e-6", "truncation": "error"}
VALUES |= dict.fromkeys(["model", "train_files", "resume", "output_folder", "logger"], "x")
VALUES |= dict.fromkeys(["dynamic_batching", "param_offload", "optimizer_offload"], "false")
VALUES |= dict.fromkeys(["enforce_eager", "gradient_checkpointing", "trust_remote_code"], "false")
VALUES |= {"filter_long_prompts": "false"}


def verl_setup(value_of):
    options = {role: Option(name, value_of(role)) for role, name in option_names("verl").items()}
    return Setup("verl", options, own_run=True)


SETUPS = [
    Setup(),
    verl_setup(lambda role: None),
    verl_setup(lambda role: VALUES.get(role, "1")),
    verl_setup(lambda role: VALUES.get(role, "8")),
]


def findings(text, setup=SETUPS[0]):
    return diagnose([Log(read_text(text))], setup)


def ids(text):
    return [finding.id for finding in findings(text)]


def test_every_file_loads_and_ids_are_distinct():
    assert built_in().problems == ()
    assert [name for name, n in Counter(item.id for item in SIGNATURES).items() if n > 1] == []


@each_signature
def test_examples(signature):
    assert signature.examples
    for example in signature.examples:
        prefixed = "".join(f"\x1b[36m(Actor pid=7)\x1b[0m {row}\n" for row in example.split("\n"))
        if signature.role == "noise":
            assert ids(example) == ids(prefixed) == [], example
            continue
        assert ids(example)[:1] == ids(prefixed)[:1] == [signature.id], example
        assert findings(example)[0].fixes, example
        for setup in SETUPS:
            for finding in findings(example, setup):
                assert finding.id != "broken-signature", finding.explanation
                texts = [finding.title, *(fix.title for fix in finding.fixes)]
                assert all(0 < len(text) <= 130 and "\n" not in text for text in texts), texts
                texts += [finding.explanation, *(fix.detail for fix in finding.fixes)]
                written = " ".join(texts)
                assert "`None`" not in written or "None" in example + repr(signature), written
    for text in signature.counterexamples:
        assert signature.id not in ids(text), text


@each_signature
def test_every_wording_has_an_example(signature):
    logs = [Log(read_text(example)) for example in signature.examples]
    unused = [p.template for p in signature.patterns if not any(log.find((p,)) for log in logs)]
    assert unused == []
