"""Lets a signature find a Config's options by their names and their values."""

import os
import shlex
from functools import cached_property
from typing import Any, cast

from ...triage.core.known_options import Option
from ..settings.launchers import FLAG_PREFIX
from ..settings.syntax import DotList, Flags, Overrides
from .config import Config
from .config_files import leaves
from .deepspeed_file import KEY_PREFIX, deepspeed_file
from .values import shown


class OptionsByName:
    """Implements `Program` for one Config."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def described(self, name: str) -> Option:
        config = self._config
        field, value = config.schema.fields.get(name), config.maybe(name)
        text = "true" if value == Flags.BARE else shown(value)
        is_closed = field is not None and field.is_closed and field.type != "bool"
        return Option(
            name,
            text,
            is_default=text is not None and not config.is_set(name),
            is_variable=field is not None and field.place == "variable",
            is_set=config.is_set(name),
            choices=field.choices if field and is_closed else (),
        )

    def option(self, name: str) -> Option | None:
        if name.startswith(KEY_PREFIX):
            return self._in_deepspeed_file(name)
        key = _key(name)
        if name.startswith("+") and (added := self._added(name.removeprefix("+"))):
            return added
        if key in self._names:
            return self.described(self._names[key])
        if name.startswith(FLAG_PREFIX):
            is_launched = self._config.maybe("launcher", "python") != "python"
            return Option(name, None) if is_launched else None
        nested = [own for known, own in self._names.items() if known.endswith(f".{key}")]
        if len(nested) > 1:
            nested = list(filter(self._config.is_set, nested))
        return self.described(nested[0]) if len(nested) == 1 else None

    def _added(self, name: str) -> Option | None:
        """Returns an option that the command lacks, if it is spelt in the command's style."""
        syntax = self._config.syntax
        if name.startswith("--"):
            is_new = isinstance(syntax, Flags) and _key(name) not in self._names
            return Option(name.removeprefix("--"), None) if is_new else None
        name = name.removeprefix("+")
        is_hydra = isinstance(syntax, Overrides) and not isinstance(syntax, DotList)
        is_new = is_hydra and not self._config.has(name) and self._would_be_read(name)
        # Hydra takes `++` whether or not its config has the key.
        return Option(f"++{name}", None) if is_new else None

    def _would_be_read(self, name: str) -> bool:
        """Returns whether this version has the key's section, and takes the key there."""
        from .hydra_overrides import is_free  # slow to load

        schema, (section, _, leaf) = self._config.schema, name.rpartition(".")
        if schema.hydra_script or not section:
            return True
        if not any(f"{known}.".startswith(f"{section}.") for known in self._names.values()):
            return False
        return not schema.is_complete or is_free(schema, name) or leaf in schema.hydra.words_in_code

    def _in_deepspeed_file(self, name: str) -> Option | None:
        if not (found := deepspeed_file(self._config)):
            return None
        key = name.removeprefix(KEY_PREFIX)
        values = dict(leaves(found[1].content, is_option=key.__eq__))
        return Option(name, shown(values.get(key)), is_set=key in values)

    def holders(self, value: str) -> list[Option]:
        def holds(name: str) -> bool:
            return any(self._is_same(item, value) for item in self._items(name))

        # A default holds it only where nothing that the user wrote does.
        names = list(filter(holds, self._config.set_names()))
        defaults = [] if names else list(filter(holds, self._config.all_names()))
        return [self.described(name) for name in names or defaults[:1] if not defaults[1:]]

    def spelled(self, name: str, value: object) -> str | None:
        syntax, field = self._config.syntax, self._config.schema.fields.get(name)
        is_unseen = _key(name) not in self._names and not name.startswith(KEY_PREFIX)
        is_new_flag = name.startswith(FLAG_PREFIX) or (is_unseen and isinstance(syntax, Flags))
        is_switch = is_new_flag or self._config.maybe(name) == Flags.BARE
        if isinstance(value, bool):
            if (field and field.choices == (Flags.BARE,)) or (is_switch and not field):
                return Flags.BARE if value else None
            return str(value).lower()
        if isinstance(value, list):
            items = [str(shown(item)) for item in cast(list[Any], value)]
            if isinstance(syntax, Flags) and not name.startswith(KEY_PREFIX):
                return shlex.join(items)
            return f"[{','.join(map(syntax.quote, items))}]"
        return f"{value:g}" if isinstance(value, float) else syntax.quote(str(shown(value)))

    def replaced(self, name: str, old: str, new: object) -> str | None:
        items = [new if old and self._is_same(item, old) else item for item in self._items(name)]
        is_list = isinstance(self._config.maybe(name), list)
        return self.spelled(name, items if is_list else items[0])

    def _items(self, name: str) -> list[Any]:
        if name.startswith(KEY_PREFIX):
            option = self._in_deepspeed_file(name)
            return [option and option.value]
        value = self._config.maybe(name)
        return cast(list[Any], value) if isinstance(value, list) else [value]

    def _is_same(self, item: Any, text: str) -> bool:
        """Compares paths by where they lead, since a message often gives the absolute one."""
        if item is None or isinstance(item, bool | dict) or not text:
            return False
        if not isinstance(item, str) or not item or "/" not in item + text:
            return str(item) == text
        first, second = (os.path.normpath(self._config.home_path(path)) for path in (item, text))
        return first == second

    @cached_property
    def _names(self) -> dict[str, str]:
        names = (*self._config.schema.fields, *reversed(self._config.all_names()))
        return {_key(name): name for name in names}


def _key(name: str) -> str:
    return name.lstrip("-+").replace("-", "_")
