"""Writes resources/names from a folder of wheels: in which releases each name exists.

Any other package's wheel in the folder only shows which names are in use.
"""

from __future__ import annotations

import argparse
import gc
import json
import re
import tomllib
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.utils import parse_wheel_filename
from wheel_source import Release

TARGET = Path(__file__).parent.parent / "resources/names"
PACKAGES = (
    *("accelerate", "datasets", "huggingface-hub", "peft", "tensordict", "torch"),
    *("transformers", "trl", "verl", "vllm"),
)
# Forks copy these, so that their own classes must be told from any other's.
FORKED = ("verl",)
HEADER = "# scripts/name_history.py wrote this from the releases' wheels.\nformat = 1\n"
READ_PER_USER = 5  # releases of a package whose use of the others is read

_TOPS = "|".join(name.replace("-", "_") for name in PACKAGES)
_IMPORT = re.compile(rf"from ((?:{_TOPS})(?:\.\w+)*) import (\([^)]*\)|.*)")
_DOTTED = re.compile(rf"(?<![\w.])(?:{_TOPS})(?:\.\w+)+")
_USED_WORD = re.compile(r"\.(\w+)|[ (](\w+)=|def (\w+)")
_MODEL_CLASS = re.compile(r"ForCausalLM$|ForConditionalGeneration$|^Auto")
_OTHER_MODEL = re.compile(
    r"transformers\.models\.(?!(?:auto|llama|mistral|gemma[23]?|qwen[23](?:_5)?(?:_vl|_moe)?)\.)"
)
# Model code on the Hub is in no wheel, and much of it is a copy of this model's.
_COPIED = "transformers.models.llama.modeling_llama"
_USED_BY_MODELS = ("DynamicCache", "GenerationMixin", "PreTrainedModel", "PreTrainedTokenizerBase")
_PLAIN_BASES = {"ABC", "Enum", "Generic", "Module", "NamedTuple", "Protocol", "object", "str"}

Span = tuple[int, int]


