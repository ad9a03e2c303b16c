"""The lines that show training to have gone on: a finished step, or a clean finish."""

import re

# Both Python and Hyperscan read these.
FORMS = (
    r"step:\d+ - \S+:",  # verl
    r"Step \d+\r?$",  # EasyR1
    r"\{['\"](?:loss|train_runtime)['\"]: ",  # Hugging Face's Trainer and ms-swift
    r"Global step \d+: \{",  # OpenRLHF
    r"iteration +\d+/ *\d+ \| consumed",  # Megatron
    r"Trial \S+ (?:finished iteration|completed after) \d+",  # Ray Tune
    r"(?:[Ss]tep|[Ii]ter|[Ii]teration|[Ee]poch)[ :=]+\d+(?:/\d+)?[ ,|:]+(?:train[_ /])?"
    r"(?:[Ll]oss|reward)[ :=]+-?\d",
    r"Training (?:completed|finished)\b",
    r"Final validation metrics: ",
)
_PROGRESS = re.compile(rf"[\s\"'(✨]*(?:{'|'.join(FORMS)})")


def is_progress(text: str) -> bool:
    return _PROGRESS.match(text) is not None
