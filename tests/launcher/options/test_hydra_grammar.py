import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from trainmedic.launcher.options.hydra_grammar import parse_by_hydra, parse_plain
from trainmedic.launcher.settings.syntax import DotList, Flags, Overrides

PIECES = [
    "a",
    "True",
    "null",
    "inf",
    "nan",
    "1",
    "0",
    "e",
    "-",
    ".",
    "_",
    "/",
    "./",
    "1e-0",
    ":",
    "@",
    ",",
    "[",
    "]",
    "'",
    '"',
    " ",
    "~",
]
TEXT = st.text("ab \\'\"=,()~#é:", max_size=8)


@settings(max_examples=1500, deadline=None)
@given(
    st.sampled_from(["a", "+a.b", "++null", "a.true"]),
    st.lists(st.sampled_from(PIECES), max_size=5),
)
def test_the_short_cut_never_disagrees_with_hydra(key, pieces):
    for value in ("".join(pieces), f"[{''.join(pieces)}]"):
        if plain := parse_plain(f"{key}={value}"):
            assert repr(plain) == repr(parse_by_hydra(f"{key}={value}"))


@settings(deadline=None)
@given(TEXT)
def test_hydra_reads_a_quoted_text_back_exactly(text):
    assert parse_by_hydra(f"a={Overrides().quoted(text)}").value == text


@given(TEXT)
def test_yaml_reads_a_quoted_text_back_exactly(text):
    assert yaml.safe_load(DotList().quoted(text)) == text


def test_a_flag_with_several_values_keeps_them_apart():
    flags, words = Flags(["dataset"]), ("--dataset", "a b", "c", "--system", "be brief", "--on")
    assert [flags.read(words, name) for name in ("dataset", "system", "on")] == [
        "'a b' c",
        "be brief",
        Flags.BARE,
    ]
    assert flags.write(words, {"dataset": "x 'y z'", "on": None}) == (
        "--dataset",
        "x",
        "y z",
        "--system",
        "be brief",
    )
