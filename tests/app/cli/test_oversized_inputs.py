"""Inputs past a limit are refused with the reason. benchmarks/bounds.py measures what that costs."""

import pytest
from support.oversized_inputs import GROUPS

from trainmedic.app.cli import main

CASES = {f"{group}: {name}": case for group in GROUPS for name, case in GROUPS[group].items()}


@pytest.mark.parametrize("name", CASES)
def test_the_refusal_names_the_limit(name, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TRAINMEDIC_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    main(CASES[name].prepared(tmp_path))
    assert CASES[name].refusal in " ".join("".join(capsys.readouterr()).split())
