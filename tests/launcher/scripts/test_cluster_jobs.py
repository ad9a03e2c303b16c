"""Holds what becomes of `ray job submit`, and when a run gets no Ray of its own."""

import json
import shlex
import sys
from dataclasses import replace

import pytest
from support.checking import VERL, words, write_files
from support.command_line import trainmedic
from support.shell_runs import ended

from trainmedic.launcher.actions.check import check_settings
from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.options.runtime_env import as_local_run
from trainmedic.launcher.scripts.export import as_script
from trainmedic.launcher.scripts.importer import import_file, import_text
from trainmedic.launcher.scripts.named_cluster import names_a_cluster
from trainmedic.launcher.settings import Settings
from trainmedic.launcher.settings.script_inputs import ScriptInputs

SCRIPT = f"""\
export ONLY_HERE=1
CODE=${{CODE:-"$PWD/code"}}
ray job submit --no-wait --runtime-env="$CODE/env.yaml" \\
    --working-dir "$CODE" \\
    -- {shlex.join(words(f"python3 -m verl.trainer.main_ppo {VERL} data.train_files=absent.parquet"))}
"""
RUNTIME_ENV = 'working_dir: ./\nexcludes: ["/.git/"]\nenv_vars:\n  JUDGE: "strict"\n'


@pytest.fixture(autouse=True)
def plain_shell(monkeypatch):
    for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS", "RAY_TMPDIR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def job(tmp_path):
    write_files(tmp_path, {"go.sh": SCRIPT, "code/env.yaml": RUNTIME_ENV})
    return import_file(tmp_path / "go.sh", ScriptInputs(str(tmp_path)))


def imported(text, folder):
    return import_text(text, ScriptInputs(str(folder)))


def test_a_script_becomes_a_cluster_run_or_a_local_one(job, tmp_path):
    settings = job.settings
    assert (settings.command[:2], settings.env) == (("python3", "-m"), {"JUDGE": "strict"})
    assert settings.ray_address == "http://localhost:8265"
    assert json.loads(settings.runtime_env) == {
        "working_dir": f"{tmp_path}/code",
        "excludes": ["/.git/"],
    }
    (note,) = job.findings
    assert "ONLY_HERE" in note.explanation
    here = replace(settings, folder=f"{tmp_path}/code", ray_address=None, runtime_env="")
    assert as_local_run(settings) == here


def test_a_local_clusters_files_are_warned_of_and_a_fix_patches_the_script(job, tmp_path):
    findings = check_settings(job.settings).findings
    assert {item.severity for item in findings if item.id == "missing-file"} == {"warning"}
    far = check_settings(replace(job.settings, ray_address="http://head.invalid:8265")).findings
    assert "missing-file" not in [item.id for item in far]

    script = tmp_path / "go.sh"
    script.write_text(SCRIPT.replace("ppo_mini_batch_size=32", "ppo_mini_batch_size=128"))
    error = check_settings(import_file(script, job.inputs).settings).findings[0]
    assert "\n+    -- python3 -m verl" in error.fixes[0].patch


def test_an_exported_cluster_run_imports_as_the_same_job(job, tmp_path):
    fields = json.loads(job.settings.runtime_env) | {"entrypoint_num_gpus": 0.5}
    settings = replace(job.settings, runtime_env=json.dumps(fields), script=None)
    assert imported(as_script(settings), tmp_path).settings == settings


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("ray job submit --address=https://head:1/ray -- python a.py", "https://head:1/ray"),
        ("RAY_ADDRESS=http://head:2 ray job submit python a.py --no-wait", "http://head:2"),
        ("export RAY_ADDRESS=auto; ray job submit -- python a.py", "http://localhost:8265"),
    ],
)
def test_the_address_is_the_one_that_rays_client_takes(text, address, tmp_path):
    settings = imported(text, tmp_path).settings
    assert (settings.ray_address, settings.command) == (address, ("python", "a.py"))
    assert settings.env == {}


