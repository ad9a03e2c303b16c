"""Tests which package a missing name or a changed signature is blamed on, and which way it moves."""

import subprocess
import sys
from pathlib import Path

import pytest
import rtoml
from support.checking import write_files
from support.logs import findings_of
from support.shell_runs import ended

from trainmedic.launcher.actions.report import run_report
from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.diagnosis.versions import with_version_facts
from trainmedic.launcher.settings import Settings
from trainmedic.triage.core.known_options import KnownOptions
from trainmedic.triage.diagnose import diagnose
from trainmedic.triage.parsing.log import Log
from trainmedic.triage.reading.files import read_text

SITE = "/env/lib/python3.11/site-packages"
NEW_KIT = """
class Meter:
    def update(self, value): pass
def split(): return 1, 2, 3
"""
USES = {
    "name": "from lab_kit import window",
    "submodule": "import lab_kit.windows",
    "attribute": "import lab_kit; lab_kit.window",
    "member": "from lab_kit import Meter\nMeter().window",
    "keyword": "from lab_kit import Meter\nMeter().update(1, window=2)",
    "argument": "from lab_kit import Meter\nMeter().update()",
    "length": "from lab_kit import split\nfirst, second = split()",
}


def paste(message, *frames, report=""):
    rows = [f'  File "{path}", line 7, in step\n    {source}' for path, source in frames]
    text = "\n".join([report, "Traceback (most recent call last):", *rows, message])
    return findings_of(text)[0]


def move(finding):
    return tuple(finding.values.get(key) for key in ("move", "direction", "range"))


@pytest.fixture
def crash(environment, tmp_path):
    """Runs a script, and diagnoses what it printed as a paste for which its project was picked."""

    def run(script, **files):
        write_files(tmp_path, {"train.py": script, **files})
        settings = Settings((environment.python, "train.py"), str(tmp_path))
        done = subprocess.run(settings.command, cwd=tmp_path, capture_output=True, text=True)
        # Otherwise a path of the wrong length is the longest line, and passes for a wrapped one.
        logs = [Log(read_text(done.stderr))]
        return with_version_facts(diagnose(logs, KnownOptions()), logs, {}, settings)[0]

    return run


def install(environment, code, *requires, kit_requires=()):
    environment.add("lab-kit", "2.0", files={"lab_kit/__init__.py": NEW_KIT}, requires=kit_requires)
    environment.add("lab-rl", "0.3", files={"lab_rl/__init__.py": code}, requires=requires)


@pytest.mark.parametrize("form", USES)
def test_the_provider_moves_into_the_range_that_the_asker_declares(form, crash, environment):
    install(environment, USES[form], "lab-kit>=1,<2")

    finding = crash("import lab_rl")

    assert (finding.kind, finding.versions) == ("dependency", {"lab-rl": "0.3", "lab-kit": "2.0"})
    assert move(finding) == ("lab-kit", "downgrade", ">=1,<2")
    assert [(fix.packages, fix.safety) for fix in finding.fixes] == [
        (("lab-kit>=1,<2",), "needs-trust"),
        (("lab-rl>0.3",), "needs-trust"),
    ]


@pytest.mark.parametrize(
    ("requires", "expected"),
    [
        (["lab-kit>=3; extra == 'fast'"], ">=3"),
        (["lab-kit>=3; extra == 'fast'", "lab-kit==2.0; extra == 'slow'"], None),
        (["lab-kit>=3; extra == 'dev'"], None),
        (["lab-kit>=3; python_version < '3'"], None),
    ],
)
def test_an_extra_counts_unless_another_is_met(requires, expected, crash, environment):
    install(environment, USES["name"], *requires)
    assert crash("import lab_rl").values.get("range") == expected


def test_the_asker_moves_if_the_provider_declares_it_too_old(crash, environment):
    install(environment, USES["keyword"], "lab-kit", kit_requires=["lab-rl>=1; extra == 'rl'"])
    assert move(crash("import lab_rl")) == ("lab-rl", "upgrade", ">=1")


def test_a_checkout_is_held_to_its_own_files(crash, environment):
    environment.add("lab-kit", "2.0", files={"lab_kit/__init__.py": NEW_KIT})
    files = {"verl/__init__.py": USES["keyword"], "setup.py": "install_requires = ['lab-kit<=1.5']"}

    finding = crash("import verl", **files)

    assert move(finding) == ("lab-kit", "downgrade", "<=1.5")
    assert "The checkout of verl asks for" in finding.explanation


def test_where_the_declarations_are_met_both_are_named_and_the_doubt_is_said(crash, environment):
    install(environment, USES["member"], "lab-kit>=1")

    finding = crash("import lab_rl")

    assert (finding.values["asker"], finding.values["provider"]) == ("lab-rl", "lab-kit")
    assert "more likely too new" in finding.explanation
    assert "is not known" in finding.explanation
    assert "move" not in finding.values


def test_the_projects_own_class_is_no_mismatch_whatever_its_name(crash, environment):
    environment.add("transformers", "5.0.0")
    script = "from engine import Trainer\nTrainer(tokenizer=1)"

    finding = crash(script, **{"engine.py": "class Trainer:\n    def __init__(self): pass"})

    assert finding.kind == "user-code"
    assert not any(fix.packages for fix in finding.fixes)


def test_a_runs_card_has_one_install_for_the_move_and_its_recorded_versions(environment, tmp_path):
    environment.add("peft", "0.10.0", files={"peft/__init__.py": ""})
    script = "from peft import prepare_model_for_int8_training"
    write_files(tmp_path, {"train.py": script, "requirements.txt": "peft>=0.5"})
    run = ended(start(Launch(Settings((environment.python, "train.py"), str(tmp_path)))))

    finding = run_report(run).findings[0]

    assert finding.versions == {"peft": "0.10.0"}
    assert [fix.packages for fix in finding.fixes if fix.packages] == [("peft>=0.5,<=0.9.0",)]


