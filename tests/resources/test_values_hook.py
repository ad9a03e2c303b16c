"""The recorder of crash values in real processes, with only the standard library."""

import json
import os

import pytest
from support.checking import write_files
from support.recording import PYTHON, STEP, run_program, run_unchanged


def test_it_records_values_and_the_names_that_the_function_uses(tmp_path):
    source = """
    import argparse, collections, dataclasses
    LIMIT = 12
    Shape = collections.namedtuple("Shape", "rows columns")

    @dataclasses.dataclass
    class Config:
        n: int = 5

    class Trainer:
        __slots__ = ("config", "unset")
        epochs = 2

        def step(self, batch, options, shape, sizes):
            rate, done, nothing, text = float("nan"), False, None, "four"
            seen = batch.get("rows"), options.inner.depth, shape.columns, sizes[-1], self.epochs
            assert (
                len(batch["rows"]) % self.config.n == LIMIT
            )
            later = self.unset, batch["absent"], sizes[9]

    trainer = Trainer()
    trainer.config = Config()
    options = argparse.Namespace(inner=argparse.Namespace(depth=3))
    trainer.step(collections.UserDict(rows=[1, 2, 3], other=1), options, Shape(1, 7), (8, 9))
    """
    run = run_unchanged(tmp_path, source)
    found = run.summaries("AssertionError")
    wanted = {
        "batch": "a UserDict with the keys rows, other",
        "batch['rows']": "a list of length 3",
        "self.config.n": "5",
        "self.epochs": "2",
        "LIMIT": "12",
        "options.inner.depth": "3",
        "shape.columns": "7",
        "sizes[-1]": "9",
        "rate": "nan",
        "done": "False",
        "nothing": "None",
        "text": "a str of length 4",
    }
    assert {name: found.get(name) for name in wanted} == wanted
    assert not {"later", "self.unset", "batch['absent']", "sizes[9]", "argparse"} & found.keys()
    assert [path.stat().st_mode & 0o777 for path in (run.files[0].parent, *run.files)] == [
        0o700,
        0o600,
    ]


def test_what_the_failing_line_uses_comes_first(tmp_path):
    source = "def step(early, rows, parts):\n    early += 1\n    return rows / parts\nstep(1, 2, 0)"
    (crash,) = run_program(tmp_path, source).crashes
    order = [(item.name, item.in_statement) for item in crash.frames[-1].variables]
    assert order == [("rows", True), ("parts", True), ("early", False)]


CAUGHT = {
    "thread": "import threading\nthreading.Thread(target=step, args=(6,), name='t').start()",
    "own excepthook": "import sys\nsys.excepthook = lambda kind, error, tb: "
    "print('Traceback (most recent call last):\\n  File \"train.py\", line 3, in step\\nAssertionError: uneven')\nstep(6)",
    "logged": "import logging\ntry: step(6)\nexcept Exception: logging.exception('no')\nraise SystemExit(3)",
    "printed, then _exit": "import os, traceback\ntry: step(6)\nexcept Exception: traceback.print_exc()\nos._exit(4)",
    "chained": "try: step(6)\nexcept Exception as error: raise RuntimeError('outer') from error",
    "asyncio": "import asyncio\nasync def main(): step(6)\nasyncio.run(main())",
    "forked": "import multiprocessing as m\nm.get_context('fork').Process(target=step, args=(6,)).start()",
    "spawned pool": "import multiprocessing as m\nif __name__ == '__main__':\n"
    "    with m.get_context('spawn').Pool(1) as pool: pool.apply(step, (6,))",
}


@pytest.mark.parametrize("how", CAUGHT)
def test_each_way_to_fail_is_recorded_and_unchanged(tmp_path, how):
    found = run_unchanged(tmp_path, STEP + CAUGHT[how]).all_values("AssertionError")
    assert found[0]["size"].number == 6


