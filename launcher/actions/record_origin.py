"""Records what a run is made from, and notices edits while it is queued."""

import hashlib
import os
from collections.abc import Hashable, Iterable
from contextlib import suppress
from pathlib import Path

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding
from ...triage.core.roles import Role
from ...triage.core.secret_names import demand_of, meets
from ...triage.core.secrets import MASK, Masker
from ..backends import backend_of
from ..frameworks.resolver import Resolver
from ..host.app_log import logged
from ..host.git import Checkout, read_checkout
from ..host.hunks import without_secret_context
from ..host.probes import packages
from ..host.small_files import exists, read_small
from ..options.config import Config
from ..options.config_files import ENDINGS, UnreadableConfig, leaves, read_config_file
from ..options.schema import Schema
from ..options.values import shown
from ..runs.origin import DIFF_FILE, Origin, Texts, origin
from ..runs.record import Run
from ..settings import Settings

_LONGEST_VALUE = 500
_MOST_KEYS = 5000


def record_origin(run: Run) -> None:
    record_origins([run])


def record_origins(runs: Iterable[Run]) -> None:
    """Does the work that the runs share, such as asking git, only once."""
    shared = _Shared()
    for run in runs:
        config = shared.config(run.settings)
        commit, diff = shared.checkout(run.settings.folder)
        files, (options, set_options) = _steering_files(config), _options(config, shared)
        made = Origin(
            shared.versions(run),
            commit or None,
            _digest(diff) if diff else None,
            {str(path): _digest(read_small(path)) for path in files},
            options,
            set_options,
            _file_keys(config, files, shared),
        )
        with logged(f"record the origin of {run.id}", OSError):
            (run.folder / DIFF_FILE).unlink(missing_ok=True)
            if diff:
                (run.folder / DIFF_FILE).write_bytes(diff.encode(errors="surrogateescape"))
            made.save(run)


class _Shared:
    """Keeps the answers that are the same for the members of a sweep."""

    def __init__(self) -> None:
        self._mask = Masker()
        self._resolvers: dict[Hashable, Resolver] = {}
        self._versions: dict[Hashable, dict[str, str]] = {}
        self._checkouts: dict[str, Checkout] = {}
        self._defaults: tuple[Schema | None, Texts] = None, {}
        self._texts: dict[tuple[str, str], str] = {}

    def config(self, settings: Settings) -> Config:
        depth = "installed" if backend_of(settings).is_local else "files"
        return self._resolvers.setdefault(_environment(settings), Resolver(depth))(settings)

    def versions(self, run: Run) -> dict[str, str]:
        key = _environment(run.settings)
        if key not in self._versions:
            self._versions[key] = {}
            if backend_of(run.settings).is_local and run.settings.python:
                with logged(f"list the packages of {run.id}", UserError):
                    self._versions[key] = dict(packages(run.settings).versions)
        return self._versions[key]

    def checkout(self, folder: str) -> Checkout:
        if folder not in self._checkouts:
            commit, diff = read_checkout(folder)
            diff = self._mask(without_secret_context(diff, self._mask).diff)
            self._checkouts[folder] = Checkout(commit, diff)
        return self._checkouts[folder]

    def defaults(self, schema: Schema) -> Texts:
        if self._defaults[0] is not schema:
            texts = {name: shown(value) for name, value in schema.defaults.items()}
            self._defaults = schema, self.stored(texts)
        return self._defaults[1]

    def stored(self, texts: Texts) -> Texts:
        """Masks secrets, and shortens long values so that they still differ."""
        return {name: text and self._stored(name, text) for name, text in texts.items()}

    def _stored(self, name: str, text: str) -> str:
        if (name, text) not in self._texts:
            masked = MASK if meets(demand_of(name), text) else self._mask(text)
            if len(masked) > _LONGEST_VALUE:
                masked = f"{masked[:_LONGEST_VALUE]}… {_digest(masked)}"
            self._texts[name, text] = masked
        return self._texts[name, text]


def _environment(settings: Settings) -> Hashable:
    """Returns what decides which packages a run finds."""
    variables = sorted(item for item in settings.env.items() if item[0].startswith("PYTHON"))
    is_local = backend_of(settings).is_local
    return settings.python, settings.folder, settings.overlays, is_local, *variables


def _options(config: Config, shared: _Shared) -> tuple[Texts, list[str]]:
    """Returns each option's value as text, and the names of those that the user set."""
    elsewhere = {name for name, item in config.schema.fields.items() if item.place != "option"}
    not_arguments = elsewhere & config.given.keys()  # a run shows these with its program
    set_names = [name for name in config.set_names() if name not in not_arguments]
    texts = {name: shown(config.raw(name)) for name in set_names}
    by_key = {config.syntax.key(name): name for name in set_names}
    for item in config.syntax.split(config.words):
        if item.name:  # as it is written, also where the framework does not know it
            set_names.append(by_key.get(config.syntax.key(item.name), item.name))
            texts[set_names[-1]] = item.value
    defaults = {
        name: text
        for name, text in shared.defaults(config.schema).items()
        if name not in texts and name not in not_arguments
    }
    return {**shared.stored(texts), **defaults}, list(dict.fromkeys(set_names))


def _file_keys(config: Config, files: list[Path], shared: _Shared) -> dict[str, Texts]:
    keys: dict[str, Texts] = {str(file.path): {} for file in config.files}
    for path in files:
        if path.suffix in ENDINGS and str(path) not in keys:
            with suppress(UnreadableConfig):  # its digest must do
                content = read_config_file(os.sep, str(path)).content
                if (
                    len(texts := {name: shown(value) for name, value in leaves(content)})
                    < _MOST_KEYS
                ):
                    keys[str(path)] = shared.stored(texts)
    return keys


def _steering_files(config: Config) -> list[Path]:
    """Returns the small files whose content steers the run."""
    texts = [
        str(config.maybe(option) or "").partition(":")[0] for option in (Role.REWARD_FILE, "config")
    ]
    texts += [*map(str, config.maybe(Role.PLUGINS) or ()), *config.settings.command[1:]]
    texts += [value for value in config.file_values.values() if isinstance(value, str)]
    endings = (".py", ".yaml", ".yml", ".sh", ".jinja", ".json", ".toml")
    paths = (config.home_path(text.rpartition("=")[2]) for text in texts if text.endswith(endings))
    layers = (file.path for file in config.files)
    return [path for path in dict.fromkeys([*layers, *paths]) if exists(path)]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def edited_since_queueing(run: Run) -> list[Finding]:
    files = origin(run).files
    edited = [name for name, old in files.items() if _digest(read_small(Path(name))) != old]
    if not edited:
        return []
    title = f"{', '.join(Path(name).name for name in edited)} changed while the run was queued"
    explanation = f"It starts with the new content of {', '.join(f'`{name}`' for name in edited)}."
    return [Finding("edited-since-queueing", "config", "warning", title, explanation)]