@pytest.mark.parametrize(
    ("message", "frames", "expected"),
    [
        (
            "ImportError: cannot import name 'AdamW' from 'transformers'",
            [("train.py", "from transformers import AdamW")],
            ("transformers", "downgrade", "<=4.49.0"),
        ),
        (
            "ImportError: cannot import name 'clear_device_cache' from 'accelerate.utils.memory'",
            [(f"{SITE}/peft/utils/loftq_utils.py", "from accelerate.utils.memory import x")],
            ("accelerate", "upgrade", ">=0.32.1"),
        ),
        (
            "ModuleNotFoundError: No module named 'transformers.deepspeed'",
            [],
            ("transformers", "downgrade", "<=4.45.2"),
        ),
        (
            "AttributeError: 'DynamicCache' object has no attribute 'seen_tokens'",
            [("/hf/modules/transformers_modules/m/modeling_m.py", "past = cache.seen_tokens")],
            ("transformers", "", ">=4.36.2,<=4.53.3"),
        ),
        (
            "TypeError: EngineArgs.__init__() got an unexpected keyword argument 'worker_extension_cls'",
            [(f"{SITE}/trl/serve.py", "LLM("), (f"{SITE}/vllm/entrypoints/llm.py", "EngineArgs(")],
            ("vllm", "upgrade", ">=0.8.2"),
        ),
        (
            "TypeError: MyTrainer.compute_loss() got an unexpected keyword argument 'num_items_in_batch'",
            [(f"{SITE}/transformers/trainer.py", "self.compute_loss(model, num_items_in_batch=n)")],
            ("transformers", "downgrade", "<=4.45.2"),
        ),
        (
            "ValueError: The checkpoint you are trying to load has model type `qwen3` but "
            "Transformers does not recognize this architecture.",
            [],
            ("transformers", "upgrade", ">=4.51.3"),
        ),
        (
            "lab.PluginError: cannot import name 'load_metric' from 'datasets'",
            [("train.py", "load()")],
            ("datasets", "downgrade", "<=2.21.0"),
        ),
    ],
)
def test_a_paste_gets_its_direction_from_the_names_history(message, frames, expected):
    finding = paste(message, *frames)

    assert move(finding) == expected
    assert not any(fix.packages for fix in finding.fixes)
    assert any(expected[0] in fix.detail for fix in finding.fixes[:2])


def test_a_history_that_the_installed_version_contradicts_is_not_used():
    message = "ImportError: cannot import name 'AdamW' from 'transformers'"
    finding = paste(message, ("train.py", "load()"), report="transformers==4.40.0")

    assert "move" not in finding.values
    assert finding.versions == {"transformers": "4.40.0"}


def test_a_name_that_every_release_has_points_at_what_hides_the_package():
    message = "ImportError: cannot import name 'Dataset' from 'datasets' (/w/datasets/__init__.py)"
    finding = paste(message, (f"{SITE}/trl/data_utils.py", "from datasets import Dataset"))

    assert "move" not in finding.values
    assert "`/w/datasets/__init__.py`" in finding.fixes[0].detail


@pytest.mark.parametrize(
    ("message", "path", "source", "kind"),
    [
        (
            "AttributeError: 'RayTreeTrainer' object has no attribute 'tree'",
            "/w/verl/trainer/t.py",
            "self.tree.add()",
            "user-code",
        ),
        (
            "TypeError: DataProto.chunk() got an unexpected keyword argument 'pad'",
            "/w/verl/trainer/t.py",
            "batch.chunk(2, pad=1)",
            "user-code",
        ),
        (
            "TypeError: LabModel.encode() missing 1 required positional argument: 'x'",
            "model.py",
            "self.encode()",
            "user-code",
        ),
        (
            "AttributeError: 'Qwen2Attention' object has no attribute 'num_heads'",
            "/w/verl/models/qwen2.py",
            "self.num_heads",
            "dependency",
        ),
        (
            "AttributeError: 'GRPOTrainer' object has no attribute 'tree'",
            f"{SITE}/trl/grpo.py",
            "self.tree",
            "dependency",
        ),
    ],
)
def test_editable_code_that_disagrees_with_itself_is_no_mismatch(message, path, source, kind):
    assert paste(message, (path, source)).kind == kind


def test_the_tables_say_when_a_name_came_and_went(index, tmp_path):
    old = "class Base:\n    def run(self, steps): pass\ndef helper(): pass"
    new = "class Base:\n    def run(self, steps, device): pass"
    for version, code in {"1.0": old, "1.1": old, "2.0": new}.items():
        files = {"peft/__init__.py": "from .core import *", "peft/core.py": code}
        index.add(
            "peft", version, files=files | {"peft/extra.py": "def helper(): pass" * (code == new)}
        )
    index.add("lab", "1.0", files={"lab.py": "from peft import Base\nBase().run(1, device=0)"})
    script = Path(__file__).parents[2] / "scripts/name_history.py"

    subprocess.run([sys.executable, script, index.folder, "--into", tmp_path], check=True)

    table = rtoml.load(tmp_path / "peft.toml")
    assert table["spans"]["1.0 1.1"] == ["peft.helper"]
    assert table["spans"]["2.0 2.0"] == ["Base.run(device)"]
    assert table["moved"] == {"peft.helper": "peft.extra"}
