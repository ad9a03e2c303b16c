"""Tests on seeded config files that none crashes `check` where the real framework is installed."""

import sys

import pytest
from hypothesis import given
from support.config_programs import HYDRA, PROGRAMS
from support.seeded import seeded

ENVIRONMENTS = {
    **dict.fromkeys(("swift", "swift-rlhf", "deepspeed"), "swift"),
    **dict.fromkeys(("trl", "transformers", "accelerate"), "trl"),
    **dict.fromkeys(("llamafactory", "llamafactory-datasets"), "llamafactory"),
    "lightning": "lightning",
}


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_no_content_crashes_a_check(name, framework_python, offline, tmp_path):
    program, python = PROGRAMS[name], framework_python(ENVIRONMENTS[name])
    flags = [
        "--interpreter",
        str(python),
        *(f"--env={key}={text}" for key, text in offline.items()),
    ]

    @seeded(100)
    @given(program.contents())
    def holds(content):
        found = program.check(tmp_path, program.written(content), *flags, python=python)
        assert all(finding["title"] for finding in found["findings"])

    holds()


@seeded(30)
@given(HYDRA.contents())
def test_no_content_crashes_the_check_of_a_hydra_program(tmp_path_factory, content):
    folder = tmp_path_factory.mktemp("project")
    found = HYDRA.check(folder, HYDRA.written(content), python=sys.executable)
    assert not any("did not answer" in finding["explanation"] for finding in found["findings"])
