"""One harness for the whole catalogue."""

import pytest
from support.logs import findings_of

from trainmedic.triage.signatures import catalogue

EXAMPLES = [
    pytest.param(signature, example, id=f"{signature.id}-{at}")
    for signature in catalogue()
    for at, example in enumerate(signature.examples)
]


def test_ids_are_distinct():
    assert len({signature.id for signature in catalogue()}) == len(catalogue())


@pytest.mark.parametrize(("signature", "example"), EXAMPLES)
def test_an_example_gives_its_signature(signature, example):
    first = findings_of(example)[0]
    assert (first.id, first.kind) == (signature.id, signature.kind)
    assert first.fixes


def test_counterexamples_do_not():
    for signature in catalogue():
        for text in signature.counterexamples:
            assert signature.id not in [finding.id for finding in findings_of(text)]
