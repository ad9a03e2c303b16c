"""Tests on seeded scripts that an import gives what bash gives, or else a clear refusal."""

from hypothesis import given
from hypothesis import strategies as st
from support.importing import bash_passes, import_text
from support.seeded import seeded

from trainmedic.launcher.settings import unknown_parts
from trainmedic.triage.core.errors import UserError

START = "A=ab/a.b; B='x  y'; C=; N=2; L=(p 'q r')\n"


def filled(forms, **parts):
    """Draws one of the forms, with something drawn for each `<name>` in it."""

    def fill(form, values):
        for name, value in values.items():
            form = form.replace(f"<{name}>", value)
        return form

    return st.builds(fill, st.sampled_from(forms), st.fixed_dictionaries(parts))


names = st.sampled_from("ABC")
patterns = st.sampled_from(["a", "b", "ab", "*", "a*", "*b", "?", "[ab]", "[!a]", "*.", "x"])
expansions = filled(
    [
        *("$<v>", "${<v>}", "${#<v>}", "${<v>:-d}", "${<v>:+$N}", "${<v>^^}", "${<v>:1:2}"),
        *("${<v>#<p>}", "${<v>##<p>}", "${<v>%<p>}", "${<v>%%<p>}", "${<v>/<p>/$N}"),
        *("${<v>//<p>/-}", "${<v>/#<p>/-}", "${<v>/%<p>/-}", "${L[@]}", "${#L[@]}", "$((N * 3))"),
    ],
    v=names,
    p=patterns,
)
plain = st.sampled_from(["-a", "=", ",", "'s t'", "''", "\\$"])
braces = st.sampled_from(["{a,b}", "{1..3}", "{,c{d,e}}", "{a}"])
pieces = plain | expansions.map('"{}"'.format) | expansions.map("{}.".format)
values = st.lists(pieces, min_size=1, max_size=3).map("".join)
words = st.lists(pieces | braces, min_size=1, max_size=3).map("".join)
conditions = filled(
    ['[ -n "$<v>" ]', "[[ $<v> == <p> ]]", "((N > 2))", '[ "$N" -eq 2 ]'], v=names, p=patterns
)
statements = st.recursive(
    filled(["<v>=<x>", "<v>+=<x>", "L+=(<w>)", "N=$((N + 1))"], v=names, x=values, w=words),
    lambda inner: filled(
        [
            "<s>; <t>",
            "if <c>; then <s>; else <t>; fi",
            "<c> && { <s>; }",
            "for C in 1 2; do <s>; done",
            "while ((N < 4)); do <s>; ((N++)); done",
            "case $<v> in <p>) <s>;; *) <t>;; esac",
            "( <s> ); <t>",
            "f() { local <v>=l; <s>; }; f",
        ],
        s=inner,
        t=inner,
        c=conditions,
        v=names,
        p=patterns,
    ),
    max_leaves=4,
)
scripts = st.builds(
    lambda rows, last: START + "\n".join([*rows, " ".join(['torchrun x "$A$B$C"', *last])]) + "\n",
    st.lists(statements, max_size=3),
    st.lists(words, max_size=3),
)


@seeded(100)
@given(scripts)
def test_a_script_gives_the_arguments_that_bash_gives(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("project")
    settings = import_text(text, folder).settings
    assert not unknown_parts(settings)
    assert [list(settings.command[1:])] == bash_passes(text, folder)


@seeded(100)
@given(scripts, st.data())
def test_a_damaged_script_is_imported_or_refused_in_one_line(text, data):
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, start + 6))
    damaged = (
        text[:start] + data.draw(st.text("${}()[]\"'`\\;|&<>#=*\0\n", max_size=3)) + text[end:]
    )
    try:
        assert import_text(damaged, "/nowhere").settings.command
    except UserError as error:
        assert "script" in str(error)
        assert "\n" not in str(error)
