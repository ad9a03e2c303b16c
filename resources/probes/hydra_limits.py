"""Composes a config with Hydra, within limits, of which Hydra has none.

Only Hydra knows which files a config includes. So the limits sit where it reads a file, where it
includes a config, and where it follows a `${...}`, and they are lifted again afterwards.
"""

from pathlib import Path
from typing import IO, Any, cast
from unittest.mock import patch

from config_size import LARGEST_FILE, OverLimit, content_size, yaml_size
from hydra import compose
from hydra._internal.config_repository import CachingConfigRepository
from omegaconf import OmegaConf, grammar_parser

_MOST_VALUES = 5000
_MOST_CONFIGS = 200
_MOST_REFERENCES = 500
_VISITS = 3  # how often Hydra asks for each config that it includes

_load = OmegaConf.load
_load_config = CachingConfigRepository.load_config


def composed(name: str, overrides: list[str], *, with_hydras: bool = False) -> dict[str, Any]:
    """Returns the config with each `${...}` left as it is. It may raise OverLimit."""
    work = _Work()

    def load_config(repository: CachingConfigRepository, config_path: str) -> Any:
        return work.include(repository, config_path)

    with (
        patch.object(OmegaConf, "load", work.read),
        patch.object(CachingConfigRepository, "load_config", load_config),
        patch("omegaconf.base.parse", work.follow),
    ):
        try:
            config = compose(name, overrides, return_hydra_config=with_hydras)
        finally:
            if work.refusal:  # Hydra rewords some errors, and OmegaConf ignores others
                raise OverLimit(work.refusal)
    tree = cast(dict[str, Any], OmegaConf.to_container(config))
    content_size(tree)
    return tree


class _Work:
    """Counts what one composition has done so far."""

    def __init__(self) -> None:
        self.refusal: str | None = None
        self._values = self._visits = self._references = 0
        self._sizes: dict[str, int] = {}  # by config, the number of its values
        self._last_size = 0

    def read(self, file: IO[str]) -> Any:
        text = file.read(LARGEST_FILE + 1)
        name = Path(getattr(file, "name", "a config")).name
        self._require(len(text) <= LARGEST_FILE, f"{name} is larger than 1 MiB.")
        try:
            self._last_size = yaml_size(text).values
        except OverLimit as error:
            self._require(False, f"{name} is not read. {error}")
        self._require_few_values(self._values + self._last_size * _VISITS)
        file.seek(0)
        return _load(file)

    def include(self, repository: CachingConfigRepository, config_path: str) -> Any:
        self._last_size = 0
        found = _load_config(repository, config_path)
        self._values += self._sizes.setdefault(config_path, self._last_size)
        self._visits += 1
        self._require_few_values(self._values)
        self._require(
            self._visits <= _MOST_CONFIGS * _VISITS,
            f"Its defaults lists include over {_MOST_CONFIGS} configs.",
        )
        return found

    def follow(self, text: str) -> Any:
        self._references += text.count("${")
        self._require(
            self._references <= _MOST_REFERENCES,
            f"Composing it follows over {_MOST_REFERENCES} references in `${{...}}`.",
        )
        return grammar_parser.parse(text)

    def _require_few_values(self, visited: int) -> None:
        refusal = f"Its files hold over {_MOST_VALUES:,} values in all."
        self._require(visited <= _MOST_VALUES * _VISITS, refusal)

    def _require(self, holds: bool, refusal: str) -> None:
        if not holds:
            self.refusal = self.refusal or refusal
            raise OverLimit(refusal)
