"""When the recorder reads a mask on a GPU. Torch is real, and CUDA has a stand-in."""

import sys

from support.recording import run_program

# The tensors are real, and say that they are on a GPU whose calls are printed.
ON_A_GPU = """
import os, sys, traceback, types
import torch

torch.Tensor.device = property(lambda tensor: torch.device("cuda:0"))
torch.Tensor.cpu = lambda tensor: print("gpu: copy") or tensor.clone()
state = types.SimpleNamespace(is_idle=True, is_capturing=False, is_broken=False)

def query():
    if state.is_broken:
        print("gpu: failed")
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
    return state.is_idle

torch.cuda.is_initialized = lambda: print("gpu: asked") or True
torch.cuda.current_device = lambda: 0
torch.cuda.is_current_stream_capturing = lambda: state.is_capturing
torch.cuda.current_stream = lambda device: types.SimpleNamespace(query=query)

def fail(error, mask):
    raise error

def attempt(*errors):
    for error in errors:
        try:
            fail(error, torch.tensor([[1, 0, 1], [1, 1, 0]])[:, 1:])
        except Exception:
            print("before", type(error).__name__)
            traceback.print_exc()

def in_child(*errors, **changes):
    if os.fork() == 0:
        vars(state).update(changes)
        attempt(*errors)
        os._exit(0)
    os.wait()

class BusyError(Exception): pass
class CapturingError(Exception): pass
class BrokenError(Exception): pass
class AfterBrokenError(Exception): pass
class LaterError(Exception): pass
class WrappingError(Exception): pass

wrapping = WrappingError("The step failed")
wrapping.__cause__ = torch.OutOfMemoryError("Tried to allocate 2.00 GiB")
in_child(ValueError("healthy"))
in_child(BusyError("no"), is_idle=False)
in_child(CapturingError("no"), is_capturing=True)
in_child(BrokenError("no"), AfterBrokenError("no"), is_broken=True)
in_child(RuntimeError("CUDA error: device-side assert triggered"), LaterError("no"))
in_child(wrapping)
"""


def test_a_gpu_is_read_only_while_it_is_healthy_and_idle(tmp_path):
    run = run_program(tmp_path, ON_A_GPU, [sys.executable, "train.py"])
    wanted = {
        "ValueError": ["asked", "copy"],
        "BusyError": ["asked"],
        "CapturingError": ["asked"],
        "BrokenError": ["asked", "failed"],
        "AfterBrokenError": [],
        "RuntimeError": [],
        "LaterError": [],
        "WrappingError": [],
    }
    parts = [part.splitlines() for part in run.output.split("before ")[1:]]
    calls = {name: [row[5:] for row in rows if row.startswith("gpu: ")] for name, *rows in parts}
    assert calls == wanted
    for name in wanted:
        count = " with 2 true" if name == "ValueError" else ""
        assert run.summaries(name)["mask"] == f"int64[2, 2] on cuda:0{count}"
