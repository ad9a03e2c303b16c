"""Tests the allow-list that a pasted refusal gets, where the checkpoint is not at hand."""

import json
import re
import subprocess
import sys

import pytest
from support.logs import findings_of

OBJECTS = {
    "rng": "numpy.random.get_state()",
    "metrics": "[numpy.float32(1), numpy.float64(1), numpy.arange(3), numpy.ones(2, bool)]",
    "config": "OmegaConf.create({'rate': 1.0, 'sizes': [1, {'name': 'a'}], 'same': '${rate}'})",
    "sizes": "OmegaConf.create([1, 2])",
}
# It prints each refusal, is given the code of the card's fix, and says whether the file then loads.
LOADER = """\
import json, sys, traceback, numpy, torch
from omegaconf import OmegaConf
for code in sys.argv[1:]:
    torch.serialization.clear_safe_globals()
    torch.save(eval(code), "state.pt")
    try:
        torch.load("state.pt", weights_only=True)
    except Exception:
        print(json.dumps(traceback.format_exc()), flush=True)
    exec(json.loads(input()))
    print(type(torch.load("state.pt", weights_only=True)).__name__, flush=True)
"""


def refusal(name):
    return (
        "_pickle.UnpicklingError: Weights only load failed.\n\tWeightsUnpickler error: Unsupported "
        f"global: GLOBAL {name} was not an allowed global by default. Please use "
        f"`torch.serialization.add_safe_globals([{name.rpartition('.')[2]}])` or the\n"
    )


def allowed(log):
    return re.findall(r'^    "(.*)",', findings_of(log)[0].fixes[0].detail, re.MULTILINE)


@pytest.mark.slow
def test_the_first_refusals_list_loads_the_whole_file(tmp_path):
    command, loaded = [sys.executable, "-c", LOADER, *OBJECTS.values()], []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) as loader:
        for _ in OBJECTS:
            detail = findings_of(json.loads(loader.stdout.readline()))[0].fixes[0].detail
            code = re.search(r"```python\n(.*)```", detail, re.DOTALL)[1]
            print(json.dumps(code), file=loader.stdin, flush=True)
            loaded.append(loader.stdout.readline().strip())
    assert loaded == ["tuple", "list", "DictConfig", "ListConfig"]


@pytest.mark.parametrize("cut", range(1, len("argparse.Namespace")))
def test_a_name_may_be_wrapped_anywhere(cut):
    name = "argparse.Namespace"
    assert allowed(refusal(name).replace(name, f"{name[:cut]}\n{name[cut:]}")) == [name]


@pytest.mark.parametrize("ending", ["", " ...", "...", " was not an all"])
def test_a_truncated_message_is_enough(ending):
    assert allowed(f"Unsupported global: GLOBAL lab.Recipe{ending}") == ["lab.Recipe"]


def test_every_name_in_the_log_is_listed_for_code_and_for_the_command_line():
    log = refusal("argparse.Namespace") + refusal("lab.Recipe")
    assert allowed(log) == ["argparse.Namespace", "lab.Recipe"]
    in_code, by_command = findings_of(log)[0].fixes
    assert "does not know `lab.Recipe`" in in_code.detail
    assert "TRAINMEDIC_ALLOW_GLOBALS=argparse.Namespace,lab.Recipe --" in by_command.detail


def test_a_dangerous_name_later_in_the_log_withdraws_the_list():
    finding = findings_of(refusal("argparse.Namespace") + refusal("posix.system"))[0]
    assert [fix.title for fix in finding.fixes] == ["Do not load it"]


def test_a_load_inside_a_library_gets_fixes_that_edit_no_library():
    frames = (("transformers/trainer.py", "_load_rng_state"), ("torch/serialization.py", "load"))
    rows = (f'  File "/env/site-packages/{path}", line 9, in {name}\n' for path, name in frames)
    finding = findings_of("".join(rows) + refusal("numpy._core.multiarray._reconstruct"))[0]
    assert "The call is inside `transformers`" in finding.explanation
    assert [fix.title for fix in finding.fixes] == [
        "Allow the names in your code",
        "Or allow them without editing any code",
        "Or resume without the random-number state",
    ]
