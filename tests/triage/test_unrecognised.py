"""Errors that no signature knows. The messages are made up, so that none ever will."""

import json
from typing import get_args

import pytest
from support.logs import findings_of, traceback

from trainmedic.triage.core.findings import Kind
from trainmedic.triage.engines.topics import by_likelihood
from trainmedic.triage.engines.wording import likelihoods

LIBRARY = "/env/lib/python3.11/site-packages/oddlib/core.py"
MISSING = "ModuleNotFoundError: No module named 'oddlib'"


def first(message, path=LIBRARY):
    return findings_of(traceback(message, "train.py", path))[0]


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("RuntimeError: the flux pool has insufficient GPU memory", "gpu-memory"),
        ("RuntimeError: the flux kernel failed to launch on the CUDA device", "cuda-runtime"),
        ("RuntimeError: the flux ring cannot allocate memory: not enough RAM", "host-memory"),
        ("ValueError: 3 flux heads do not divide over world size 2", "parallel-divisibility"),
        ("ValueError: flux_batch_size should be even", "batch-size"),
        ("ValueError: 900 tokens exceed max_flux_length", "sequence-length"),
        ("RuntimeError: flux needs 4 GPUs, and only 2 are available", "resources"),
        ("RuntimeError: the flux became NaN", "numerics"),
        ("RuntimeError: flux requires oddlib>=2.1", "dependency"),
        ("RuntimeError: cannot restore the flux from this checkpoint", "checkpoint"),
        ("ValueError: the flux directory does not exist", "access"),
        ("RuntimeError: the connection to the flux server was reset", "communication"),
        ("ValueError: the dataset has two flux columns", "data"),
        ("ValueError: expected a flux of shape (3, 4)", "user-code"),
        ("ValueError: `flux_mode` must be 'low'", "config"),
        ("ValueError: the flux is low", "unknown"),
        ("RuntimeError: gradient checkpointing met a missing flux", "unknown"),
    ],
)
def test_the_wording_gives_a_kind_and_says_that_it_is_an_inference(message, kind):
    finding = first(message)
    assert (finding.id, finding.kind) == ("unrecognised-exception", kind)
    assert ("By its wording" in finding.explanation) == (kind != "unknown")


def test_a_guess_that_is_not_likely_enough_is_only_a_possibility():
    guess = by_likelihood({"data": 0.3, "config": 0.45, "disk": 0.25, "numerics": 0.1})
    assert guess.kind == "unknown"
    assert guess.reason.startswith("It may be about an option's value")
    assert guess.reason.endswith("or about the training data.")
    assert len(guess.fixes) == 2
    assert by_likelihood({"numerics": 0.1}) == ("unknown", "", ())


def test_every_kind_that_can_be_guessed_has_advice():
    kinds = likelihoods("", None)
    assert set(get_args(Kind)) - set(kinds) == {"unknown", "unsafe-pickle"}
    assert [by_likelihood({kind: 1}).kind for kind in kinds] == list(kinds)


@pytest.mark.parametrize(
    ("path", "function", "kind"),
    [
        ("/env/site-packages/torch/utils/data/_utils/collate.py", "collate_tensor_fn", "data"),
        ("/work/model.py", "forward", "user-code"),
    ],
)
def test_the_place_decides_the_kind_of_a_message_that_many_causes_share(path, function, kind):
    message = "RuntimeError: stack expects each tensor to be equal size, but got [3] and [5]"
    (finding,) = findings_of(traceback(message, path).replace("in step", f"in {function}"))
    assert (finding.id, finding.kind) == ("stack-unequal-sizes", kind)
    assert ("about the training data" in finding.explanation) == (kind == "data")


def test_a_title_without_its_exceptions_name_is_a_warning_of_the_same_kind():
    (finding,) = findings_of("After the upgrade I get No module named 'oddlib.flux' every time")
    assert (finding.severity, finding.kind) == ("warning", "dependency")


def test_the_messages_own_advice_comes_first_without_its_call_for_a_report():
    finding = first("ValueError: Low flux. Please set `flux_mode=high`. Please open an issue.")
    assert finding.fixes[0].detail == "Please set `flux_mode=high`."


