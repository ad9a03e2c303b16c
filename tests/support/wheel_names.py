"""Reads the option names that a package declares, from the files in its wheel."""

import re
import zipfile
from dataclasses import dataclass, field

import yaml

_FLAG = re.compile(r"""["'](--[a-z][\w.-]*)["']""")
# SGLang keeps such a table, only to say what to pass instead.
_REMOVED = re.compile(r"^REMOVED_FLAGS = \{.*?^\}", re.MULTILINE | re.DOTALL)
_FIELD = re.compile(r"^    ([a-z]\w*): ", re.MULTILINE)
# A string of its own, a parameter, a variable or a definition. A word in a sentence is none.
_DECLARED = re.compile(
    r"""["'](\w+)["']|(?:def|class) (\w+)|(?:^ *|[(,] ?|\.)(\w+)(?:: | ?=[^=]|,$)""", re.MULTILINE
)


@dataclass
class Names:
    flags: set = field(default_factory=set)  # as its parsers spell them, with dashes only
    removed_flags: set = field(default_factory=set)
    fields: set = field(default_factory=set)  # of classes, from which many parsers make flags
    identifiers: set = field(default_factory=set)
    paths: set = field(default_factory=set)  # of verl's complete configs, sections included
    open_sections: set = field(default_factory=set)  # the empty ones, which take any key

    def has_flag(self, flag):
        name = flag.removeprefix("--").replace("-", "_")
        is_field = name in self.fields or name.removeprefix("no_") in self.fields
        return (is_field or flag.replace("_", "-") in self.flags) and flag not in self.removed_flags

    def has_path(self, path):
        """Takes the last parts of a path too, as remedies do."""
        if any(path.startswith(f"{section}.") for section in self.open_sections):
            return True
        return any(f".{known}".endswith(f".{path}") for known in self.paths)

    def can_add_path(self, path):
        """Hydra's `+` adds a key that the YAML files leave out and the code reads."""
        section, _, key = path.rpartition(".")
        is_read = key in self.identifiers and bool(section)
        return self.has_path(path) or (is_read and self.can_add_path(section))

    def add_config(self, section, prefix=""):
        for key, value in section.items():
            self.paths.add(prefix + key)
            if value == {}:
                self.open_sections.add(prefix + key)
            elif isinstance(value, dict):
                self.add_config(value, f"{prefix}{key}.")


def names_in(wheels):
    names = Names()
    for path, text in _source_files(wheels):
        names.flags.update(flag.replace("_", "-") for flag in _FLAG.findall(text))
        names.removed_flags.update(re.findall(r'"(--[\w-]+)":', "".join(_REMOVED.findall(text))))
        names.identifiers.update(map("".join, _DECLARED.findall(text)))
        if re.search("arg|config|scripts/", path):
            names.fields.update(_FIELD.findall(text))
        if "/_generated_" in path and path.endswith(".yaml"):
            names.add_config(yaml.safe_load(text))
    return names


def _source_files(wheels):
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            for path in archive.namelist():
                if path.endswith((".py", ".yaml")) and "/test" not in path:
                    yield path, archive.read(path).decode(errors="replace")
