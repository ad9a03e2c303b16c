import pytest
from support.shell_runs import ended

from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.settings import Settings
from trainmedic.launcher.settings.secret_placeholders import (
    MissingSecret,
    with_secrets,
    without_secrets,
)

SECRET = "swordfish-1234"


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (("t", "--api-key", SECRET), "API_KEY"),
        (("t", f"--hf_token={SECRET}"), "HF_TOKEN"),
        (("env", f"SLACK_TOKEN={SECRET}", "t"), "SLACK_TOKEN"),
        (("t", f"+env_vars.SLACK_TOKEN={SECRET}"), "ENV_VARS_SLACK_TOKEN"),
        (("bash", "-c", f"HF_TOKEN={SECRET} python t.py"), "HF_TOKEN"),
        (("bash", "-lc", f"export WANDB_API_KEY='{SECRET}'; python t.py"), "WANDB_API_KEY"),
        (("sh", "-c", f"python t.py --fast --password {SECRET} --lr 1"), "PASSWORD"),
    ],
)
def test_a_secret_is_withheld_and_its_value_alone_restores_the_command(command, name):
    stored = without_secrets(Settings(command))
    assert stored.command == tuple(word.replace(SECRET, f"<secret:{name}>") for word in command)
    assert without_secrets(stored) == stored
    assert with_secrets(stored, {name: SECRET}).command == command


def test_a_secret_without_a_name_is_known_by_its_shape():
    stored = without_secrets(Settings(("t", "hf_" + "a" * 34), env={"DB": "pg://me:pw@db/x"}))
    assert (stored.command, stored.env) == (("t", "<secret:argument_1>"), {"DB": "<secret:DB>"})


@pytest.mark.parametrize(
    "command",
    [
        ("t", "--eos_token", "</s>", "max_token=5", "use_auth_token=true"),
        ("bash", "-c", 'HF_TOKEN="$MINE" python t.py --lr 1'),
    ],
)
def test_what_is_no_secret_stays(command):
    assert without_secrets(Settings(command)).command == command


def test_a_run_gets_the_secret_but_its_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.delenv("HF_TOKEN", raising=False)
    command = ("bash", "-c", 'echo "$HF_TOKEN" >> seen')
    run = ended(start(Launch(Settings(command, str(tmp_path), env={"HF_TOKEN": SECRET}))))
    assert [path.name for path in run.folder.iterdir() if SECRET in path.read_text()] == []
    assert run.folder.stat().st_mode & 0o077 == 0

    with pytest.raises(MissingSecret, match="HF_TOKEN"):
        start(Launch(run.settings))
    monkeypatch.setenv("HF_TOKEN", "from-the-shell")
    ended(start(Launch(run.settings)))
    assert (tmp_path / "seen").read_text().split() == [SECRET, "from-the-shell"]
