import subprocess

import pytest
from support.command_line import EXECUTABLE, trainmedic

from trainmedic.app.cli import main


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("diagnose empty", "is empty"),
        ("diagnose binary", "binary data"),
        ("diagnose missing", "no file missing"),
        ("diagnose .", "holds no log"),
        ("diagnose", "required: FILE"),
        ("check", "Give one of"),
        ("run", "Give one of"),
        ("run --demo -- true", "Give one of"),
        ("run --demo typo", "The demos are"),
        ("run --force --interpreter /no/python -- true", "interpreter /no/python does not exist"),
        ("run --force --folder /no/such -- true", "folder /no/such does not exist"),
        ("run -- no-such-program", "not on the PATH"),
        ("run --gpus all -- true", "GPUs are numbers"),
        ("run --set lr -- true", "OPTION=VALUE"),
        ("run --env A -- true", "NAME=value"),
        ("run --from last", "no runs yet"),
        ("show last", "no runs yet"),
        ("stop last", "no runs yet"),
        ("logs last", "no runs yet"),
        ("fix last", "no runs yet"),
        ("list -- true", "take a command after --"),
        ("lsit", "neither a file nor a subcommand"),
    ],
)
def test_bad_input_gets_one_clear_line(line, message, tmp_path, home, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").touch()
    (tmp_path / "binary").write_bytes(bytes(range(256)) * 8)
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert list(home.glob("runs/*")) == []


def test_an_error_as_json_stands_alone():
    result = trainmedic("diagnose", "--json", "-")
    assert (result.status, result.err) == (2, "")
    assert result.json.keys() == {"schema", "error"}
    assert "empty" in result.json["error"]


def test_without_a_display_the_subcommands_are_offered():
    result = trainmedic(env=dict.fromkeys(["DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"]))
    assert result.status == 2
    assert result.err.startswith("trainmedic: There is no display")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ('"$0" diagnose - <&-', "Standard input is empty"),
        ('"$0" list --json > /dev/full', "No space left"),
        ('touch file; TRAINMEDIC_HOME=file "$0" list', "Cannot use"),
        ('mkdir gone; cd gone; rmdir ../gone; "$0" run --folder . -- true', "No such file"),
    ],
)
def test_broken_surroundings_get_one_clear_line(script, message, tmp_path):
    command = ["bash", "-c", script, EXECUTABLE]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert message in result.stderr
