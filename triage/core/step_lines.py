"""Recognises the lines that show training to have gone on: a finished step, or a clean finish."""

import re
from functools import cache

from .framework_facts import framework_facts

_GENERAL_FORMS = (
    r"(?:[Ss]tep|[Ii]ter|[Ii]teration|[Ee]poch)[ :=]+\d+(?:/\d+)?[ ,|:]+(?:train[_ /])?"
    r"(?:[Ll]oss|reward)[ :=]+-?\d",
    r"Training (?:completed|finished)\b",
)


def step_line_forms() -> list[str]:
    """Returns every framework's expressions. Both Python and Hyperscan read them."""
    own = (form for facts in framework_facts().values() for form in facts.step_lines)
    return [*own, *_GENERAL_FORMS]


@cache
def _step_line() -> re.Pattern[str]:
    return re.compile(rf"[\s\"'(✨]*(?:{'|'.join(step_line_forms())})")


def is_progress(text: str) -> bool:
    return _step_line().match(text) is not None
