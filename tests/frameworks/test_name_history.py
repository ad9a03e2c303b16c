"""Holds the history of names against what the installed libraries really have."""

import json
import subprocess

import rtoml

from trainmedic.launcher.diagnosis.versions.history import lifetime
from trainmedic.resources import FOLDER
from trainmedic.triage.core.version_ranges import is_within

PACKAGES = ("accelerate", "datasets", "huggingface-hub", "peft", "tensordict", "transformers")
EVERY = 10
ASK = """
import importlib.metadata, json, pkgutil, sys, warnings
warnings.simplefilter("ignore")

def exists(name):
    try:
        pkgutil.resolve_name(name)
    except AttributeError:
        return False
    except Exception as error:  # another package is missing, which says nothing of the name
        return False if name.startswith(getattr(error, "name", None) or "?") else None
    return True

asked = json.load(sys.stdin)
versions = {package: importlib.metadata.version(package) for package in asked}
print(json.dumps([versions, {name: exists(name) for names in asked.values() for name in names}]))
"""


def sample(package):
    spans = rtoml.load(FOLDER / f"names/{package}.toml")["spans"]
    top = package.replace("-", "_") + "."
    names = sorted(name for names in spans.values() for name in names if name.startswith(top))
    return [name for name in names if "For" not in name][::EVERY]  # a model is slow to import


def test_the_history_agrees_with_the_installed_libraries(framework_python):
    asked = {package: sample(package) for package in PACKAGES}
    done = subprocess.run(
        [framework_python("verl"), "-c", ASK],
        input=json.dumps(asked),
        capture_output=True,
        text=True,
        check=True,
    )
    versions, found = json.loads(done.stdout.splitlines()[-1])

    verdicts = {
        name: is_within(versions[package], lifetime(package, name).limits) == found[name]
        for package, names in asked.items()
        for name in names
        if found[name] is not None
    }
    wrong = [name for name, is_right in verdicts.items() if not is_right]
    print(f"{len(verdicts) - len(wrong)} of {len(verdicts)} agree; not: {wrong}")
    assert len(verdicts) > 100
    assert len(wrong) <= 0.03 * len(verdicts), wrong
