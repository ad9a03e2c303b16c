"""Tests which install a failed run's card offers. Nothing is installed here."""

from dataclasses import replace

import pytest
from support.checking import write_files
from support.shell_runs import ended

from trainmedic.launcher.actions.check import check_settings
from trainmedic.launcher.actions.report import run_report
from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.checks.install_offers import install_fix, vetted
from trainmedic.launcher.diagnosis.fix_outcome import fix_outcome
from trainmedic.launcher.diagnosis.package_fixes import with_package_fixes
from trainmedic.launcher.host.overlays.project import project_requirements
from trainmedic.launcher.runs.record import AppliedFix
from trainmedic.launcher.settings import Settings
from trainmedic.triage.core.findings import Evidence, Finding


@pytest.fixture
def settings(environment, tmp_path):
    return Settings((environment.python, "train.py"), str(tmp_path))


@pytest.fixture
def crash(settings, tmp_path):
    def run_files(files):
        write_files(tmp_path, files)
        return run_report(ended(start(Launch(settings))))

    return run_files


def test_one_fix_installs_all_the_known_packages_that_the_script_lacks(crash, environment):
    environment.add("numpy", "1.26")
    environment.add("opencv-python", "4.0", files={"cv2.py": ""})
    environment.add("google-auth", "2.0", files={"google/auth.py": ""})
    script = """
        import google.protobuf
        import os, cv2, numpy, evaluate, lab_kit, flash_attn
        from sklearn import metrics
        try: import wandb
        except ImportError: pass
        """

    report = crash({"train.py": script, "evaluate.py": "", "requirements.txt": "numpy>=2"})

    assert report.findings[0].fixes[0].packages == ("protobuf", "scikit-learn")


def test_the_next_missing_package_is_another_failure(crash):
    report = crash({"train.py": "import einops"})
    cause = report.findings[0]

    def outcome(failure):
        run = replace(report.run, fix=AppliedFix("", failure, {}, {}), fixed_finding=cause.id)
        return fix_outcome(run, report.findings)

    assert outcome(cause.title) == "same-failure"
    assert outcome(cause.title.replace("einops", "orjson")) == "other-failure"


def test_the_projects_own_module_is_never_installed(crash, tmp_path):
    report = crash({"train.py": "import lab_kit", "src/lab_kit/__init__.py": ""})

    fixes = report.findings[0].fixes
    assert fixes[0].env["PYTHONPATH"].split(":")[0] == str(tmp_path / "src")
    assert not any(fix.packages for fix in fixes)


def test_a_misspelt_module_is_never_installed(crash):
    fixes = crash({"train.py": "import numpi"}).findings[0].fixes

    assert "Correct numpi to numpy" in [fix.title for fix in fixes]
    assert not any(fix.packages for fix in fixes)


def test_a_removed_name_gets_the_version_that_the_project_states(crash, environment):
    environment.add("lab-kit", "2.0")

    report = crash({"train.py": "from lab_kit import old", "requirements.txt": "lab-kit<2"})

    assert report.findings[0].fixes[0].packages == ("lab-kit<2",)


def test_a_message_gives_the_packages_that_it_asks_for(settings, environment):
    environment.add("trl", "1.20")
    expected = {
        # These come from transformers, Lightning, TRL, pandas and TorchMetrics.
        "Using `bitsandbytes` 4-bit quantization requires bitsandbytes: `pip install -U "
        "bitsandbytes>=0.46.1`": ["bitsandbytes>=0.46.1"],
        "Requirement 'wandb>=0.12.10' not met. HINT: Try running `pip install -U "
        "'wandb>=0.12.10'`": ["wandb>=0.12.10"],
        "`accuracy_reward` requires the `math-verify` library. Install it with `pip install "
        "trl[math_verify]`.": ["math-verify"],
        'matplotlib is required for plotting when the default backend "matplotlib" is selected.': [
            "matplotlib"
        ],
        "Stemmer and/or `rougeLsum` requires that `nltk` is installed. Use `pip install nltk`.": [
            "nltk"
        ],
        "Run `pip install --index-url http://127.0.0.1/ lab-kit`.": [],
        "Run `pip install ./lab-kit.whl`.": [],
        "Run `pip install 'torch>=3'`.": [],
    }

    def offered(message):
        finding = Finding("any", "dependency", "error", "", "", Evidence(1, message))
        fixes = with_package_fixes([finding], settings)[0].fixes
        return [text for fix in fixes for text in fix.packages]

    assert {message: offered(message) for message in expected} == expected


@pytest.mark.parametrize(
    ("script", "obstacle"),
    [
        ("python train.py", None),
        ('export PYTHONPATH="$PWD:${PYTHONPATH:-}"\n# PYTHONPATH=old\npython train.py', None),
        ("export PYTHONPATH=$PWD\npython train.py", "replaces PYTHONPATH"),
        ("conda activate lab\npython train.py", "chooses its own environment"),
    ],
)
def test_a_script_that_would_not_see_an_overlay_gets_advice(
    environment, tmp_path, script, obstacle
):
    write_files(tmp_path, {"run.sh": script})
    path = {"PATH": f"{environment.folder}/bin"}

    fix = vetted(install_fix(["einops"]), Settings(("bash", "run.sh"), str(tmp_path), env=path))

    assert fix.packages == (() if obstacle else ("einops",))
    assert (obstacle or "") in fix.detail


def test_a_missing_program_is_no_error_once_its_install_is_pending(environment, tmp_path):
    settings = Settings(("swift", "sft"), str(tmp_path), environment.python)

    def findings(settings):
        return {item.id: item for item in check_settings(settings).findings}

    assert findings(settings)["cannot-start"].fixes[0].packages == ("ms-swift",)
    pending = findings(replace(settings, packages=("ms-swift",)))
    assert "pending-install" in pending
    assert "cannot-start" not in pending


@pytest.mark.parametrize(
    "files",
    [
        {"requirements/dev.txt": "-e .\nlab_kit>=1 \\\n  --hash=sha256:00\nfar @ file:///far\n"},
        {
            "pyproject.toml": "[project.optional-dependencies]\nall = ['lab-kit>=1', 'far']\n"
            "[tool.uv.sources]\nfar = {path = '../far'}"
        },
        {"setup.cfg": "[options]\ninstall_requires =\n  lab-kit>=1"},
        {"setup.py": "setup(python_requires='>=3', install_requires=['lab-kit>=1'])"},
        {"environment.yml": "dependencies:\n- far\n- pip:\n  - lab-kit>=1"},
    ],
)
def test_a_project_states_only_what_comes_from_the_index(tmp_path, files):
    write_files(tmp_path, {**files, ".git/HEAD": "", "examples/train.py": ""})

    stated = project_requirements(str(tmp_path / "examples"))

    assert {name: str(items[0].specifier) for name, items in stated.items()} == {"lab-kit": ">=1"}
