import subprocess

import pytest

from trainmedic.launcher.settings import shell_text
from trainmedic.launcher.settings.shell_words import expand_home, split_words
from trainmedic.triage.core.errors import UserError


def as_bash_passes(text, folder):
    script = f"printf '%s\\0' {text}"
    printed = subprocess.run(["bash", "-c", script], cwd=folder, capture_output=True, check=True)
    return tuple(printed.stdout.decode().split("\0")[:-1])


@pytest.mark.parametrize(
    "text",
    [
        "python  train.py\t--lr 1e-3",
        """a 'b c' "d e" f\\ g '' "" h""",
        """trainer.logger=['console','wandb'] x="['a', 'b']" y=a*""",
        """'it'\\''s' "say \\"hi\\"" "back\\\\slash" "kept\\n" 'kept\\'""",
        """dir="runs/\\${trainer.experiment_name}" "\\`date\\`" '$HOME' \\$HOME""",
        "one \\\n  two\\\n  three",
        "jo\\\nined \"in\\\nside\" 'ke\\\npt'",
        "a#b '#c' # it's a comment",
        "~ ~/data DATA=~/data '~/data' a~",
        "ünï 模型 '|;&*'",
    ],
)
def test_words_are_those_that_bash_passes(text, tmp_path):
    assert split_words(text) == as_bash_passes(text, tmp_path)


def test_pasted_line_ends_are_forgiven():
    assert split_words("a \\  \n b\\ \n c \\\r\n d\n e") == ("a", "b", "c", "d", "e")


def test_home_is_expanded_in_options(monkeypatch):
    monkeypatch.setenv("HOME", "/home/it's me")
    assert split_words("--out=~/x a.b=~") == ("--out=/home/it's me/x", "a.b=/home/it's me")
    assert [expand_home(path) for path in ("~/x", "~x")] == ["/home/it's me/x", "~x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a | tee log", "needs a shell"),
        ("a > log", "needs a shell"),
        ("a; b", "needs a shell"),
        ("a $HOME", "needs a shell"),
        ('a "$(date)"', "needs a shell"),
        ("a data/*.parquet", "needs a shell"),
        ("a 'b", "unclosed '"),
        ('a "b', 'unclosed "'),
        ("a \\", "ends in a backslash"),
    ],
)
def test_what_takes_a_shell_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        split_words(text)


@pytest.mark.parametrize("padding", ["", "long" * 30])
def test_a_shown_command_gives_the_same_arguments_back(padding, tmp_path):
    command = (
        "prog",
        padding,
        "a=${b}",
        "--c",
        "it's",
        "$(date)",
        "~",
        "*",
        "x\\\ny",
        "#",
        "[1, 2]",
    )
    assert as_bash_passes(shell_text(command), tmp_path) == command
    assert split_words(shell_text(command)) == command