def test_it_runs_no_code_of_the_programs_objects(tmp_path):
    source = """
    import collections, sys, types, weakref
    armed = False

    def trap(name, result):
        def method(*arguments):
            if armed:
                print("ran", name)
            return result(*arguments)
        return method

    def traps(base):
        names = "getattribute repr str len iter getitem contains bool int float index eq hash".split()
        methods = {f"__{name}__": trap(name, getattr(base, f"__{name}__", None)) for name in names}
        listed = {name: trap(name, None) for name in ("keys", "items", "get", "__missing__")}
        computed = {name: property(trap(name, lambda _: 1)) for name in ("size", "shape")}
        return {**methods, **listed, **computed}

    Meta = type("Meta", (type,), {**traps(type), "__name__": property(trap("name", str))})
    def hostile(base, **more):
        return Meta("Hostile", (base,), {**traps(base), **more})

    class Colliding:
        __hash__ = trap("hash", lambda _: hash("rows"))
        __eq__ = trap("eq", lambda *_: False)

    class Computed:
        __get__ = trap("get", lambda *_: 1)

    class Lazy:
        __getattr__ = trap("getattr", lambda *_: 1)
        __class__ = property(trap("class", lambda _: dict))
        __dict__ = property(trap("dict", lambda _: {}))
        computed = Computed()

    def step(plain, number, real, text, rows, mapping, colliding, lazy, proxy, view, huge, cycle):
        global armed
        armed = True
        if rows is None:
            plain.size, plain.stored, rows[0], mapping["a"], mapping["b"], colliding["rows"]
            lazy.anything, lazy.computed, proxy.size, view["a"], Lazy.computed, cycle[0][0][0]
        raise Error(plain)

    Error = type("Error", (Exception,), {"args": property(trap("args", tuple))})
    sys.excepthook = lambda *_: None
    plain, mapping, cycle = hostile(object)(), hostile(dict)(a=1), []
    plain.stored = 4
    cycle.append(cycle)
    step(
        plain, hostile(int)(7), hostile(float)(0.5), hostile(str)("abc"), hostile(list)([2]), mapping,
        {Colliding(): 0, "rows": 3}, Lazy(), weakref.proxy(plain), types.MappingProxyType(mapping),
        1 << 100_000, cycle,
    )
    """
    run = run_program(tmp_path, source)
    assert run.output == ""
    (crash,) = run.crashes
    found = {item.name: item.summary for item in crash.frames[-1].variables}
    wanted = {
        "plain": "a Hostile",
        "plain.stored": "4",
        "number": "7",
        "real": "0.5",
        "text": "a Hostile of length 3",
        "rows[0]": "2",
        "mapping['a']": "1",
        "colliding['rows']": "3",
        "lazy": "a Lazy",
        "huge": "an int",
        "cycle[0][0][0]": "a list of length 1",
    }
    assert {name: found.get(name) for name in wanted} == wanted
    assert not {"plain.size", "lazy.anything", "lazy.computed", "mapping['b']"} & found.keys()


def test_it_stores_no_text_but_the_keys_that_are_names(tmp_path):
    token = "hf_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3h"
    source = f"""
    def step(prompt, raw, listed, by_prompt, by_chinese, vocabulary, by_token, wide, password):
        raise ValueError(prompt)
    step(
        "Confidential prompt", b"Confidential", ["Confidential"], {{"Confidential": 1, "What is 2+2?": 2}},
        {{"\\u4f60\\u597d": 1}}, {{f"Confidential{{n}}": n for n in range(5000)}}, {{{token!r}: 1}},
        {{f"k{{n}}": "Confidential" for n in range(60)}}, 8675309421,
    )
    """
    run = run_program(tmp_path, source)
    stored = run.files[0].read_text()
    assert ("Confidential" in stored, "4f60" in stored) == (False, False)
    found = run.summaries("ValueError")
    assert found["by_prompt"] == "a dict of length 2"
    assert found["vocabulary"] == "a dict of length 5000"
    assert found["by_token"] == "a dict with the keys ••••"
    assert found["wide"].endswith("k46, k47 and 12 more")
    assert found["password"] == "an int"


def test_a_running_function_can_still_free_its_variables(tmp_path):
    source = """
    import traceback
    class Big:
        def __del__(self):
            print("freed")
    def loop():
        big, size = Big(), 6
        try:
            1 / 0
        except ZeroDivisionError:
            traceback.print_exc()
        del big
        print("goes on with", size)
    loop()
    """
    run = run_unchanged(tmp_path, source)
    assert run.output.endswith("freed\ngoes on with 6\n")
    assert run.summaries("ZeroDivisionError")["big"] == "a Big"


def test_nothing_is_loaded_traced_or_written_before_an_exception(tmp_path):
    source = """
    import sys
    print(sys.gettrace(), sys.getprofile(), sys.excepthook is sys.__excepthook__, sys.path)
    print([name for name in ("json", "dis", "trainmedic_values") if name in sys.modules])
    import threading, traceback
    print(traceback.format_exception_only(ValueError, ValueError("never raised")))
    raise SystemExit(2)
    """
    run = run_unchanged(
        tmp_path,
        source,
        [
            PYTHON,
            "-S",
            "-c",
            "import site; site.execsitecustomize(); exec(open('train.py').read())",
        ],
    )
    assert run.status == 2
    assert not (tmp_path / "values").exists()


