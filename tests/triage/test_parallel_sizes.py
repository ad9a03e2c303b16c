"""Tests what the card works out from the numbers in a message about a parallel size."""

import pytest
from support.logs import findings_of

LAYERS = "num_layers=61 should be divisible by config.pipeline_model_parallel_size=4"


@pytest.mark.parametrize(
    ("message", "words", "first_fix"),
    [
        ("50257 is not divisible by 2", "the vocabulary's size", "Pad the vocabulary to 50432"),
        ("152064 is not divisible by 5", "the vocabulary's size", "size to 4"),
        ("2 is not divisible by 8", "key-value heads", "size to 2"),
        ("28 is not divisible by 8", "divide it: 1, 2, 4, 7, 14.", "size to 4"),
        ("3420 is not divisible by 8", "a layer's width", "size to 4"),
        ("14 heads are not divisible by 4 shards", "divide 14: 1, 2, 7, 14.", "the heads"),
        ("cp_size (3) must divide world_size (8).", "divide 8: 1, 2, 4, 8.", "number of GPUs"),
        (LAYERS, "the last stage 13 leaves 16 for each", "the layers"),
    ],
)
def test_the_card_names_the_dimension_and_the_sizes_that_work(message, words, first_fix):
    finding = findings_of(f"AssertionError: {message}")[0]
    assert finding.kind == "parallel-divisibility"
    assert words in finding.explanation
    assert finding.fixes[0].title.endswith(first_fix)
