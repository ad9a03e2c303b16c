"""The scanner of long logs finds what a plain search finds."""

import random
import re

import pytest

from trainmedic.triage.core.cache import uncached
from trainmedic.triage.core.step_lines import step_line_forms
from trainmedic.triage.engines.signatures.catalogue import built_in
from trainmedic.triage.reading import prefilter
from trainmedic.triage.reading.scanner import STEP, Scanner, texts_in

TEXTS = sorted(anchor.encode() for anchor in built_in().anchors)
STEP_LINE = b"step:12 - actor/pg_loss:0.02"


@pytest.fixture(scope="module")
def scanner():
    return Scanner(TEXTS, uncached)


@pytest.mark.parametrize("seed", range(6))
def test_it_agrees_with_a_plain_search(scanner, seed):
    """Most messages come first without their last character, which a stem may lack too."""
    rng = random.Random(seed)
    lines = [text[:-1] for text in rng.sample(TEXTS, 900)] + rng.sample(TEXTS, 900) * 2
    lines += [STEP_LINE] * (seed % 3)
    rng.shuffle(lines)
    data = b"\n".join(lines)
    expected = {
        index: data.find(text) + len(text) for index, text in enumerate(TEXTS) if text in data
    }
    found = scanner.scan(data)
    assert list(found.values()) == sorted(found.values())
    has_step = re.search("|".join(step_line_forms()).encode(), data, re.MULTILINE)
    assert (found.pop(STEP, None) is not None) == bool(has_step)
    assert found == expected


def test_a_text_that_overlaps_the_first_step_line_is_found():
    text = b"before " + STEP_LINE + b" and far beyond it"
    found = Scanner([text], uncached).scan(b"x" * 500 + text)
    assert found == {STEP: 500 + text.index(b"0.02"), 0: 500 + len(text)}


def test_only_complete_texts_are_said_to_be_in_a_text():
    wanted = ["a" * 40 + "b", "a" * 40 + "c", "不是内部或外部命令", "(x)*", "absent"]
    text = "a" * 50 + "c 不是内部或外部命令 (x)*"
    assert texts_in(text, wanted, uncached) == set(wanted[1:4])


def test_the_number_of_threads_changes_nothing(monkeypatch):
    rng = random.Random(0)
    lines = [b"reading a shard of the corpus"] * 400_000 + [STEP_LINE, *rng.sample(TEXTS, 30)]
    rng.shuffle(lines)
    data = b"\n".join(lines)
    chunks = [data[at : at + 20_000] for at in range(0, len(data), 20_000)]
    results = []
    for threads in (1, 8):
        monkeypatch.setattr(prefilter, "_usable_cpus", lambda threads=threads: threads)
        results.append(prefilter.prefilter(iter(chunks), built_in().anchors))
    assert results[0] == results[1]
    assert len(results[0]) > 10
    for offset, line, part in results[0]:
        assert (line, part) == (data.count(b"\n", 0, offset) + 1, data[offset : offset + len(part)])
