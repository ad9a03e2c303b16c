"""Tests what is said about a failed condition, on programs that really fail."""

import subprocess
import sys

import pytest
from support.crashing import changes, explained

THROUGH = {
    "locals": """
        total = args.batch
        total *= args.repeats
        size, other = args.micro, 3
        assert total % size == 0
    """,
    "a branch": """
        if args.schedule == "linear":
            total = args.batch * args.repeats
        else:
            total = 7
        size = args.micro
        assert total % size == 0
    """,
    "callers and a decorator": """
        def timed(function):
            def wrapper(*args, **kwargs):
                return function(*args, **kwargs)
            return wrapper
        @timed
        def split(total, size=1):
            if total % size != 0:
                raise OSError
        def prepare(settings):
            split(settings.batch * settings.repeats, size=settings.micro)
        prepare(args)
    """,
    "a base class and its constructor": """
        class Base:
            def __init__(self, rows, each):
                self.rows = rows
                self.each = each
            @property
            def total(self):
                return self.rows * args.repeats
        class Loader(Base):
            def start(self):
                total, size = self.total, self.each
                assert total % size == 0
        loader = Loader(args.batch, each=args.micro)
        loader.start()
    """,
    "a dataclass and a table": """
        import dataclasses
        @dataclasses.dataclass
        class Sizes:
            rows: int
            each: int
            def __post_init__(self):
                total, size = self.rows, self.each
                assert not total % size
        table = vars(args)
        Sizes(rows=table["batch"] * table.get("repeats"), each=getattr(args, "micro"))
    """,
}


@pytest.mark.parametrize("code", THROUGH.values(), ids=THROUGH)
def test_operands_are_traced_to_options_and_the_fix_gets_past_the_condition(tmp_path, code):
    finding = explained(tmp_path, code, "--batch 15 --repeats 2 --micro 8")
    assert "but `total` is 30 and `size` is 8" in finding.explanation
    assert "`total` comes from `batch` (15) and `repeats` (2)." in finding.explanation
    assert "`size` is the option `micro`." in finding.explanation
    assert len(changes(finding)) == 3
    for change in changes(finding):
        options = {"batch": "15", "repeats": "2", "micro": "8"} | change
        words = [f"--{name}={value}" for name, value in options.items()]
        subprocess.run([sys.executable, "-S", "train.py", *words], cwd=tmp_path, check=True)


def test_a_bare_assert_gets_a_title_its_comment_and_its_source(tmp_path):
    code = """
        def check(batch, micro):
            # Each step takes whole micro-batches,
            # or the last would be dropped.
            rest = batch % micro
            assert rest == 0  # noqa: S101
        check(args.batch, args.micro)
    """
    finding = explained(tmp_path, code, "--batch 30")
    source = finding.raising_source
    assert finding.title == "AssertionError: the code needs rest == 0"
    assert finding.explanation.startswith("The code needs `rest == 0`, but `rest` is 2.")
    assert source.comment == "Each step takes whole micro-batches, or the last would be dropped."
    assert source.comment in finding.explanation
    assert (source.path, source.function) == (str(tmp_path / "train.py"), "check")
    assert "assert rest" in source.text.split("\n")[source.line - source.first_line]


@pytest.mark.parametrize(
    "branches",
    [
        "if kind == 'linear':\n  pass\n elif kind in ('cosine', 'step'):\n  pass\n else:\n  raise NotImplementedError",
        "if kind == 'linear':\n  return\n if kind == 'cosine' or kind == 'step':\n  return\n raise NotImplementedError()",
        "match kind:\n  case 'linear':\n   pass\n  case 'cosine' | 'step':\n   pass\n  case _:\n   raise NotImplementedError",
    ],
)
def test_an_unmatched_branch_lists_the_values_that_are_handled(tmp_path, branches):
    code = f"def build(kind):\n {branches}\nbuild(args.schedule)"
    finding = explained(tmp_path, code, "--schedule wsd")
    assert finding.title == (
        "NotImplementedError: kind is 'wsd', and must be 'linear', 'cosine' or 'step'"
    )
    assert finding.explanation.startswith("No branch matched")
    assert changes(finding)[0] == {"schedule": "linear"}


