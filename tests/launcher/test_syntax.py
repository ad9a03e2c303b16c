import pytest

from trainmedic.launcher.frameworks import framework_of
from trainmedic.launcher.settings import Settings
from trainmedic.launcher.settings.syntax import Flags, Overrides


@pytest.mark.parametrize(
    ("syntax", "before", "changes", "after"),
    [
        (Overrides(), "a=1 ++b.c=2 ~d e=3", {"b.c": "9"}, "a=1 ++b.c=9 ~d e=3"),
        (Overrides(), "a=1 a=2", {"a": "3"}, "a=1 a=3"),
        (Overrides(), "a=1 b=2 +a=3", {"a": None}, "b=2"),
        (Overrides(), "a=1", {"+new": "x=y"}, "a=1 +new=x=y"),
        (Flags(), "--max_len 1 -v --b=2", {"max-len": "5", "b": "6"}, "--max_len 5 -v --b=6"),
        (Flags(), "--a 1 --b 2 --a=3", {"a": None}, "--b 2"),
        (Flags(), "--on --a -1", {"a": "-2", "b": "-x"}, "--on --a -2 --b=-x"),
        (Flags(), "file --on", {}, "file --on"),
    ],
)
def test_arguments_keep_their_spelling_and_place(syntax, before, changes, after):
    written = syntax.write(before.split(), changes)
    assert written == tuple(after.split())
    assert {name: syntax.read(written, name) for name in changes} == changes


@pytest.mark.parametrize(
    ("text", "spelled"),
    [("/a/b-1.c", "/a/b-1.c"), ("[a,b]", "[a,b]"), ("a,b", "'a,b'"), ("it's", r"'it\'s'")],
)
def test_hydra_values_are_quoted_only_where_they_must_be(text, spelled):
    assert Overrides().quote(text) == spelled
    assert Overrides().unquote(spelled) == text


@pytest.mark.parametrize(
    ("command", "added"),
    [("python t.py a=1 b=2", ("lr=3",)), ("python t.py --a b=1", ("--lr", "3"))],
)
def test_an_unknown_program_gets_options_in_its_own_style(command, added):
    words = tuple(command.split())
    assert framework_of(Settings(words)).with_options(words, {"lr": "3"}) == (*words, *added)
