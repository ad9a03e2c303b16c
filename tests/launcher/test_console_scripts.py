"""Tests how a console script tells its interpreter."""

import platform
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from pip._vendor.distlib.scripts import ScriptMaker

from trainmedic.launcher.host.environment import activated
from trainmedic.launcher.host.probes import ProbeFailed, packages
from trainmedic.launcher.settings import Settings


def install_script(folder: Path, name: str, python: str) -> Path:
    """Writes a console script with the code that pip uses for it."""
    maker = ScriptMaker(None, str(folder))
    maker.executable, maker.variants = f'"{python}"' if " " in python else python, {""}
    maker.make(f"{name} = trl.cli:main")
    return folder / name


def write_script(path: Path, text: str) -> None:
    path.write_text(text)
    path.chmod(0o755)


@pytest.mark.parametrize("name", ["short", "with a space", "long" * 40])
def test_a_script_on_the_path_tells_its_interpreter(tmp_path, monkeypatch, name):
    python = tmp_path / name / "python3"
    python.parent.mkdir()
    python.symlink_to(sys.executable)
    script = install_script(tmp_path / "bin", "trl", str(python))
    assert name == "short" or script.read_text().startswith("#!/bin/sh")
    monkeypatch.setenv("PATH", str(script.parent))
    settings = Settings(("trl", "sft"), str(tmp_path))
    assert settings.python == str(python)
    assert activated(settings)["PATH"] == str(script.parent)


@pytest.mark.parametrize(
    "text",
    [
        "#!/usr/bin/env python\n",
        "#!/usr/bin/env -S python -u\n",
        '#!/bin/sh\n\'\'\'exec\' "$(dirname -- "$(realpath -- "$0")")"/\'python\' "$0" "$@"\n',
    ],
)
def test_a_script_may_name_its_interpreter_indirectly(tmp_path, text):
    (tmp_path / "python").symlink_to(sys.executable)
    write_script(tmp_path / "swift", text)
    assert Settings(("swift",), env={"PATH": str(tmp_path)}).python == str(tmp_path / "python")


def test_other_programs_tell_no_interpreter(tmp_path):
    write_script(tmp_path / "train.sh", "#!/bin/bash\npython train.py\n")
    install_script(tmp_path, "conda", sys.executable)
    install_script(tmp_path, "orphan", str(tmp_path / "gone/python"))
    for program in ("./train.sh", "./conda", "./orphan", "./missing", "bash", "a\0b", ""):
        assert Settings((program,), str(tmp_path)).python is None


def test_a_strangers_settings_use_only_the_users_path(tmp_path, monkeypatch):
    script = install_script(tmp_path / "bin", "some-trainer", sys.executable)
    by_path = Settings((str(script),), str(tmp_path))
    by_variable = Settings(("some-trainer",), str(tmp_path), env={"PATH": str(script.parent)})
    for settings in (by_path, by_variable):
        assert settings.python == sys.executable
        with pytest.raises(ProbeFailed, match="No interpreter is picked"):
            packages(replace(settings, trusted="none"))
    monkeypatch.setenv("PATH", str(script.parent))
    found = packages(replace(by_variable, trusted="none"))
    assert found.versions["python"] == platform.python_version()
