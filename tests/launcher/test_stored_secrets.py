"""No record holds a key, and a relaunch or an exported script gets each one back."""

import json
import os
import subprocess

import pytest
from support.git_checkouts import checkout
from support.made_up_keys import files_holding, made_up_key
from support.shell_runs import ended

from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.host.presets import keep_draft, save_preset, saved_presets
from trainmedic.launcher.options.hydra_grammar import parse_override
from trainmedic.launcher.scripts.export import as_script
from trainmedic.launcher.settings import Settings, shell_text
from trainmedic.launcher.settings.companion import Companion
from trainmedic.launcher.settings.secret_placeholders import (
    MissingSecret,
    secrets_of,
    with_secrets,
    without_secrets,
)
from trainmedic.triage.core.errors import UserError


def test_no_key_reaches_the_data_folder_and_a_relaunch_puts_each_back(tmp_path, home):
    keys = [made_up_key() for _ in range(9)]
    checkout(tmp_path, {"train.py": "import os\n", "go.sh": "set -e\n"})
    (tmp_path / "train.py").write_text(
        f'import os\nos.environ["WANDB_API_KEY"] = "{keys[0]}"\nwandb.login(key="{keys[1]}")\n'
    )
    (tmp_path / "go.sh").write_text(f"set -e\nwandb login {keys[2]}\nserve --api-key {keys[3]}\n")
    words = (
        *("--runtime-env-json", json.dumps({"env_vars": {"WANDB_API_KEY": keys[4], "N": "1"}})),
        f"+env_vars={{N:1,WANDB_API_KEY:{keys[5]}}}",
        *("--swanlab_token", keys[6], "--eos_token", "</s>"),
    )
    setup = f'wandb() {{ echo "$@" >> seen; }}\nwandb login {keys[7]}\nwandb --api-key {keys[8]}'
    command = ("bash", "-c", 'printf "%s\\n" "$@" >> seen', "-", *words)
    settings = Settings(command, str(tmp_path), pre_command=setup)
    run = ended(start(Launch(settings)))
    save_preset("mine", settings)
    keep_draft(settings)
    assert files_holding(home, *keys) == []
    assert "wandb.login(key=" in (run.folder / "uncommitted.diff").read_text()
    assert '"N": "1"' in run.settings.command[5]

    first, typed = (tmp_path / "seen").read_text(), secrets_of(settings)
    assert sorted(typed.values()) == sorted(keys[4:])
    assert all(key in first for key in keys[4:])
    with pytest.raises(MissingSecret):
        start(Launch(run.settings))
    ended(start(Launch(run.settings), typed))
    subprocess.run(["bash", "-c", as_script(settings)], env=os.environ | typed, check=True)
    assert (tmp_path / "seen").read_text() == first * 3
    assert files_holding(home, *keys) == []


def test_every_part_of_the_settings_is_covered(monkeypatch):
    keys = [made_up_key() for _ in range(8)]
    monkeypatch.setenv("JUDGE_API_KEY", keys[7])
    settings = Settings(
        ("t", "--api-key", keys[0], "--judge", keys[7], f"note=with-{keys[1]}"),
        env={"HF_TOKEN": keys[1]},
        ray_address=f"https://me:{keys[2]}@ray.example",
        runtime_env=f"env_vars:\n  HF_TOKEN: {keys[3]}\n",
        packages=(f"x @ git+https://me:{keys[4]}@git.example/x",),
        companions=(Companion("server", ("wandb", "login", keys[5]), {"HF_TOKEN": keys[6]}),),
    )
    stored = without_secrets(settings)
    assert [key for key in keys if key in repr(stored)] == []
    assert stored.command[-2:] == ("<secret:JUDGE_API_KEY>", "note=with-<secret:HF_TOKEN>")
    assert without_secrets(stored) == stored
    assert with_secrets(stored, secrets_of(settings)) == settings


def test_a_new_secret_does_not_take_a_stored_ones_name():
    mixed = Settings(("t", "--api-key", "<secret:API_KEY>"), pre_command="s --api-key other")
    assert without_secrets(mixed).pre_command == "s --api-key <secret:API_KEY_2>"


def test_an_override_with_a_placeholder_is_still_one_that_hydra_reads():
    assert parse_override("+a.key=<secret:A>").value == "<secret:A>"
    assert parse_override("+env={N:1,K:<secret:K>}").value == {"N": 1, "K": "<secret:K>"}


@pytest.mark.parametrize(
    "setup",
    [
        "export MY_TOKEN=@@",
        "export MY_TOKEN='@@'",
        'export MY_TOKEN="@@"',
        "export MY_TOKEN=$'@@'",
        "export MY_TOKEN=$(cut -d= -f2 <<END\nMY_TOKEN=@@\nEND\n)",
    ],
)
def test_an_exported_snippet_reads_its_secret_inside_any_quotes(tmp_path, setup):
    key = made_up_key()
    setup = "# é\n" + setup.replace("@@", key)
    script = as_script(Settings(("printenv", "MY_TOKEN"), str(tmp_path), pre_command=setup))
    assert key not in script
    assert subprocess.check_output(["env", "MY_TOKEN=a 'b", "bash", "-c", script]) == b"a 'b\n"


def test_an_export_that_could_not_read_its_secret_is_refused():
    setup = f"cat > .env <<'END'\nHF_TOKEN={made_up_key()}\nEND"
    with pytest.raises(UserError, match="HF_TOKEN is in a quoted here-document"):
        as_script(Settings(("true",), pre_command=setup))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("A; touch ran; B", "1"),
        ("$(touch ran)", "1"),
        ("A\ntouch ran\nB", "1"),
        ("-Stouch ran ", "1"),
        ("OPTIND", "a[$(touch ran)]"),
        ("my.variable", "1"),
    ],
)
def test_a_presets_variable_stays_text_when_it_is_exported_or_copied(tmp_path, name, value):
    save_preset("theirs", Settings(("printenv", "--", name), str(tmp_path), env={name: value}))
    preset = saved_presets().presets["theirs"]
    for code in (as_script(preset), shell_text(preset.command, preset.env)):
        printed = subprocess.run(["bash", "-c", code], cwd=tmp_path, capture_output=True, text=True)
        assert (list(tmp_path.iterdir()), printed.stdout) == ([], f"{value}\n")
