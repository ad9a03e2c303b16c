import os
import subprocess
import sys

from trainmedic.resources import FOLDER
from trainmedic.triage.checkpoints.pickle_globals import _globals

PROGRAM = """
import argparse, io, pickle, sys, numpy, torch

def loads(value):
    saved = io.BytesIO()
    torch.save(value, saved)
    saved.seek(0)
    try:
        return torch.load(saved, weights_only=True) is not None
    except pickle.UnpicklingError:
        return False

types = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64".split()
allowed = [argparse.Namespace(a=1), numpy.float32(1), *(numpy.ones(2, name) for name in types)]
print(all(map(loads, allowed)), loads(range(3)), sys.users_hook_ran)
"""


def test_allows_exactly_its_names_and_runs_the_users_own_hook(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.users_hook_ran = True")
    names = [name for name in _globals().data_tried if name.startswith(("numpy", "argparse"))]
    env = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(FOLDER / "allow_list_hook"), str(tmp_path)]),
        "TRAINMEDIC_ALLOW_GLOBALS": ",".join(names),
    }
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=env, text=True)
    assert output.split() == ["True", "False", "True"]
