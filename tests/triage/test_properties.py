"""Tests on seeded input that decoration changes no answer, and no input crashes the diagnosis."""

import io
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.logs import findings_of, traceback

from trainmedic.launcher.diagnosis.of_log import diagnose_log
from trainmedic.triage.core.errors import UserError
from trainmedic.triage.core.findings import EVIDENCE_LIMIT
from trainmedic.triage.engines.signatures.catalogue import built_in
from trainmedic.triage.reading.files import read_stream

seeded = settings(
    max_examples=400,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
EXAMPLES = [text for signature in built_in().signatures for text in signature.examples]
CAUSES = [item.examples[0] for item in built_in().signatures if item.rank == "cause"]
INNER_PREFIXES = [
    "",
    "[rank3]: ",
    "(WorkerDict pid=812) ",
    "\x1b[36m(TaskRunner pid=9, ip=10.0.0.4)\x1b[0m [rank0]: ",
    "^[[36m(Runner pid=9)^[[0m ",
    "\ufffd[36m(Runner pid=9)\ufffd[0m ",
    "[36m(Runner pid=9)[0m ",
    "(EngineCore_DP0 pid=77) ",
]
OUTER_PREFIXES = [
    "",
    "> ",
    "2026-03-04T10:11:12.345678Z ",
    "[2026-03-04 10:11:12] ",
    "Mar  4 10:11:12 box python[311]: ",
]
SURROUNDINGS = [
    ("", ""),
    ("It fails after a minute:\n\n```\n", "```\n\nAny idea?\n"),
    ("loading\n" * 30, "\nwandb: Synced 4 files\n"),
]
PIECES = [
    *("Traceback (most recent call last):", '  File "a.py", line 1, in f', "    source()", "^^^"),
    *("OddError: x", "The above exception was the direct cause", "ray::Actor.run()", "\r", "\n"),
    *(
        "╭─ Traceback (most recent call last) ─╮",
        "│ a.py:1 in f │",
        "  + Exception Group Traceback",
    ),
    *("[prompt]", "[score]", "Detected Pickle imports (2)", "['a=1', 'actor_rollout_ref.b=2']"),
    *INNER_PREFIXES,
]


def answer(findings):
    return [(item.id, item.kind, item.severity) for item in findings[:1]]


@seeded
@given(
    st.sampled_from(CAUSES),
    st.sampled_from(INNER_PREFIXES),
    st.sampled_from(OUTER_PREFIXES),
    st.sampled_from(SURROUNDINGS),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
@pytest.mark.slow
def test_decoration_changes_neither_answer_nor_line(text, inner, outer, around, ending, encoding):
    plain = findings_of(text)
    body = "".join(f"{outer}{inner}{line}\n" for line in text.split("\n"))
    data = (around[0] + body + around[1]).replace("\n", ending).encode(encoding)
    decorated = diagnose_log(read_stream(io.BytesIO(data), "It")).findings
    assert answer(decorated) == answer(plain)
    assert decorated[0].evidence.line == plain[0].evidence.line + around[0].count("\n")


@seeded
@given(st.sampled_from([text for text in CAUSES if "\n" not in text]), st.integers(60, 140))
@pytest.mark.slow
def test_a_hard_wrap_changes_no_answer(message, width):
    text = traceback(message, *(f"/work/{'deep/' * 30}part{n}.py" for n in range(3)))
    rows = (line[at : at + width] for line in text.split("\n") for at in range(0, len(line), width))
    assert answer(findings_of("\n".join(rows))) == answer(findings_of(text))


def holds_together(data):
    with suppress(UserError):
        for finding in diagnose_log(read_stream(io.BytesIO(data), "It")).findings:
            assert finding.id != "broken-signature", finding.explanation
            assert finding.title
            if finding.evidence:
                assert len(finding.evidence.text) <= EVIDENCE_LIMIT
                assert 1 <= finding.evidence.line <= len(data)


@seeded
@given(st.sampled_from([b"", b"\x1f\x8b", b"\xff\xfe", b"Error: "]), st.binary(max_size=300))
def test_no_bytes_crash_it(start, rest):
    holds_together(start + rest)


@seeded
@given(
    st.lists(st.sampled_from(PIECES) | st.sampled_from(EXAMPLES) | st.text(max_size=9)), st.data()
)
@pytest.mark.slow
def test_no_jumble_of_log_lines_crashes_it(pieces, data):
    text = "".join(piece + data.draw(st.sampled_from(["\n", "\n", " ", ""])) for piece in pieces)
    start, end = sorted(data.draw(st.integers(0, len(text))) for _ in range(2))
    holds_together(text.encode())
    holds_together((text[:start] + text[end:]).encode())


@pytest.mark.slow
def test_no_value_in_a_message_breaks_its_template():
    for text in EXAMPLES:
        for digit in "01":
            holds_together(text.translate(str.maketrans("0123456789", digit * 10)).encode())
