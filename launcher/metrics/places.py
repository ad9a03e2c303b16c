"""Works out from a run's options where its framework writes metrics."""

from ..options.config import Config
from ..runs.record import MetricPlaces


def metric_places(config: Config) -> MetricPlaces:
    """Returns the folders and files besides the output folder, relative to the working folder."""
    parts = (str(config.maybe(f"trainer.{key}_name") or "") for key in ("project", "experiment"))
    names = "/".join(parts).strip("/")
    folders = [config.variable("TENSORBOARD_DIR"), config.maybe("logging_dir")]
    files = [config.variable("VERL_FILE_LOGGER_PATH")]
    if names:
        folders.append(f"tensorboard_log/{names}")
        files.append(f"{names}.jsonl")
    return MetricPlaces(tuple(map(str, filter(None, folders))), tuple(filter(None, files)))
