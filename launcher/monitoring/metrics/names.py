"""Finds the metric that measures a quantity, by the names in the frameworks' files."""

from collections.abc import Collection
from functools import cache

from ...options.spec import Quantity, framework_specs

# These are plotted first, in this order.
HEADLINES = {
    Quantity.REWARD: "Reward",
    Quantity.LOSS: "Loss",
    Quantity.KL: "KL",
    Quantity.ENTROPY: "Entropy",
    Quantity.GRADIENT_NORM: "Gradient norm",
    Quantity.RESPONSE_LENGTH: "Response length",
}
# TensorBoard's copies have a prefix, and agent-lightning's a suffix.
_FORMS = ("{}", "train/{}", "ray/tune/{}", "{}_after_processing")


def name_for(quantity: Quantity, known: Collection[str]) -> str | None:
    return next((name for name in _spellings(quantity) if name in known), None)


@cache
def _spellings(quantity: Quantity) -> list[str]:
    names = (name for spec in framework_specs() for name in spec.metrics.names.get(quantity, ()))
    return [form.format(name) for name in names for form in _FORMS]
