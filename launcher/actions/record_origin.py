"""Records what a run is made from, and notices edits while it is queued."""

import hashlib
import os
import subprocess
from contextlib import suppress
from pathlib import Path

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding
from ...triage.core.roles import Role
from ...triage.core.secrets import MASK, Masker, is_secret
from ..backends import backend_of
from ..frameworks.resolver import resolve
from ..host.app_log import logged
from ..host.probes import packages
from ..host.small_files import exists, read_small
from ..options.config import Config
from ..options.config_files import ENDINGS, UnreadableConfig, leaves, read_config_file
from ..options.values import shown
from ..runs.origin import DIFF_FILE, Origin, Texts, origin
from ..runs.record import Run

_GIT_SECONDS = 10
_LARGEST_DIFF = 1 << 20
_LONGEST_VALUE = 500
_MOST_KEYS = 5000


def record_origin(run: Run) -> None:
    is_local, versions = backend_of(run.settings).is_local, dict[str, str]()
    config = resolve(run.settings, "installed" if is_local else "files")
    if is_local and run.settings.python:
        with logged(f"list the packages of {run.id}", UserError):
            versions = dict(packages(run.settings).versions)
    commit, diff = _git(run, "rev-parse", "HEAD").strip(), ""
    if commit:
        diff = _git(run, "diff", "--no-ext-diff", "--no-textconv", "--no-color", "HEAD")
        diff = Masker()(diff[:_LARGEST_DIFF])
    files, (options, set_options) = _steering_files(config), _options(config)
    made = Origin(
        versions,
        commit or None,
        _digest(diff) if diff else None,
        {str(path): _digest(read_small(path)) for path in files},
        options,
        set_options,
        _file_keys(config, files),
    )
    with logged(f"record the origin of {run.id}", OSError):
        (run.folder / DIFF_FILE).unlink(missing_ok=True)
        if diff:
            (run.folder / DIFF_FILE).write_text(diff, errors="replace")
        made.save(run)


def _options(config: Config) -> tuple[Texts, list[str]]:
    """Returns each option's value as text, and the names of those that the user set."""
    elsewhere = {name for name, item in config.schema.fields.items() if item.place != "option"}
    not_arguments = elsewhere & config.given.keys()  # a run shows these with its program
    names = [name for name in config.all_names() if name not in not_arguments]
    texts = {name: shown(config.raw(name)) for name in names}
    set_names = [name for name in config.set_names() if name in texts]
    by_key = {config.syntax.key(name): name for name in set_names}
    for item in config.syntax.split(config.words):
        if item.name:  # as it is written, also where the framework does not know it
            set_names.append(by_key.get(config.syntax.key(item.name), item.name))
            texts[set_names[-1]] = item.value
    return _stored(texts), list(dict.fromkeys(set_names))


def _file_keys(config: Config, files: list[Path]) -> dict[str, Texts]:
    keys: dict[str, Texts] = {str(file.path): {} for file in config.files}
    for path in files:
        if path.suffix in ENDINGS and str(path) not in keys:
            with suppress(UnreadableConfig):  # its digest must do
                content = read_config_file(os.sep, str(path)).content
                if (
                    len(texts := {name: shown(value) for name, value in leaves(content)})
                    < _MOST_KEYS
                ):
                    keys[str(path)] = _stored(texts)
    return keys


def _stored(texts: Texts) -> Texts:
    """Masks secrets, and shortens long values so that they still differ."""
    mask = Masker()

    def stored(name: str, text: str) -> str:
        if is_secret(name, text, is_variable=name.rpartition(".")[2].isupper()):
            return MASK
        text = mask(text)
        return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}… {_digest(text)}"

    return {name: text and stored(name, text) for name, text in texts.items()}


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


def _git(run: Run, *words: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        command = [
            "git",
            "--no-optional-locks",
            "-c",
            "core.fsmonitor=",
            "-C",
            run.settings.folder,
            *words,
        ]
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_SECONDS, check=True
        ).stdout.decode(errors="replace")
    return ""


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