@pytest.mark.parametrize(
    ("made", "recorded"), [("Mine()", False), ("{'a': Mine}['a']()", True)], ids=["read", "seen"]
)
def test_an_abstract_method_names_the_class_that_lacks_it(tmp_path, made, recorded):
    code = f"""
        class Reward:
            def score(self):
                "Scores."
                raise NotImplementedError
            def run(self):
                self.score()
        class Mine(Reward):
            pass
        reward = {made}
        reward.run()
    """
    finding = explained(tmp_path, code, recorded=recorded)
    assert finding.title == "NotImplementedError: Mine does not define score"


@pytest.mark.parametrize(
    "message",
    [
        'f"Cannot deal {rows} rows to {args.micro} hands."',
        '"Cannot deal %d rows to %s hands" % (rows, args.micro)',
        '"Cannot deal {} rows to {n} hands".format(rows, n=args.micro)',
        '"Cannot deal rows: " + str(rows)',
        'f"{rows=}"',
    ],
)
def test_a_value_that_only_the_message_has_is_used(tmp_path, message):
    code = f"rows = sum(range(5))\nassert rows % args.micro == 0, {message}"
    finding = explained(tmp_path, code)
    assert "`rows` is 10 and `args.micro` is 4, so `rows % args.micro` is 2." in finding.explanation
    assert changes(finding) == [{"micro": "5"}]


def test_a_recorded_value_gives_a_fix_where_the_source_alone_gives_none(tmp_path):
    code = "rows = list(range(3000))\nassert len(rows) >= args.batch * args.repeats"
    options = "--batch 4096 --repeats 2"
    assert {"batch": "1500"} not in changes(explained(tmp_path, code, options))
    finding = explained(tmp_path, code, options, recorded=True)
    assert "`len(rows)` is 3000" in finding.explanation
    assert changes(finding)[0] == {"batch": "1500"}


def test_a_fix_does_not_break_the_next_condition(tmp_path):
    code = "assert args.batch % 8 == 0\nassert args.batch >= 17"
    assert changes(explained(tmp_path, code, "--batch 17"))[0] == {"batch": "24"}


@pytest.mark.parametrize(
    "change",
    [
        "for _ in range(2):\n    size += 1",
        "def grow():\n    global size\n    size = 7\ngrow()",
    ],
)
def test_a_value_that_changed_on_the_way_is_not_taken_from_the_settings(tmp_path, change):
    code = f"size = args.micro\n{change}\nassert args.batch % size == 0"
    finding = explained(tmp_path, code, "--batch 34")
    assert "`size` is 4" not in finding.explanation
    assert not any("and with this value that holds" in fix.detail for fix in finding.fixes)


@pytest.mark.parametrize("owner", ["model", "model.config"])
def test_an_attribute_is_no_option_just_because_of_its_name(tmp_path, owner):
    code = f"""
        model = type("Model", (), dict(batch=3, config=type("Shape", (), dict(batch=3))))
        assert {owner}.batch > 40
    """
    finding = explained(tmp_path, code)
    assert "`batch`" not in finding.explanation
    assert changes(finding) == []


def test_options_of_one_name_are_told_apart_by_their_class(tmp_path):
    (tmp_path / "run.json").write_text('{"actor": {"width": 30}, "critic": {"width": 50}}')
    code = """
        import json
        class Critic:
            def __init__(self, config):
                self.config = config
            def build(self):
                assert self.config["width"] % 8 == 0
        for part in [Critic(json.load(open(args.config))["critic"])]:
            part.build()
    """
    assert changes(explained(tmp_path, code, "--config run.json")) == [{"critic.width": "48"}]


def test_an_error_inside_a_test_is_not_taken_for_its_failure(tmp_path):
    finding = explained(tmp_path, "assert args.vocabulary.strip() == 'a'")
    assert finding.raising_source.condition == ""
    assert finding.explanation.startswith(
        "`args.vocabulary` is None. `args.vocabulary` is the option `vocabulary`."
    )


