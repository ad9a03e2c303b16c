"""Fills the working folder with samples. See checkpoint_samples.py."""

import argparse
import collections
import datetime
import decimal
import fractions
import importlib
import os
import pathlib
import pickle
import random
import sys
import types
import uuid
import warnings
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

warnings.simplefilter("ignore")
torch.manual_seed(0)
LEGACY = {"_use_new_zipfile_serialization": False}


class Call:
    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


def write_training_state():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4))
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(2, 3)).sum().backward()
    optimizer.step()
    weights = model.state_dict()
    torch.save(weights, "weights.pt")
    torch.save(weights, "legacy.pt", **LEGACY)
    save_file(weights, "weights.safetensors")
    torch.save(optimizer.state_dict(), "optimizer.pt")
    torch.save(torch.optim.lr_scheduler.StepLR(optimizer, 1).state_dict(), "scheduler.pt")
    rng = {
        "python": random.getstate(),
        "numpy": np.random.get_state(),
        "cpu": torch.get_rng_state(),
    }
    torch.save(rng, "rng_state.pth")
    torch.save(rng, "rng_legacy.pth", **LEGACY)
    torch.save(argparse.Namespace(rate=0.1, device=torch.device("cpu")), "training_args.bin")
    whole = {"model": weights, "optimizer": optimizer.state_dict(), "best": np.float64(0.5)}
    torch.save(whole, "whole_state.pt")
    torch.save(model, "module.pt")
    torch.save(model, "module_legacy.pt", **LEGACY)
    torch.jit.script(nn.Linear(2, 2)).save("script.pt")
    for protocol in (1, 3, 4, 5):
        torch.save(weights, f"protocol_{protocol}.pt", pickle_protocol=protocol)
    torch.save({"raw": b"bytes"}, "protocol_3_bytes.pt", pickle_protocol=3)


def write_tensor_kinds():
    grid = torch.arange(12.0).reshape(3, 4)
    kinds = {
        "embedding": grid,
        "tied": grid,
        "transposed": grid.t(),
        "strided": grid[1:, ::2],
        "expanded": torch.ones(1).expand(5),
        "scalar": torch.tensor(7),
        "empty": torch.empty(0, 3),
        "parameter": nn.Parameter(torch.randn(2, dtype=torch.bfloat16)),
        "nan": torch.tensor([float("nan")], dtype=torch.float16),
        "mask": torch.tensor([True, False, True]),
        "float8": torch.ones(3).to(torch.float8_e4m3fn),
        "conjugate": torch.tensor([1 + 2j]).conj(),
        "sparse": torch.eye(2).to_sparse(),
        "meta": torch.empty(2, 5, device="meta"),
        "quantized": torch.quantize_per_tensor(torch.ones(6), 0.1, 0, torch.qint8),
        "step": 3,
    }
    torch.save(kinds, "kinds.pt")
    torch.save({f"layer{n}": torch.randn(1 << 18) for n in range(8)}, "large.pt")


def write_data_types():
    sized = [f"{kind}{width}" for kind in "iu" for width in (1, 2, 4, 8)]
    codes = [*sized, *"?efdgFDGO", "U3", "S3", "M8[s]", "m8[s]"]
    values = {
        "dtypes": [np.zeros(2, code) for code in codes],
        "record": np.zeros(2, [("a", "i4"), ("b", "f8")]),
        "scalar": np.float32(1),
        "dtype": np.dtype("int16"),
        "generators": [np.random.RandomState(0), np.random.default_rng(0), random.Random(0)],
        "builtins": [range(3), slice(2), frozenset([1]), b"", {1}, bytearray(b"a"), 1j, b"a"],
        "classes": [int, float, str, bool, list, dict, tuple],
        "times": [datetime.datetime.now(datetime.UTC), datetime.date.today(), datetime.time()],
        "numbers": [decimal.Decimal(1), fractions.Fraction(1, 2), uuid.uuid4(), torch.__version__],
        "paths": types.SimpleNamespace(a=Path("a"), b=pathlib.PurePosixPath("b")),
        "empty_containers": [collections.defaultdict(list), collections.deque()],
        "counter": collections.Counter("aab"),
        "filled_defaultdict": collections.defaultdict(list, a=[1]),
        "filled_deque": collections.deque([1]),
        "huge_number": 1 << 4000,
    }
    for name, value in values.items():
        torch.save({"value": value}, f"data_{name}.pt")

    Path("lab_settings.py").write_text("class Recipe:\n    rate = 0.1\n")
    sys.path.insert(0, ".")
    sys.dont_write_bytecode = True
    recipe = importlib.import_module("lab_settings").Recipe()
    torch.save({"w": torch.ones(2), "recipe": recipe, "best": np.float64(1)}, "custom.pt")


def write_dtensor():
    from torch.distributed import HashStore, destroy_process_group, init_process_group
    from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    init_process_group("gloo", store=HashStore(), rank=0, world_size=1)
    sharded = distribute_tensor(torch.ones(4, 2), init_device_mesh("cpu", (1,)), [Shard(0)])
    torch.save({"w": sharded}, "dtensor.pt")
    destroy_process_group()


def write_without_torch():
    array = np.ones((2, 3), "float32")
    np.save("array.npy", array)
    np.save("objects.npy", np.array([{"a": 1}], object))
    np.savez("arrays.npz", a=array, b=np.arange(4))
    np.savez_compressed("packed.npz", a=array, b=np.arange(4))
    for protocol in range(6):
        Path(f"bare_{protocol}.pkl").write_bytes(pickle.dumps({"a": array}, protocol))


def write_dangerous():
    marker = str(Path("marker").absolute())
    shell = Call(os.system, f"touch {marker}")
    torch.save({"w": torch.ones(2), "x": shell}, "dangerous_zip.pt")
    torch.save({"w": torch.ones(2), "x": shell}, "dangerous_legacy.pt", **LEGACY)
    torch.save([np.ones(2), Call(eval, f"open({marker!r}, 'w')")], "dangerous_eval.pt")
    torch.save(Call(pickle.loads, pickle.dumps(shell)), "dangerous_nested.pt")
    np.save("dangerous_array.npy", np.array([shell], object))
    np.savez_compressed("dangerous_arrays.npz", a=np.ones(2), b=np.array([shell], object))
    for protocol in range(6):
        Path(f"dangerous_{protocol}.pkl").write_bytes(pickle.dumps(shell, protocol))


write_training_state()
write_tensor_kinds()
write_data_types()
write_dtensor()
write_without_torch()
write_dangerous()
