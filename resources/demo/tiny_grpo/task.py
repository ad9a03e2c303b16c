"""Defines the task: given digits and "=", write the digits in reverse.

One character is one token.
"""

import random

DIGITS = "0123456789"
SEPARATOR = "="
PADDING = "_"
VOCABULARY = DIGITS + SEPARATOR + PADDING

ROWS = 4096
FEWEST_DIGITS = 2
MOST_DIGITS = 8


def generate_prompts() -> list[str]:
    """Returns the data set, which is the same in every run."""
    rng = random.Random(0)
    return [
        "".join(rng.choices(DIGITS, k=rng.randint(FEWEST_DIGITS, MOST_DIGITS))) + SEPARATOR
        for _ in range(ROWS)
    ]


def answer(prompt: str) -> str:
    return prompt.removesuffix(SEPARATOR)[::-1]


def reward(prompt: str, response: str) -> float:
    """Returns the share of digits that are right, so guessing earns 0.1."""
    expected = answer(prompt)
    return sum(got == want for got, want in zip(response, expected, strict=True)) / len(expected)


def encode(text: str) -> list[int]:
    return [VOCABULARY.index(character) for character in text]


def decode(tokens: list[int]) -> str:
    return "".join(VOCABULARY[token] for token in tokens)
