import pytest

from trainmedic.launcher.settings import Settings, parse_gpus, parse_variables, with_interpreter
from trainmedic.triage.core.errors import UserError


def test_gpus_keep_their_order():
    assert parse_gpus(" 2, 0 ") == (2, 0)
    assert parse_gpus(" ") is None


@pytest.mark.parametrize("text", ["0,0", "-1", "0,", "all", "0 1", "²"])
def test_bad_gpus_are_named(text):
    with pytest.raises(UserError, match=text):
        parse_gpus(text)


def test_variables_split_at_the_first_equals_sign():
    assert parse_variables(["A=b=c", "EMPTY="]) == {"A": "b=c", "EMPTY": ""}


@pytest.mark.parametrize("row", ["A", "=b", "1A=b", "A B=c"])
def test_bad_variables_are_named(row):
    with pytest.raises(UserError, match=f"'{row}'"):
        parse_variables([row])


@pytest.mark.parametrize(
    ("program", "becomes"), [("python3.12", "/env/bin/python"), ("torchrun", "torchrun")]
)
def test_a_new_interpreter_replaces_only_an_interpreter(program, becomes):
    settings = with_interpreter(Settings((program, "t.py")), "/env/bin/python")
    assert (settings.command, settings.python) == ((becomes, "t.py"), "/env/bin/python")
