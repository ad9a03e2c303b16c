"""Makes up keys at run time, so that the repository holds none, and looks for them."""

import random
import string

_random = random.Random(15)


def made_up_key(length=40, alphabet="0123456789abcdef"):
    """The default has the shape of a W&B key, which is also that of a commit hash."""
    return "".join(_random.choices(alphabet, k=length))


def made_up_token(prefix="", length=36):
    """Has a digit for certain, since a short token of letters alone passes for a word."""
    letters = made_up_key(length - 1, string.ascii_letters + string.digits)
    return prefix + letters + _random.choice(string.digits)


def files_holding(folder, *keys):
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path.name for path in files if any(k.encode() in path.read_bytes() for k in keys))
