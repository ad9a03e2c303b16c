"""The recorder with real torch, NumPy and OmegaConf. Only the GPU has a stand-in."""

import sys

import pytest
from support.recording import run_program

PROGRAM = """
import sys, traceback
import numpy, torch
from omegaconf import OmegaConf

class Spy(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if armed:
            print("ran __torch_function__")
        return super().__torch_function__(function, types, args, kwargs)

class Mode(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        print("ran the mode")
        return function(*args, **(kwargs or {}))

class SpyArray(numpy.ndarray):
    shape = property(lambda self: print("ran shape"))

def metrics(batch, config, model, spy_mask, spy_array, freed_mask, meta_mask, jagged_mask, loss, total):
    response_mask = batch["attention_mask"][:, -3:].bool()
    valid_adv = batch["advantages"][response_mask]
    if total is None:
        config.rollout.n, config["rollout"].get("top_k"), config.linked, config.sizes[1], model.weight
    return valid_adv.max()

armed = False
freed = torch.ones(1000, dtype=torch.bool)
freed.untyped_storage().resize_(0)
batch = {
    "attention_mask": torch.tensor([[1, 1, 0, 0, 0], [0, 1, 0, 0, 0]]),
    "advantages": torch.ones(2, 3, dtype=torch.bfloat16),
    "input_ids": torch.ones(2, 5, dtype=torch.long),
    "additive_mask": torch.tensor([0.0, float("-inf")]),
    "wide_mask": torch.ones(3, 100_000)[:, ::2],
    "done": numpy.array([True, False, True]),
}
OmegaConf.register_new_resolver("spy", lambda: print("ran a resolver"))
arguments = (
    batch,
    OmegaConf.create({"rollout": {"n": 5, "top_k": None}, "linked": "${spy:}", "sizes": [1, 2]}),
    torch.nn.Linear(2, 3),
    torch.ones(4, dtype=torch.bool).as_subclass(Spy),
    numpy.zeros((2, 2)).view(SpyArray),
    freed,
    torch.ones(4, dtype=torch.bool, device="meta"),
    torch.nested.nested_tensor([torch.ones(2), torch.zeros(3)], layout=torch.jagged),
    torch.tensor(1.5, requires_grad=True),
    numpy.int64(9),
)
try:
    metrics(*arguments)
except RuntimeError:
    armed = True
    with Mode():
        traceback.print_exc()
    armed = False
batch["attention_mask"].resize_(100)

class Rows(torch.utils.data.Dataset):
    def __len__(self):
        return 16
    def __getitem__(self, index):
        row = {"question": "Why?"}
        return row["prompt"] if index >= 1 else 0

for _ in torch.utils.data.DataLoader(Rows(), num_workers=2):
    pass
"""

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


def test_tensors_arrays_configs_and_a_data_loaders_worker(tmp_path):
    run = run_program(tmp_path, PROGRAM, [sys.executable, "train.py"])
    assert "ran " not in run.output
    found = run.summaries("RuntimeError")
    wanted = {
        "valid_adv": "bfloat16[0]",
        "response_mask": "bool[2, 3] with 0 true",
        "batch['attention_mask']": "int64[2, 5] with 3 true",
        "batch['input_ids']": "int64[2, 5]",
        "batch['additive_mask']": "float32[2]",
        "batch['wide_mask']": "float32[3, 50000] with 150000 true",
        "batch['done']": "bool[3] with 2 true",
        "config.rollout.n": "5",
        "config['rollout']['top_k']": "None",
        "config.sizes[1]": "2",
        "config.linked": None,
        "model.weight": "float32[3, 2]",
        "spy_mask": "bool[4] with 4 true",
        "spy_array": "float64[2, 2]",
        "freed_mask": "bool[1000]",
        "meta_mask": "bool[4] on meta",
        "jagged_mask": "a NestedTensor of length 2 with 2 true",
        "loss": "1.5",
        "total": "9",
    }
    assert {name: found.get(name) for name in wanted} == wanted

    # Both workers fail, each more than once. The log shows the first failure of worker 1.
    found = run.summaries("KeyError")
    assert (found["index"], found["row"]) == ("1", "a dict with the keys question")
    assert run.status == 1


@pytest.fixture(scope="module")
def on_a_gpu(tmp_path_factory):
    return run_program(tmp_path_factory.mktemp("gpu"), ON_A_GPU, [sys.executable, "train.py"])


def test_a_gpu_is_read_only_while_it_is_healthy_and_idle(on_a_gpu):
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
    parts = [part.splitlines() for part in on_a_gpu.output.split("before ")[1:]]
    calls = {name: [row[5:] for row in rows if row.startswith("gpu: ")] for name, *rows in parts}
    assert calls == wanted
    for name in wanted:
        count = " with 2 true" if name == "ValueError" else ""
        assert on_a_gpu.summaries(name)["mask"] == f"int64[2, 2] on cuda:0{count}"
