"""Defines the options of one installed version of a framework."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ...triage.core.errors import UserError
from .fields import Field
from .releases import ANY_RELEASE, ApiVersion, ReleaseRange


class Unrunnable(UserError):
    """What kept the options from being read would stop the run too."""


@dataclass(frozen=True)
class HydraTree:
    """Describes the shape of a composed Hydra config."""

    sections: Collection[str] = ()
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict[str, Sequence[str]])
    # The keys that each section takes, where the framework makes a dataclass of it.
    classes: Mapping[str, Collection[str]] = field(default_factory=dict[str, Collection[str]])
    words_in_code: Collection[str] = ()


class HydraScript(NamedTuple):
    """Marks a script whose defaults are its composed Hydra config."""

    error: str | None  # why that could not be composed
    uses_run_dir: bool  # it writes to Hydra's folder for the run
    changes_folder: bool = False  # that folder becomes its working folder
    chosen: Collection[str] = ()  # the config groups in its defaults list
    respelled: tuple[tuple[str, str], ...] = ()  # a group as the command writes it, and as it must
    configs: Sequence[str] = ()  # the files that `--config-name` can name
    keys_in_code: Collection[str] = ()  # the options that its source reads
    is_multirun: bool = False  # by `hydra.mode` in its config


class ListFlag(NamedTuple):
    """Describes a flag that takes several words."""

    length: int | None  # None for any number of them
    holds_numbers: bool


@dataclass(frozen=True)
class SourceFacts:
    """Holds what the source of the user's own program shows, besides its options."""

    spellings: Mapping[str, str] = field(default_factory=dict[str, str])  # each flag's option
    # The option that goes unchanged to a keyword of a call such as `Trainer(accelerator=...)`.
    passed_as: Mapping[str, str] = field(default_factory=dict[str, str])
    required: Sequence[str] = ()
    switches: Collection[str] = ()  # the flags that take no value
    lists: Mapping[str, ListFlag] = field(default_factory=dict[str, ListFlag])
    positionals: Sequence[str] = ()  # the leading ones that take one word each, if that is certain
    has_other_arguments: bool = False  # it takes further words that no long flag comes before
    is_certain: bool = False  # no code that was not read can add options
    # The parameters of the class that each section stands for, where it takes no others.
    closed_sections: Mapping[str, Collection[str]] = field(
        default_factory=dict[str, Collection[str]]
    )
    has_cli: bool = False  # LightningCLI reads its options
    has_subcommands: bool = False
    uses_lightning: bool = False
    # The values that the installed Lightning takes, by the keyword of its Trainer.
    trainer_choices: Mapping[str, Sequence[str]] = field(default_factory=dict[str, Sequence[str]])
    has_own_folder: bool = False  # each launch writes only to a new folder, such as `version_3`


@dataclass(frozen=True, eq=False)
class Schema:
    fields: Mapping[str, Field]
    defaults: Mapping[str, Any]
    is_complete: bool = False  # the framework knows no other option
    version: str | None = None
    api_version: ApiVersion | None = (
        None  # the release that it behaves like; version numbers can mislead
    )
    folder: str | None = None  # of its package
    why_partial: str | None = None
    is_unrunnable: bool = False  # what `why_partial` says would stop the run too
    is_strict: bool = False  # a script's parser refuses flags that it does not define
    open_sections: frozenset[str] = frozenset()  # options that are dictionaries with any keys
    hydra: HydraTree = field(default_factory=HydraTree)
    hydra_script: HydraScript | None = None
    source: SourceFacts = field(default_factory=SourceFacts)
    releases: ReleaseRange = ANY_RELEASE  # that a log leaves possible, without `api_version`

    def is_before(self, *api_version: int) -> bool:
        """Returns whether it is known to be older than that release."""
        if self.api_version is None:
            return self.releases.is_within((), api_version)
        return self.api_version < api_version

    def is_since(self, *api_version: int) -> bool:
        if self.api_version is None:
            return self.releases.is_within(api_version, None)
        return self.api_version >= api_version

    def within(self, releases: ReleaseRange) -> "Schema":
        """Returns these assumed options without those that the releases lack."""
        fields = {name: item for name, item in self.fields.items() if not releases.lacks(name)}
        defaults = {name: item for name, item in self.defaults.items() if not releases.lacks(name)}
        return replace(self, fields=fields, defaults=defaults, releases=releases)