def test_a_bare_assertion_is_read_from_its_condition():
    log = traceback("AssertionError", LIBRARY).replace("work()", "assert flux_batch_size > 1")
    (finding,) = findings_of(log)
    assert finding.kind == "batch-size"
    assert finding.evidence.text == "AssertionError (at: assert flux_batch_size > 1)"


def test_a_checkout_of_a_library_is_not_the_users_code():
    assert first("KeyError: 'flux'", "/work/reward.py").kind == "user-code"
    assert first("KeyError: 'flux'", "/work/peft-main/src/peft/tuners.py").kind != "user-code"


@pytest.mark.parametrize(
    ("path", "is_own"),
    [
        ("/work/unsloth_compiled_cache/UnslothGRPOTrainer.py", False),
        ("/tmp/torchinductor_me/ab/cab.py", False),
        ("/usr/lib64/python3.11/queue.py", False),
        ("<eval_with_key>.7", False),
        ("/home/ray/project/train.py", True),
    ],
)
def test_generated_files_are_not_the_users_code(path, is_own):
    assert ("in your code" in first("OddError: low", path).explanation) == is_own


def test_what_a_reward_raises_is_neither_an_option_nor_advice():
    log = traceback("ValueError: Invalid answer. Please use `flux_mode`.", "/work/rewards.py")
    (finding,) = findings_of(log.replace("in step", "in compute_score"))
    assert finding.kind == "user-code"
    assert [fix.title for fix in finding.fixes] == ["Start at the last line of your own code"]


def test_a_models_output_in_a_message_is_not_advice():
    finding = first("OddError: bad response: First, you should set the checkpoint path to load.")
    assert finding.kind == "unknown"
    assert not any("should" in fix.detail for fix in finding.fixes)


@pytest.mark.parametrize("path", ["/usr/lib/python3.11/queue.py", LIBRARY, "/work/train.py"])
def test_no_traceback_is_asked_for_where_there_is_one(path):
    log = traceback("OddError: low", "train.py", path).replace("in step", "in main")
    titles = [fix.title for fix in findings_of(log)[0].fixes]
    assert titles
    assert not any("traceback" in title for title in titles)


@pytest.mark.parametrize("line", ["ERROR 03-04 10:11:12 [a.py:4] ", "Scoring failed with "])
def test_a_logged_key_error_is_not_about_weights(line):
    assert {item.kind for item in findings_of(f"{line}KeyError: 'prompt'")} == {"data"}


def test_a_text_that_a_reward_cannot_convert_is_not_blamed_on_an_option():
    message = "ValueError: invalid literal for int() with base 10: 'flux'"
    assert first(message, "/work/reward.py").kind == "user-code"


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: "It failed: " + " ".join(text.split()),
        lambda text: "reply " + json.dumps({"error": text}),
        lambda text: text.replace(MISSING, f"**{MISSING}**"),
        lambda text: text.replace(MISSING, f"E   {MISSING}"),
        lambda text: "".join(
            f"[Odd node {n}] trainer: {row}\n" for n, row in enumerate(text.splitlines())
        ),
        lambda text: "".join(f"18:19:06.687 {line}\n" for line in text.splitlines()),
    ],
)
def test_a_traceback_is_read_flattened_escaped_or_marked_up(rewrite):
    finding = findings_of(rewrite(traceback(MISSING, "train.py", LIBRARY)))[0]
    assert (finding.kind, finding.evidence.text[: len(MISSING)]) == ("dependency", MISSING)


def test_a_relays_prefix_hides_no_frame():
    (finding,) = findings_of(traceback("OddError: low", LIBRARY, prefix="[Odd node] trainer: "))
    assert (finding.title, LIBRARY in finding.explanation) == ("OddError: low", True)


def test_an_exception_that_was_only_logged_is_a_warning_until_a_step_follows():
    log = "[INFO:swift] " + traceback("OddError: the flux is low")
    assert [(item.severity, item.title) for item in findings_of(log)] == [
        ("warning", "OddError: the flux is low")
    ]
    assert findings_of(log + "step:12 - actor/pg_loss:0.02\n") == ()
