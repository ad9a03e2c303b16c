"""Narrows the settings that were recovered from a log to the releases that the log shows."""

import re
from collections.abc import Iterator, Sequence

from ...triage.parsing.log import Log
from ..frameworks.resolver import Resolver, use_variant
from ..options.config import Config
from ..options.releases import ANY_RELEASE, range_shown_by

# Where Hydra refused an option, the command's options are not all the release's.
_REFUSALS = ("Could not override", "is not in struct")
_RAY_TASK = re.compile(r"ray::(\w+)\(\)")


def for_shown_release(config: Config, logs: Sequence[Log]) -> Config:
    """Returns a Config for which other releases' rules are silent and their options absent."""
    if not config.spec.releases:
        return config
    places = {place for log in logs for place in _places(log)}
    was_refused = any(words in log.text for log in logs for words in _REFUSALS)
    words = () if was_refused else config.words
    # An option that is added with a `+` keeps that here, and so matches no release's.
    options = [word.partition("=")[0] for word in words]
    shown = range_shown_by(config.spec.releases, places, options)
    if shown == ANY_RELEASE:
        return config
    narrowed = Resolver("command", shown)(config.settings)
    use_variant(narrowed, config.variant)
    return narrowed


def _places(log: Log) -> Iterator[tuple[str, str]]:
    """Counts a failed Ray task as a function of the entry point, for a paste without its frame."""
    tasks = set(_RAY_TASK.findall(log.text))
    for frame in log.frames:
        yield frame.path, frame.function
        if frame.function == "main":
            yield from ((frame.path, task) for task in tasks)
