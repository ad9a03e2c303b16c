"""The recorder with real torch, NumPy and OmegaConf."""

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


@pytest.mark.slow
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
