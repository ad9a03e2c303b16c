"""Works out from a run's options where its framework writes metrics."""

from collections.abc import Iterable
from contextlib import suppress

from ...options.config import Config, Unknown
from ...runs.record import MetricPlaces


def metric_places(config: Config) -> MetricPlaces:
    """Returns the folders and files besides the output folder, relative to the working folder."""
    spec = config.spec.metrics
    return MetricPlaces(_filled(config, spec.folders), _filled(config, spec.files))


def _filled(config: Config, templates: Iterable[str]) -> tuple[str, ...]:
    paths: list[str] = []
    for template in templates:
        with suppress(Unknown):
            paths.append(config.filled(template))
    return tuple(paths)
