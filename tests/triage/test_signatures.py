"""Tests the whole catalogue. `-k ID` runs one signature."""

import re
from collections import Counter
from pathlib import Path

import pytest
from support.adapters import fresh_settings, with_role_values

from trainmedic.launcher.frameworks.resolver import known_options, resolve
from trainmedic.triage.core.known_options import KnownOptions, Option
from trainmedic.triage.core.roles import Role
from trainmedic.triage.diagnose import diagnose
from trainmedic.triage.engines.signatures.catalogue import built_in
from trainmedic.triage.parsing.log import Log
from trainmedic.triage.reading.files import read_text

SIGNATURES = built_in().signatures
each_signature = pytest.mark.parametrize("signature", SIGNATURES, ids=lambda item: item.id)

VERL = fresh_settings()["verl"]
SETUPS = [
    KnownOptions(),
    KnownOptions("verl", {role: Option(role.value, None) for role in Role}, own_run=True),
    *(known_options(resolve(with_role_values(VERL, number), "command")) for number in (1, 8)),
]


def templates(signature):
    texts = [signature.title, signature.explanation]
    for remedy in signature.remedies:
        texts += remedy.templates
    return texts


def findings(text, known=SETUPS[0]):
    return diagnose([Log(read_text(text))], known)


def ids(text):
    return [finding.id for finding in findings(text)]


def leaks(written, example, signature_id):
    """Returns python's word for a value that is not known, where neither the log nor a template has it."""
    signature = next((item for item in SIGNATURES if item.id == signature_id), None)
    own = " ".join([example, *(templates(signature) if signature else ())])
    places = re.finditer(r"(\w+\W*)?\bNone\b", written)
    return [place[0] for place in places if "None" not in example and place[0] not in own]


def test_a_value_that_is_not_known_would_be_noticed():
    assert leaks("Halve `None`", "CUDA out of memory", "gpu-out-of-memory") == ["Halve `None"]


def test_templates_name_only_roles_that_exist():
    texts = [text for item in SIGNATURES for text in (*templates(item), item.requires)]
    remedies = (remedy for item in SIGNATURES for remedy in item.remedies)
    texts += [text for remedy in remedies for text in remedy.expressions]
    uses = re.findall(
        r"\b(?:setting|option|is_default)\.(\w+)|name_of\('(\w+)", " ".join(filter(None, texts))
    )
    assert uses
    assert {"".join(use) for use in uses} - set(Role) == set()


def test_every_file_loads_and_ids_are_distinct():
    assert built_in().problems == ()
    assert [name for name, n in Counter(item.id for item in SIGNATURES).items() if n > 1] == []


def test_a_released_signature_keeps_its_id_and_kind():
    """Programs match on these, and users' own signatures replace one by its id."""
    rows = Path(__file__).with_name("released_signatures.txt").read_text().splitlines()
    released = dict(row.split() for row in rows)
    corrected = {
        "cuda-ipc-expandable-segments": "resources",
        "python-library-none": "dependency",
        "segfault": "incomplete",
    }
    kinds = {item.id: item.kind for item in SIGNATURES}
    assert len(released) > 100
    assert {name: kinds.get(name) for name in released} == released | corrected


@each_signature
def test_examples(signature):
    assert signature.examples
    for example in signature.examples:
        prefixed = "".join(f"\x1b[36m(Actor pid=7)\x1b[0m {row}\n" for row in example.split("\n"))
        if signature.rank == "noise":
            assert ids(example) == ids(prefixed) == [], example
            continue
        assert ids(example)[:1] == ids(prefixed)[:1] == [signature.id], example
        assert findings(example)[0].fixes, example
        for known in SETUPS:
            for finding in findings(example, known):
                assert finding.id != "broken-signature", finding.explanation
                texts = [finding.title, *(fix.title for fix in finding.fixes)]
                assert all(0 < len(text) <= 130 and "\n" not in text for text in texts), texts
                texts += [finding.explanation, *(fix.detail for fix in finding.fixes)]
                assert not leaks(" ".join(texts), example, finding.id), texts
    for text in signature.counterexamples:
        assert signature.id not in ids(text), text


@each_signature
def test_every_wording_has_an_example(signature):
    logs = [Log(read_text(example)) for example in signature.examples]
    unused = [p.template for p in signature.patterns if not any(log.find((p,)) for log in logs)]
    assert unused == []