class Uses:
    """Holds the dotted names and the words that one package's code has."""

    def __init__(self, wheels: list[Path]) -> None:
        self.dotted: set[str] = set()
        self.words: set[str] = set()
        step = -(-len(wheels) // READ_PER_USER)
        for wheel in wheels[::-step]:
            with zipfile.ZipFile(wheel) as archive:
                for name in archive.namelist():
                    if name.endswith(".py") and not _is_another_model(name):
                        self._add(archive.read(name).decode(errors="replace"))

    def _add(self, text: str) -> None:
        for module, names in _IMPORT.findall(text):
            imported = re.findall(r"\w+", re.sub(r"#.*| as \w+", "", names))
            self.dotted.update(f"{module}.{name}" for name in imported)
        self.dotted.update(_DOTTED.findall(text))
        self.words.update(map("".join, _USED_WORD.findall(text)))


def _is_another_model(path: str) -> bool:
    return path.startswith("transformers/models/") and "/llama/" not in path


class History:
    def __init__(self, package: str, wheels: list[Path], uses: Iterable[Uses]) -> None:
        self.package, self.top = package, package.replace("-", "_")
        self.releases = [Release(wheel, self.top) for wheel in wheels]
        self.dotted: set[str] = set()
        self.words: set[str] = set()
        for item in uses:
            self.dotted.update(name for name in item.dotted if name.startswith(f"{self.top}."))
            self.words |= item.words
        self.exported = self._exported()
        self.names = self._module_names()
        last_parts = {name.rpartition(".")[2] for name in self.dotted | self.exported}
        defined = {name for release in self.releases for name in release.homes}
        self.owners = {name for name in defined & last_parts if self._is_followed(name)}
        self.bases = {name: self._ancestors(name) for name in self.owners}
        self.owners |= {base for bases in self.bases.values() for base in bases} & defined
        self.bases = {name: self._ancestors(name) for name in self.owners}
        self.classes = {name for name in defined if package in FORKED and name[0].isupper()}

    def _exported(self) -> set[str]:
        """Returns the top-level names, which users' scripts import."""
        if self.package == "torch":  # it has thousands, and the others use what matters
            return set()
        found: set[str] = set()
        for release in self.releases:
            for name in release.names_in(self.top):
                is_model = any(".models." in home for home in release.homes.get(name, ()))
                is_constant = name.endswith(("_LIST", "_MAP")) or name.startswith(("_", "TF"))
                if not is_constant and (not is_model or _MODEL_CLASS.search(name)):
                    found.add(f"{self.top}.{name}")
            self.dotted.update(f"{_COPIED}.{name}" for name in release.names_in(_COPIED))
            self.dotted.update(filter(self._is_public_module, release.modules))
        return found

    def _is_public_module(self, module: str) -> bool:
        is_model = module.startswith("transformers.models.") and module.count(".") == 2
        return is_model or module.count(".") == 1 or self.package in FORKED

    def _is_followed(self, name: str) -> bool:
        """Returns whether its members are, which leaves out the models that few packages patch."""
        if self.package == "torch":
            return name not in {"Tensor", "Module"}  # these are mostly compiled
        homes = {home for release in self.releases for home in release.homes.get(name, ())}
        return not all(_OTHER_MODEL.match(home) or "dummy" in home for home in homes)

    def _ancestors(self, name: str, seen: tuple[str, ...] = ()) -> set[str]:
        direct = {base for release in self.releases for base in release.bases_of(name)}
        direct -= {name, *seen}
        return direct.union(*(self._ancestors(base, (*seen, name)) for base in direct))

    def _module_names(self) -> dict[str, Span]:
        splits = [name.split(".") for name in self.dotted | self.exported]
        wanted = {".".join(parts[: at + 1]) for parts in splits for at in range(1, len(parts))}
        wanted = {name for name in wanted if not _OTHER_MODEL.match(name) or name.count(".") == 2}
        seen: dict[str, list[int]] = defaultdict(list)
        for at, release in enumerate(self.releases):
            for name in wanted:
                module, _, last = name.rpartition(".")
                if name in release.modules or last in release.names_in(module):
                    seen[name].append(at)
        spans = _spans(seen)
        # What comes and goes with its module says nothing more. A top-level name that every
        # release has is kept, since its absence then has another cause.
        return {
            name: span
            for name, span in spans.items()
            if span != spans.get(name.rpartition(".")[0])
            and (name.count(".") == 1 or span != (0, len(self.releases) - 1))
        }

    def members(self) -> dict[str, Span]:
        seen: dict[str, list[int]] = defaultdict(list)
        for at, release in enumerate(self.releases):
            for owner in self.owners:
                if (parts := release.parts_of(owner)) is not None:
                    for name in (owner, *(owner + part for part in parts)):
                        seen[name].append(at)
        spans = _spans(seen)
        return {name: span for name, span in spans.items() if self._says_more(name, seen)}

    def _says_more(self, name: str, seen: Mapping[str, list[int]]) -> bool:
        """Returns whether it is in use, and differs from its owner and from its owner's bases."""
        owner, *rest = re.findall(r"\w+", name)
        if not rest:
            return False
        is_shared = len(rest) == 1 and owner.endswith(_USED_BY_MODELS)
        is_public = is_shared or (f"{self.top}.{owner}" in self.exported and rest[0] == "__init__")
        if not is_public and not all(word in self.words or word.isdigit() for word in rest):
            return False
        holder = re.sub(r"\(\w+\)$|->\d+$|\.\w+$", "", name)
        if seen[name] in (seen[owner], seen.get(holder)):
            return False
        lifetime, part = set(seen[owner]), name.removeprefix(owner)
        inherited = (seen.get(base + part, ()) for base in self.bases[owner])
        return not any([at for at in found if at in lifetime] == seen[name] for found in inherited)

    def new_home(self, name: str, span: Span) -> str | None:
        """Returns the one module that defines a name in the first release without it."""
        if span[1] + 1 == len(self.releases):
            return None
        homes = self.releases[span[1] + 1].homes.get(name.rpartition(".")[2], [])
        is_definition = name not in self.releases[span[1]].modules
        return homes[0] if len(homes) == 1 and is_definition else None

    def as_toml(self, members: Mapping[str, Span]) -> str:
        versions = [str(release.version) for release in self.releases]
        rows = [HEADER + f"releases = {json.dumps(versions)}", "\n[spans]"]
        by_span: dict[Span, list[str]] = defaultdict(list)
        for name, span in sorted({**self.names, **members}.items()):
            by_span[span].append(name)
        for (first, last), names in sorted(by_span.items()):
            rows.append(f'"{versions[first]} {versions[last]}" = {json.dumps(names)}')
        rows.append("\n[moved]")
        for name, span in sorted(self.names.items()):
            if home := self.new_home(name, span):
                rows.append(f'"{name}" = "{home}"')
        return "\n".join(rows) + "\n"


def _spans(seen: Mapping[str, list[int]]) -> dict[str, Span]:
    """Leaves out a name that came back, for which no one range is right."""
    return {name: (at[0], at[-1]) for name, at in seen.items() if at[-1] - at[0] + 1 == len(at)}


def wheels_by_package(folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = defaultdict(list)
    for wheel in sorted(folder.glob("*.whl"), key=lambda path: parse_wheel_filename(path.name)[:2]):
        found[parse_wheel_filename(wheel.name)[0]].append(wheel)
    return found


def write_tables(folder: Path, target: Path, packages: Iterable[str]) -> None:
    wheels = wheels_by_package(folder)
    # torch uses none of the others, and takes the longest to read.
    uses = {package: Uses(paths) for package, paths in wheels.items() if package != "torch"}
    for package in filter(wheels.__contains__, packages):
        others = (item for name, item in uses.items() if name != package)
        history = History(package, wheels[package], others)
        (target / f"{package}.toml").write_text(history.as_toml(history.members()))
        _update_owners(target / "owners.toml", history)


def _update_owners(path: Path, history: History) -> None:
    """Replaces one package's part of the index, and keeps the others'."""
    index = tomllib.loads(path.read_text()) if path.exists() else {}
    owners, bases = index.get("packages", {}), index.get("bases", {})
    owners[history.package] = " ".join(sorted(history.owners | history.classes))
    for name, ancestors in history.bases.items():
        if ancestors := (ancestors - _PLAIN_BASES) | set(bases.get(name, "").split()):
            bases[name] = " ".join(sorted(ancestors))
    rows = [HEADER + "\n[packages]", *(f'{name} = "{owners[name]}"' for name in sorted(owners))]
    rows += ["\n[bases]", *(f'{name} = "{bases[name]}"' for name in sorted(bases))]
    path.write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path, help="a folder of wheels")
    parser.add_argument("--into", type=Path, default=TARGET, help="the folder for the tables")
    parser.add_argument("--only", nargs="+", choices=PACKAGES, default=PACKAGES)
    given = parser.parse_args()
    if not wheels_by_package(given.wheels).keys() & set(PACKAGES):
        parser.error(f"{given.wheels} has no wheel of {', '.join(PACKAGES)}")
    gc.disable()  # the syntax trees have no cycles, and collecting doubles the time
    write_tables(given.wheels, given.into, given.only)
