"""Tests what people paste: titles, prose, notebooks and tracebacks without their end."""

import json

import pytest
from support.logs import findings_of, traceback

LIBRARY = "/env/lib/python3.11/site-packages/oddlib/core.py"
ILLEGAL = "RuntimeError: CUDA error: an illegal memory access was encountered"
TRUNCATED = traceback("", "train.py", LIBRARY)
# IPython 7.34 and 8.30 printed these.
OLD_NOTEBOOK = """\
---------------------------------------------------------------------------
KeyError                                  Traceback (most recent call last)
<ipython-input-1-9aadd111df69> in <cell line: 0>()
      5     {}["a"]
      6 except KeyError:
----> 7     load("{")

<ipython-input-1-9aadd111df69> in load(t)
      1 import json
      2 def load(t):
----> 3     return json.loads(t)
      4 try:

/usr/lib/python3.11/json/decoder.py in raw_decode(self, s, idx)
    352         try:
--> 353             obj, end = self.scan_once(s, idx)
    354         except StopIteration as err:
    355             raise JSONDecodeError("Expecting value", s, err.value) from None

KeyError: 'flux'
"""
NEW_NOTEBOOK = """\
---------------------------------------------------------------------------
KeyError                                  Traceback (most recent call last)
Cell In[1], line 7
      6 except KeyError:
----> 7     load("{")

Cell In[1], line 3, in load(t)
      2 def load(t):
----> 3     return json.loads(t)

File /usr/lib/python3.11/json/decoder.py:353, in JSONDecoder.raw_decode(self, s, idx)
    346 representation and the index in ``s`` where the document ended.
   (...)
    352 try:
--> 353     obj, end = self.scan_once(s, idx)
    354 except StopIteration as err:

KeyError: 'flux'
"""


@pytest.mark.parametrize("message", [ILLEGAL, "OddError: the flux is low"])
@pytest.mark.parametrize("title", ["{}", "[Bug] {} when training", "训练报错{}"])
def test_the_traceback_is_quoted_and_not_the_title_that_repeats_it(title, message):
    text = f"{title.format(message)}\nHi, can you help?\n{traceback(message, LIBRARY)}"
    (finding,) = findings_of(text)
    assert (finding.evidence.line, finding.evidence.text, finding.follow_ups) == (6, message, ())


@pytest.mark.parametrize("prose", ["[Bug] {} on 8 GPUs", "训练报错{}，怎么办"])  # noqa: RUF001
def test_an_exception_in_prose_is_known_as_if_it_stood_alone(prose):
    (finding,) = findings_of(prose.format("KeyError: 'prompt'"))
    assert finding.id == "python-missing-field"


def test_a_title_stands_for_the_end_of_a_truncated_traceback():
    step = "step:12 - actor/pg_loss:0.02\n"
    (finding,) = findings_of(f"[Bug] OddError: the flux is low\n{step}{TRUNCATED}")
    assert (finding.severity, finding.title) == ("error", "OddError: the flux is low")
    assert finding.fixes[-1].title == "Include the end of the traceback"


def test_a_traceback_that_ends_at_its_raise_gives_that_message():
    statement = 'raise Exception("Could not find the transformer layer class to wrap")'
    text = f'  File "{LIBRARY}", line 7, in wrap\n    {statement}\n'
    assert findings_of(text)[0].id == "accelerate-wrap-class-missing"


@pytest.mark.parametrize("text", [OLD_NOTEBOOK, NEW_NOTEBOOK])
def test_a_notebooks_traceback_has_its_frames(text):
    (finding,) = findings_of(text)
    assert finding.evidence.line == len(text.splitlines())
    assert "`/usr/lib/python3.11/json/decoder.py:353` in `raw_decode`" in finding.explanation
    assert ":3` in `load`" in finding.explanation


@pytest.mark.parametrize("separator", ["\n", " "])
def test_a_platforms_prefix_before_a_ranks_line_makes_no_difference(separator):
    rows = traceback("OddError: the flux is low", LIBRARY).splitlines()
    text = separator.join(f"node-0 pod {n} >> [rank1]: {row}" for n, row in enumerate(rows))
    (finding,) = findings_of(text)
    assert (finding.title, finding.evidence.worker) == ("OddError: the flux is low", "rank 1")
    assert LIBRARY in finding.explanation


def test_a_reworded_message_gets_the_kind_of_the_one_that_it_resembles():
    (finding,) = findings_of("RuntimeError: found no executable batch size, and reached zero.")
    assert (finding.source, finding.kind) == ("inference", "gpu-memory")
    assert "trainmedic signatures no-batch-size-fits" in finding.explanation


def test_a_forums_curly_quotes_make_no_difference():
    straight = "ModuleNotFoundError: No module named 'oddlib'"
    curly = straight.replace("'o", "\u2018o").replace("'", "\u2019")
    assert findings_of(curly) == findings_of(straight)


@pytest.mark.parametrize("length", range(48, 56))
def test_a_frames_length_does_not_join_it_to_its_source(length):
    text = traceback("AssertionError", f"/{'a' * length}.py").replace("work()", "assert flux")
    assert findings_of(text)[0].evidence.text == "AssertionError (at: assert flux)"


@pytest.mark.parametrize(
    "header",
    [
        "Exception has occurred: KeyError",
        "发生异常: KeyError       (note: full exception trace is shown but execution is paused at: f)",
    ],
)
def test_the_debugger_of_vs_code_lists_the_innermost_frame_first(header):
    frames = traceback("", "/work/reward.py", LIBRARY).partition("\n")[2]
    (finding,) = findings_of(f"{header}\n'flux'\n{frames}")
    assert (finding.evidence.line, finding.evidence.text) == (2, "KeyError: 'flux'")
    assert "raised in your code, at `/work/reward.py:7`" in finding.explanation


def test_a_cells_error_that_was_copied_as_json():
    name, _, message = ILLEGAL.partition(": ")
    copied = json.dumps({"name": name, "message": message, "stack": "-" * 75}, indent="\t")
    (finding,) = findings_of(copied)
    assert (finding.severity, finding.evidence.line, finding.evidence.text) == ("error", 3, ILLEGAL)


def test_a_message_that_the_paste_ends_in_is_completed_from_its_raise():
    log = traceback("OddError: the fl", LIBRARY).replace(
        "work()", 'raise OddError("the flux is low")'
    )
    assert findings_of(log)[0].title == "OddError: the flux is low"
    assert findings_of(log.replace("the fl\n", "the ebb\n"))[0].title == "OddError: the ebb"


def test_a_launchers_records_on_the_same_line_do_not_hide_the_error():
    record = (
        "W0227 23:25:08.126000 22 site-packages/torch/distributed/elastic/multiprocessing/api.py:897] "
        "Sending process 23 closing signal SIGTERM"
    )
    assert findings_of(f"[rank2]: OddError: low {record} {record}")[0].title == "OddError: low"


@pytest.mark.parametrize(
    "line",
    [
        "Training finished with no errors",
        "No checkpoint found, starting from scratch",
        "Loading weights: 0 missing keys, 0 unexpected",
        "ddp_timeout: 1800",
        "hello, this is not a log",
    ],
)
def test_a_harmless_line_alone_is_not_a_complaint(line):
    assert findings_of(line) == ()
