"""Describes torch's tensors and NumPy's arrays, where the program has imported those."""

from __future__ import annotations

import sys
import time
from contextlib import ExitStack
from typing import Any

from .objects import MISSING, class_attribute, class_of, is_a, lineage, package_of, stored

_MOST_COUNTED = 1 << 24
_MOST_WITHOUT_THREADS = 1 << 15  # torch's threads can hang in a forked process
_GPU_PATIENCE_SECONDS = 0.2
_POLL_SECONDS = 0.005


def is_array(value: Any) -> bool:
    classes = lineage(value)
    return ("torch", "Tensor") in classes or _is_of_numpy(value, "ndarray")


def without_torch_hooks() -> ExitStack:
    """Turns off what would run code on reading a tensor: subclasses, modes and the compiler."""
    stack = ExitStack()
    core = stored(sys.modules.get("torch"), "_C")
    compiler = stored(stored(core, "_dynamo"), "eval_frame")
    if stored(compiler, "set_eval_frame") is not MISSING:
        stack.callback(compiler.set_eval_frame, compiler.set_eval_frame(None))
    for name in ("DisableTorchFunction", "_DisableTorchDispatch"):
        if stored(core, name) is not MISSING:
            stack.enter_context(stored(core, name)())
    return stack


class ArrayReader:
    """Reads one process's arrays. Once `may_use_gpu` is false, it calls nothing of CUDA's."""

    def __init__(self) -> None:
        self.may_use_gpu = True
        self._patient_until = 0.0

    def begin(self) -> None:
        """Starts the one wait for a busy GPU that a record may have."""
        self._patient_until = time.monotonic() + _GPU_PATIENCE_SECONDS

    def facts(self, value: Any, is_named_mask: bool) -> dict[str, Any]:
        """Returns nothing for a value of any other type."""
        if _is_of_numpy(value, "ndarray"):
            return _array_facts(value, is_named_mask)
        if _is_of_numpy(value, "number") or _is_of_numpy(value, "bool_"):
            return _number(sys.modules["numpy"].generic.item(value))
        if ("torch", "NestedTensor") in lineage(value):
            facts = self.facts(stored(value, "_values"), is_named_mask)
            return {**facts, "shape": None, "length": stored(value, "_size")[0]}
        if ("torch", "Tensor") in lineage(value):
            return self._tensor_facts(value, is_named_mask)
        return {}

    def _tensor_facts(self, tensor: Any, is_named_mask: bool) -> dict[str, Any]:
        torch = sys.modules["torch"]
        dispatch = "__torch_dispatch__"
        is_plain = class_attribute(class_of(tensor), dispatch) is class_attribute(
            torch.Tensor, dispatch
        )
        if not is_plain and package_of(class_of(tensor)) != "torch":
            return {}  # even its shape may be computed by its class

        def field(name: str) -> Any:
            return class_attribute(torch.Tensor, name).__get__(tensor)

        dtype, device = str(field("dtype")).rpartition(".")[2], str(field("device"))
        facts: dict[str, Any] = {"dtype": dtype, "device": device}
        if field("is_nested") or any(class_of(size) is not int for size in field("shape")):
            return facts
        facts["shape"] = list(field("shape"))
        is_mask = dtype == "bool" or is_named_mask
        is_number = not facts["shape"] and device == "cpu"
        if is_plain and (is_mask or is_number) and field("layout") is torch.strided:
            try:
                readable = self._on_the_cpu(torch.Tensor.detach(tensor))
                if readable is not None and is_number:
                    facts.update(_number(readable.item()))
                elif readable is not None:
                    facts["true_count"] = _true_count_of_tensor(readable)
            except (RuntimeError, TypeError):  # as inside `vmap`, where a tensor has no data
                pass
        return facts

    def _on_the_cpu(self, tensor: Any) -> Any:
        """Returns a tensor with the same values that is safe to read, or None."""
        sizes, strides, start = tensor.shape, tensor.stride(), tensor.storage_offset()
        if tensor.numel() == 0:
            return sys.modules["torch"].empty(0)
        span = 1 + sum((size - 1) * strides[axis] for axis, size in enumerate(sizes))
        # FSDP frees a tensor's storage and leaves its shape.
        is_freed = tensor.untyped_storage().nbytes() < (start + span) * tensor.element_size()
        if is_freed or max(span, tensor.numel()) > _MOST_COUNTED:
            return None
        if tensor.device.type == "cpu":
            return tensor
        if tensor.device.type != "cuda" or not self.may_use_gpu:
            return None
        try:
            if not self._becomes_idle(tensor.device):
                return None
            # Copying one block starts no kernel and takes no GPU memory.
            return tensor.as_strided((span,), (1,), start).cpu().as_strided(sizes, strides)
        except RuntimeError:
            self.may_use_gpu = False
            raise

    def _becomes_idle(self, device: Any) -> bool:
        """Polls, since a copy would wait for ever behind a collective that never ends."""
        cuda = sys.modules["torch"].cuda
        # Asking about any other GPU could create a context on the current one.
        if not cuda.is_initialized() or cuda.current_device() != device.index:
            return False
        if cuda.is_current_stream_capturing():
            return False
        while not cuda.current_stream(device).query():
            if time.monotonic() > self._patient_until:
                return False
            time.sleep(_POLL_SECONDS)
        return True


def _is_of_numpy(value: Any, name: str) -> bool:
    cls = stored(sys.modules.get("numpy"), name)
    return cls is not MISSING and is_a(value, cls)


def _number(value: Any) -> dict[str, Any]:
    return {"number": value} if is_a(value, (int, float)) else {}


def _array_facts(value: Any, is_named_mask: bool) -> dict[str, Any]:
    ndarray = sys.modules["numpy"].ndarray
    array = ndarray.view(value, ndarray)  # without a subclass's methods
    facts: dict[str, Any] = {"shape": list(array.shape), "dtype": array.dtype.name}
    is_mask = array.dtype.kind == "b" or (is_named_mask and array.dtype.kind in "iuf")
    is_mapped = _is_of_numpy(value, "memmap")  # reading a truncated file would kill the process
    if is_mask and array.size <= _MOST_COUNTED and not is_mapped:
        facts["true_count"] = _true_count(array, sys.modules["numpy"])
    return facts


def _true_count_of_tensor(tensor: Any) -> int | None:
    # Not `tensor.numpy()`, after which the tensor can never be resized.
    torch = sys.modules["torch"]
    if tensor.numel() <= _MOST_WITHOUT_THREADS:
        return _true_count(tensor, torch)
    counts = [_true_count_of_tensor(part) for part in _small_parts(tensor)]
    return None if None in counts else sum(filter(None, counts))


def _small_parts(tensor: Any) -> Any:
    row = tensor.numel() // len(tensor)
    return (
        tensor.unbind()
        if row > _MOST_WITHOUT_THREADS
        else tensor.split(_MOST_WITHOUT_THREADS // row)
    )


def _true_count(values: Any, library: Any) -> int | None:
    """Returns None for anything but zeros and ones, such as an additive attention mask."""
    count = int(library.count_nonzero(values))
    is_boolean = str(values.dtype).endswith("bool")
    return count if is_boolean or count == int(library.count_nonzero(values == 1)) else None
