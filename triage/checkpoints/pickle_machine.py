"""Follows a pickle's instructions with stand-ins: nothing is imported, called or hashed.

`pickletools` lists instructions but keeps no stack, holds bulk data in memory and decodes names
otherwise than the loader does, so it cannot tell what a pickle would import.
"""

import codecs
import pickletools
import struct
from collections.abc import Callable
from functools import partial

from . import restricted
from .contents import Contents
from .cursor import LONGEST_KEPT, Cursor
from .limits import DEEPEST_NESTING, MOST_IMPORTS, MOST_INSTRUCTIONS, Broken, PastLimit
from .pickle_values import BULK, STORAGE, Imported, Made, as_tuple, name_of, part

COMPUTED_NAME = "(a name that is computed while loading)"

_NAMES = {ord(opcode.code): opcode.name for opcode in pickletools.opcodes}
_STOP = ord(".")
_NEWEST_PROTOCOL = 5

Step = Callable[[], object]


class Machine:
    """Reads the pickles that follow each other at one cursor."""

    def __init__(self, cursor: Cursor, contents: Contents) -> None:
        self.storages: list[Made] = []
        self._cursor, self._contents = cursor, contents
        self._stack: list[object] = []
        self._marked: list[list[object]] = []
        self._memo: dict[int, object] = {}
        self._earlier_memo: dict[int, object] = {}  # one Pickler may have written several pickles
        self._protocol = self._frame_end = 0
        steps = self._constants() | self._structures() | self._objects()
        self._steps = {code: steps[name] for code, name in _NAMES.items() if code != _STOP}

    def read(self) -> object:
        """Returns the next pickle's value."""
        self._earlier_memo |= self._memo
        self._stack, self._marked, self._memo = [], [], {}
        self._protocol = self._frame_end = 0
        try:
            return self._run()
        except (IndexError, KeyError, ValueError):
            raise Broken(f"Its pickle is damaged near byte {self._cursor.position:,}.") from None

    def _run(self) -> object:
        cursor, contents, steps = self._cursor, self._contents, self._steps
        budget = contents.budget
        while (code := cursor.take(1)[0]) != _STOP:
            budget.instructions -= 1
            if budget.instructions < 0:
                raise PastLimit(f"{MOST_INSTRUCTIONS:,} pickle instructions")
            steps[code]()
            if code not in restricted.OPCODES and not contents.obstacle:
                contents.obstacle = restricted.about_opcode(_NAMES[code], self._protocol)
            if self._frame_end and cursor.position >= self._frame_end:
                if cursor.position > self._frame_end:  # Python's loaders disagree on what follows
                    raise ValueError
                self._frame_end = 0
        return self._stack.pop()

    def _constants(self) -> dict[str, Step]:
        number, sized, line = self._number, self._sized, self._line
        readers: dict[str, Step] = {
            "NONE": lambda: None,
            "NEWTRUE": lambda: True,
            "NEWFALSE": lambda: False,
            "INT": partial(line, int),
            "LONG": partial(line, lambda data: int(data.removesuffix(b"L"))),
            "FLOAT": partial(line, float),
            "BININT": lambda: _signed(self._cursor.take(4)),
            "BININT1": partial(number, 1),
            "BININT2": partial(number, 2),
            "BINFLOAT": lambda: struct.unpack(">d", self._cursor.take(8))[0],
            "LONG1": partial(sized, 1, _signed),
            "LONG4": partial(sized, 4, _signed),
            "STRING": partial(line, _quoted),
            "UNICODE": partial(line, lambda data: data.decode("raw-unicode-escape")),
            "SHORT_BINSTRING": partial(sized, 1, _latin),
            "BINSTRING": partial(sized, 4, _latin),
            "SHORT_BINUNICODE": partial(sized, 1, _utf8),
            "BINUNICODE": partial(sized, 4, _utf8),
            "BINUNICODE8": partial(sized, 8, _utf8),
            "SHORT_BINBYTES": partial(sized, 1, bytes),
            "BINBYTES": partial(sized, 4, bytes),
            "BINBYTES8": partial(sized, 8, bytes),
            "BYTEARRAY8": partial(sized, 8, bytes),
            "NEXT_BUFFER": lambda: BULK,
            "EMPTY_TUPLE": tuple,
            "EMPTY_LIST": partial(Made, "list"),
            "EMPTY_DICT": partial(Made, "dict", is_keyed=True),
            "EMPTY_SET": partial(Made, "set"),
            "DUP": lambda: self._stack[-1],
            "GET": lambda: self._recall(int(self._word())),
            "BINGET": lambda: self._recall(number(1)),
            "LONG_BINGET": lambda: self._recall(number(4)),
        }
        return {name: partial(self._push, reader) for name, reader in readers.items()}

    def _structures(self) -> dict[str, Step]:
        push, pop, marked = self._push, self._pop, self._pop_marked
        return {
            "PROTO": self._set_protocol,
            "FRAME": self._start_frame,
            "MARK": self._mark,
            "POP": lambda: self._stack.pop() if self._stack else marked(),
            "POP_MARK": marked,
            "READONLY_BUFFER": lambda: self._stack[-1],
            "PUT": lambda: self._remember(int(self._word())),
            "BINPUT": lambda: self._remember(self._number(1)),
            "LONG_BINPUT": lambda: self._remember(self._number(4)),
            "MEMOIZE": lambda: self._remember(len(self._memo)),
            "TUPLE": partial(push, lambda: tuple(marked())),
            **{f"TUPLE{n}": partial(push, lambda n=n: tuple(pop(n))) for n in (1, 2, 3)},
            "LIST": partial(push, lambda: Made("list", items=marked())),
            "FROZENSET": partial(push, lambda: Made("set", items=marked())),
            "DICT": partial(push, lambda: Made("dict", items=marked(), is_keyed=True)),
            "APPEND": lambda: self._fill(pop(1), is_keyed=False),
            "APPENDS": lambda: self._fill(marked(), is_keyed=False),
            "ADDITEMS": lambda: self._fill(marked(), is_keyed=False),
            "SETITEM": lambda: self._fill(pop(2), is_keyed=True),
            "SETITEMS": lambda: self._fill(marked(), is_keyed=True),
        }

    def _objects(self) -> dict[str, Step]:
        pop = self._pop
        makers: dict[str, Step] = {
            "GLOBAL": self._import_named,
            "STACK_GLOBAL": lambda: self._import(*pop(2)),
            **{f"EXT{n}": partial(self._import_registered, n) for n in (1, 2, 4)},
            "REDUCE": lambda: self._call(*pop(2)),
            "NEWOBJ": lambda: self._call(*pop(2)),
            "NEWOBJ_EX": lambda: self._call(*pop(3)[:2]),
            "INST": lambda: self._call(self._import_named(), tuple(self._pop_marked())),
            "OBJ": self._call_marked,
            "PERSID": lambda: self._persistent(self._word()),
            "BINPERSID": lambda: self._persistent(self._stack.pop()),
        }
        pushing = {name: partial(self._push, maker) for name, maker in makers.items()}
        return {**pushing, "BUILD": self._build}

    def _push(self, make: Step) -> None:
        value = make()  # first, since it may close a mark and so change the stack
        self._stack.append(value)

    def _pop(self, count: int) -> list[object]:
        if len(self._stack) < count:
            raise IndexError
        values = self._stack[-count:]
        del self._stack[-count:]
        return values

    def _mark(self) -> None:
        if len(self._marked) >= DEEPEST_NESTING:
            raise too_deep()
        self._marked.append(self._stack)
        self._stack = []

    def _pop_marked(self) -> list[object]:
        values, self._stack = self._stack, self._marked.pop()
        return values

    def _number(self, width: int) -> int:
        return int.from_bytes(self._cursor.take(width), "little")

    def _sized(self, width: int, decode: Callable[[bytes], object]) -> object:
        length = self._number(width)
        if length <= LONGEST_KEPT:
            return decode(self._cursor.take(length))
        self._cursor.skip(length)
        return BULK

    def _line(self, decode: Callable[[bytes], object]) -> object:
        data = self._cursor.line()
        return BULK if data is None else decode(data)

    def _word(self) -> str:
        data = self._cursor.line()
        if data is None:
            raise ValueError
        return data.decode()

    def _set_protocol(self) -> None:
        self._protocol = self._number(1)
        if self._protocol > _NEWEST_PROTOCOL:
            raise ValueError

    def _start_frame(self) -> None:
        if self._frame_end:
            raise ValueError
        length = self._number(8)
        self._frame_end = self._cursor.position + length

    def _remember(self, key: int) -> None:
        if not 0 <= key < 1 << 32:  # larger keys could be chosen to collide
            raise ValueError
        self._memo[key] = self._stack[-1]

    def _recall(self, key: int) -> object:
        return self._memo[key] if key in self._memo else self._earlier_memo[key]

    def _fill(self, items: list[object], *, is_keyed: bool) -> None:
        target = self._stack[-1]
        if not isinstance(target, Made) or (is_keyed and len(items) % 2):
            raise ValueError
        self._note(restricted.about_filling(target.maker, is_keyed=is_keyed))
        target.items += items
        target.is_keyed = is_keyed

    def _import_named(self) -> Imported:
        return self._import(self._word(), self._word())

    def _import_registered(self, width: int) -> Imported:
        return self._import("copyreg", f"extension_{self._number(width)}")

    def _import(self, module: object, attribute: object) -> Imported:
        is_literal = isinstance(module, str) and isinstance(attribute, str)
        name = f"{module}.{attribute}" if is_literal else COMPUTED_NAME
        if not name.isprintable():
            name = name.encode("unicode-escape").decode()
        self._contents.imports[name] = None
        if len(self._contents.imports) > MOST_IMPORTS:
            raise PastLimit(f"{MOST_IMPORTS:,} imports")
        return Imported(name)

    def _call(self, callee: object, arguments: object) -> Made:
        if not isinstance(callee, Imported | Made):
            raise ValueError
        self._contents.calls += 1
        if isinstance(callee, Made):
            self._note(restricted.CALLS_A_RESULT)
        return Made(name_of(callee), as_tuple(arguments))

    def _call_marked(self) -> Made:
        callee, *arguments = self._pop_marked()
        return self._call(callee, tuple(arguments))

    def _persistent(self, reference: object) -> Made:
        fields = as_tuple(reference)
        if not (fields and isinstance(fields[0], str) and fields[0] == STORAGE):
            self._note(restricted.REFERS_OUTSIDE)
            return Made(name_of(part(fields, 1)))  # an old complete model's class
        self.storages.append(Made(STORAGE, fields))
        return self.storages[-1]

    def _build(self) -> None:
        state, target = self._stack.pop(), self._stack[-1]
        if isinstance(target, Imported):
            self._note(restricted.ALTERS_A_CLASS)
        elif not isinstance(target, Made):
            raise ValueError
        else:
            target.state = state
            if built := restricted.unnamed_class(target):
                self._contents.built[built] = None

    def _note(self, obstacle: str | None) -> None:
        self._contents.obstacle = self._contents.obstacle or obstacle


def too_deep() -> PastLimit:
    return PastLimit(f"{DEEPEST_NESTING:,} levels of nesting")


def _signed(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)


def _utf8(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def _latin(data: bytes) -> str:
    return data.decode("latin-1")


def _quoted(data: bytes) -> str:
    if len(data) < 2 or data[0] != data[-1] or data[:1] not in b"'\"":
        raise ValueError
    return codecs.decode(data[1:-1], "unicode-escape")
