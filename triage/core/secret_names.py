"""Decides from a name and a value whether the value is a secret.

Training code is full of keys and tokens that are not secret, such as `prompt_key` and `eos_token`.
The less a name says, the more its value must look like a credential.
"""

import re
from functools import lru_cache
from typing import Literal

# What a name asks of its value: nothing, letters mixed with digits, or a long random part.
Demand = Literal["any", "mixed", "random"]

KEYWORDS = "key|token|secret|password|passwd|passphrase|pass|pwd"

_SERVICES = (
    r"hf|huggingface|hub|modelscope|sdk|wandb|swanlab|comet|neptune|mlflow|clearml"
    r"|openai|anthropic|github|gh|gitlab|slack|bot|agl|agl_server"
)
_CERTAIN = re.compile(
    r"(?:api_?key|passw(?:or)?d|passphrase)$"
    rf"|(?:^|_)(?:secret|(?:access|secret|{_SERVICES})_key"
    rf"|(?:auth|access|api|session|refresh|bearer|{_SERVICES})_token)$"
)
_OF_A_TOKENIZER = re.compile(
    r"(?:^|_)(?:eos|bos|eot|eod|pad|unk|sep|cls|mask|stop|start|end|special|image|video|audio"
    r"|think|per|max|min|num|new|next|first|last)_token$"
)
_OF_A_MAPPING = re.compile(
    r"(?:^|_)(?:prompt|response|question|answer|input|output|label|text|messages?|images?|videos?"
    r"|reward|fn|data|metric|sort|cache|state|primary|public)_key$"
)
_KEYWORD = re.compile(rf"(?:^|_)({KEYWORDS})$")
_WORD_BREAK = re.compile(r"[.-]|(?<=[a-z])(?=[A-Z])")
_NO_VALUE = {"", "true", "false", "none", "null", "0", "1", "empty", "dummy"}
# These stand for a secret that is kept elsewhere, or has been hidden already.
_STAND_IN = re.compile(r"<[^<>]*>|.*<secret:\w+>.*|[•*]+|\$[({].*|\$[A-Z_][A-Z\d_]*|\?\?\?")
_MIXED = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\w[\w+/=.~:@!#%^-]{7,}", re.ASCII)
_LONG_PART = re.compile(r"[A-Za-z\d]{16,}")
_CASE_CHANGE = re.compile(r"[a-z][A-Z]")
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)
_FEWEST_CASE_CHANGES = 4


@lru_cache(maxsize=4096)
def demand_of(name: str, *, is_variable: bool = False) -> Demand | None:
    """Returns none for a name that does not speak of a secret.

    A name such as `env_vars.SLACK_TOKEN` ends in a variable's.
    """
    is_variable = is_variable or name.rpartition(".")[2].isupper()
    words = _WORD_BREAK.sub("_", name.lstrip("+-")).lower()
    if _CERTAIN.search(words):
        return "mixed" if words.startswith(("use_", "no_")) else "any"
    keyword = _KEYWORD.search(words)
    if not keyword or _OF_A_TOKENIZER.search(words) or _OF_A_MAPPING.search(words):
        return None
    if keyword[1] == "token":
        return "any" if is_variable or name.lower() == "--token" else "mixed"
    return "mixed" if is_variable else "random"


def meets(demand: Demand | None, value: str) -> bool:
    """Returns whether the value is a secret, under a name that has this demand."""
    if not demand or value.lower() in _NO_VALUE or _STAND_IN.fullmatch(value):
        return False
    if demand == "any":
        return True
    return _looks_random(value) or (demand == "mixed" and bool(_MIXED.fullmatch(value)))


def _looks_random(value: str) -> bool:
    if value.startswith(("/", "./", "~")) or " " in value:
        return False
    return bool(_UUID.search(value)) or any(
        not part.isdigit()
        and (not part.isalpha() or len(_CASE_CHANGE.findall(part)) >= _FEWEST_CASE_CHANGES)
        for part in _LONG_PART.findall(value)
    )
