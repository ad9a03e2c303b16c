"""Tells which splits and columns TRL's own scripts find in a local folder."""

from pathlib import Path

from ....triage.core.roles import Role
from ...options.config import Config
from ...options.data_files import columns_of, split_files


def local_splits(folder: Path) -> list[str] | None:
    """Returns the splits, or None if there is no such folder or its own files define them."""
    return list(split_files(folder)) or None


def training_columns(config: Config) -> list[str]:
    """Returns the columns of the split to train on, or nothing if they are not known."""
    name = config.maybe(Role.TRAIN_FILES)
    if not name or config.is_on("datasets") or config.is_on("dataset_config"):
        return []
    return columns_of(config.path(str(name)), str(config.maybe("dataset_train_split", "train")))