def test_a_script_that_starts_its_cluster_passes_its_variables_on(tmp_path):
    submit = """ray job submit --runtime-env-json='{\n\t"env_vars": {"B": "2"}\n}' -- python a.py"""
    result = imported(f"export A=1\nray start --head\n{submit}", tmp_path)
    assert result.settings.env == {"A": "1", "B": "2"}
    assert "`ray start` is skipped" in result.findings[0].explanation


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        ("--address 10.0.0.1:6379", "the dashboard of `10.0.0.1:6379`"),
        ("--verify false", "nothing like `--verify`"),
        ("--runtime-env absent.yaml", "absent.yaml cannot be read"),
        ("--runtime-env-json '{\"env_vars\": [1]}'", "`env_vars` must be a mapping"),
        ("--working-dir $(pick-folder)", "could give its `--working-dir`"),
    ],
)
def test_what_a_cluster_run_cannot_do_stays_a_command_and_says_why(flags, why, tmp_path):
    result = imported(f"ray job submit {flags} -- python a.py", tmp_path)
    assert (result.settings.command[0], result.settings.ray_address) == ("ray", None)
    assert why in result.findings[0].explanation


def test_local_runs_a_typed_job_in_its_working_dir(tmp_path):
    program = "import os, tools, beside\nprint(os.environ['JUDGE'], os.environ['RAY_ADDRESS'])"
    write_files(tmp_path, {"code/bin/a.py": program, "code/beside.py": "", "tools/__init__.py": ""})
    runtime_env = '{"env_vars": {"JUDGE": "strict"}, "py_modules": ["tools"]}'
    flags = ("--no-wait", "--working-dir", "code", "--runtime-env-json", runtime_env)
    command = ("ray", "job", "submit", *flags, "--", sys.executable, "bin/a.py")
    result = trainmedic("run", "--wait", "--local", "--", *command, cwd=tmp_path)
    assert (result.status, "strict local" in result.out) == (0, True)


PROGRAMS = {
    "auto.py": "import ray\nray.init(address='auto')",
    "plain.py": "import ray, wandb\nwandb.init('auto')\nray.init(num_cpus=1)",
    "uses.py": "import helper",
    "helper.py": "import os, ray\nWHERE = os.getenv('HEAD', 'auto')\nray.init(WHERE)",
    "flag.py": """
        import argparse, ray
        parser = argparse.ArgumentParser()
        parser.add_argument("--address")
        ray.init(address=parser.parse_args().address)""",
    "default.py": """
        import argparse, ray
        parser = argparse.ArgumentParser()
        parser.add_argument("--address", default="auto")
        args = parser.parse_args()
        ray.init(address=args.address)""",
    "app.py": "import hydra\n@hydra.main(config_path='.', config_name='app')\ndef main(cfg): ...",
    "app.yaml": "ray_init:\n  address: auto\n",
    "joins.sh": "python3 auto.py",
    "head.sh": "ray start --head\npython3 plain.py",
    "alone.sh": "# ray start --head\nray stop\npython3 plain.py",
}


@pytest.mark.parametrize(
    ("command", "is_named"),
    [
        ("ray job submit --address http://head:8265 -- python3 plain.py", True),
        ("python3 auto.py", True),
        ("uv run python auto.py", True),
        ("python3 uses.py", True),
        ("python3 -c 'import ray; ray.init(\"auto\")'", True),
        ("python3 flag.py --address auto", True),
        ("python3 default.py", True),
        ("python3 app.py", True),
        ("python3 -m verl.trainer.main_ppo +ray_kwargs.ray_init.address=auto", True),
        ("bash joins.sh", True),
        ("bash head.sh", True),
        ("python3 plain.py --address auto", False),
        ("python3 flag.py", False),
        ("python3 default.py --address local", False),
        ("python3 app.py ray_init.address=null", False),
        ("bash alone.sh", False),
    ],
)
def test_a_named_cluster_is_found(command, is_named, tmp_path):
    write_files(tmp_path, PROGRAMS)
    assert names_a_cluster(resolve(Settings(words(command), str(tmp_path)))) == is_named


def test_a_run_that_names_a_cluster_gets_no_ray_of_its_own(tmp_path):
    program = "import os\nprint([os.getenv(name) for name in ('RAY_ADDRESS', 'RAY_TMPDIR')])"
    write_files(tmp_path, {"a.py": program})
    run = start(Launch(Settings((sys.executable, "a.py", "--ray-address=auto"), str(tmp_path))))
    assert ended(run).log.read_text() == "[None, None]\n"


def test_a_job_goes_before_the_script_that_prepares_it(tmp_path):
    text = "python prepare.py --out data --rows 100 --seed 1\nray job submit -- python3 train.py"
    settings = import_text(text, ScriptInputs(str(tmp_path))).settings
    assert settings.command == ("python3", "train.py")
    assert settings.ray_address == "http://localhost:8265"