def test_of_repeats_the_first_and_the_latest_are_kept(tmp_path):
    source = (
        "import traceback"
        + STEP
        + "for size in (1, 2, 3):\n    try: step(size)\n    except Exception: traceback.print_exc()"
    )
    run = run_program(tmp_path, source)
    sizes = [found["size"].number if found else None for found in run.all_values("AssertionError")]
    assert (sizes, len(run.files)) == ([1, None, 3], 2)


def test_a_flood_of_exceptions_is_bounded_and_leaves_no_outdated_values(tmp_path):
    source = """
    import itertools, time, traceback
    clock = itertools.count(step=0.001)
    time.monotonic = lambda: next(clock)  # as if each look at a value took that long
    def reward(index):
        raise ValueError("bad answer")
    for index in range(300):
        try:
            reward(index)
        except ValueError:
            text = traceback.format_exc()
            if index in (0, 299):
                print(text)
    def update(rows):
        raise KeyError(rows)
    try:
        update(17)
    except KeyError:
        traceback.print_exc()
    """
    run = run_program(tmp_path, source)
    first, last = run.all_values("ValueError")
    assert (first["index"].number, last) == (0, {})
    assert run.summaries("KeyError")["rows"] == "17"
    written = max(int(path.stem.rpartition("-")[2]) for path in run.files)
    assert written < 100


def test_the_files_are_bounded_in_number_and_size(tmp_path):
    (tmp_path / "values").mkdir()
    for number in range(300):
        (tmp_path / f"values/other-{number}.json").touch()
    source = """
    import traceback
    for index in range(30):
        try:
            raise ValueError(index)
        except ValueError:
            traceback.format_exc()
    names = [f"v{n}" for n in range(200)]
    wide = {f"{n:070}": n for n in range(500)}
    exec(f"def step({', '.join(names)}): step({', '.join(names)})")
    step(*[wide] * 200)
    """
    run = run_program(tmp_path, source)
    own = [path for path in run.files if not path.name.startswith("other")]
    assert (len(run.files), len(own)) == (256, 16)
    assert 32_000 < max(path.stat().st_size for path in own) <= 128 * 1024
    (crash,) = [crash for crash in run.crashes if crash.exception == "RecursionError"]
    assert crash.frames[-1].variables[0].length == 500


@pytest.mark.parametrize(
    "obstacle",
    [
        "open('values', 'w').close()",
        "import os; os.path.lexists('values') or os.symlink('/proc/nowhere', 'values')",
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))",
        "import sys; sys.modules['json'] = None",
    ],
)
def test_a_record_that_cannot_be_written_changes_nothing(tmp_path, obstacle):
    run = run_unchanged(tmp_path, f"{obstacle}{STEP}step(6)")
    assert (run.status, run.crashes) == (1, ())


def test_a_full_disk_leaves_no_partial_file(tmp_path):
    source = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)){STEP}step(6)"
    command = ["sh", "-c", f"({PYTHON} -B train.py; echo $?) 2>&1 | cat"]
    run = run_unchanged(tmp_path, source, command)
    assert (run.output.endswith("uneven\n1\n"), run.files) == (True, [])


def test_an_interrupt_keeps_its_status_and_is_not_recorded(tmp_path):
    source = """
    import atexit, traceback
    @atexit.register
    def clean_up():
        try:
            1 / 0
        except ZeroDivisionError:
            traceback.format_exc(limit=0)
    raise KeyboardInterrupt
    """
    run = run_unchanged(tmp_path, source)
    assert (run.status, run.crashes) == (-2, ())


def test_damaged_and_newer_files_are_ignored(tmp_path):
    run = run_program(tmp_path, STEP + "step(6)")
    text = run.files[0].read_text()
    damaged = [text[:-9], "", "[]", "null", "[" * 100_000, '{"format": 1, "crashes": [3]}']
    damaged += [text.replace('"number":6', '"number":"six"'), text.replace('"line":3', '"line":[]')]
    damaged.append(json.dumps(json.loads(text) | {"format": 2}))
    write_files(tmp_path, {f"values/{at}.json": text for at, text in enumerate(damaged)})
    os.mkfifo(tmp_path / "values/pipe.json")
    assert len(run.crashes) == 1