def test_a_moved_statement_is_found_and_a_changed_one_is_not_shown(tmp_path):
    code = "def check():\n    assert args.batch < 8\ncheck()"
    moved = explained(tmp_path, code, edit=lambda text: f"\n\n{text}")
    assert moved.raising_source.line == 13
    assert "on line 13 there, and on line 11 in the traceback" in moved.explanation

    for old, new in (("< 8", "< 9"), ("check", "other")):
        changed = explained(tmp_path, code, edit=lambda text, a=old, b=new: text.replace(a, b))
        assert changed.raising_source is None
        assert "differs from the file that ran" in changed.explanation
        assert changes(changed) == []


def test_equal_first_lines_are_told_apart_by_the_message(tmp_path):
    code = """
        if args.batch < 0:
            raise OSError(
                "The first of two complaints"
            )
        if args.micro > 2:
            raise OSError(
                "The second of two complaints"
            )
    """
    finding = explained(tmp_path, code, edit=lambda text: "\n" * 4 + text)
    assert finding.raising_source.condition == "args.micro <= 2"


def test_a_library_that_only_passes_the_error_on_is_skipped(tmp_path):
    finding = explained(tmp_path, "import os\nos.environ['NO_SUCH_VARIABLE']")
    assert finding.raising_source.path == str(tmp_path / "train.py")


def test_a_librarys_own_condition_is_traced_to_the_option(tmp_path):
    code = "import random\nrandom.Random().sample([1, 2, 3], args.micro)"
    finding = explained(tmp_path, code)
    assert finding.raising_source.path.endswith("random.py")
    assert changes(finding)[0] == {"micro": "3"}


def test_a_formula_of_a_million_parts_is_given_up(tmp_path):
    code = "size = args.micro\n" + "size = size + size\n" * 60 + "assert size < 5"
    finding = explained(tmp_path, code)
    assert finding.raising_source.condition == "size < 5"
    assert "`size` is" not in finding.explanation


def test_a_recorded_text_takes_its_value_from_the_option(tmp_path):
    code = "kind = args.schedule\nassert kind in ['linear', 'cosine']"
    finding = explained(tmp_path, code, "--schedule cosin", recorded=True)
    assert finding.title == "AssertionError: kind is 'cosin', and must be 'linear' or 'cosine'"


def test_a_recorded_value_that_the_settings_do_not_give_gets_no_fix(tmp_path):
    code = "vars(args).update(batch=13)\nrows = args.batch * 3\nassert rows % 2 == 0"
    finding = explained(tmp_path, code, "--batch 7", recorded=True)
    assert "`rows` is 39" in finding.explanation
    assert "but the program had another value" in finding.explanation
    assert changes(finding) == []


def test_a_misspelt_value_of_a_library_becomes_the_nearest_one(tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/rates.py").write_text(
        "def build(kind, steps):\n if steps > 2:\n  assert kind in ['linear', 'cosine']"
    )
    code = "import sys\nsys.path += ['site-packages']\nimport rates\n"
    finding = explained(
        tmp_path, f"{code}rates.build(args.schedule, args.micro)", "--schedule cosin"
    )
    assert "It tests that only if `steps > 2`, and `steps` is 4." in finding.explanation
    assert changes(finding)[0] == {"schedule": "cosine"}


@pytest.mark.parametrize(("switch", "safety"), [("ignore_errors", []), ("trust", ["needs-trust"])])
def test_a_switch_that_drops_the_test_is_no_ordinary_fix(tmp_path, switch, safety):
    code = f"""
        parser.add_argument("--{switch}", action="store_true")
        if not parser.parse_args().{switch}:
            raise OSError("Refused")
    """
    finding = explained(tmp_path, code)
    assert f"is the option `{switch}`" in finding.explanation
    assert [fix.safety for fix in finding.fixes if fix.changes] == safety


def test_a_function_inside_a_constructor_is_traced_after_that_returned(tmp_path):
    code = """
        class Loader:
            def __init__(self):
                self.size = args.micro
                def check():
                    assert self.size > 4
                self.check = check
        Loader().check()
    """
    assert changes(explained(tmp_path, code)) == [{"micro": "5"}]
