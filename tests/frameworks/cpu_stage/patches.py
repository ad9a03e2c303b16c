"""Makes Ray, torch and transformers do on the CPU what a trainer asks them to do on a GPU."""

import sys
from functools import wraps

GPU_BYTES = 80 << 30
TENSOR_FACTORIES = "tensor as_tensor zeros ones empty full arange zeros_like empty_like"


class CpuDevice(str):
    """Serves both uses of `current_device()`: as a device, and as the index in `cuda:{index}`."""

    def __format__(self, specification):
        return "0"


def on_cpu(value):
    """Returns the CPU for a CUDA device or its name, and any other value as it is."""
    device = sys.modules["torch"].device
    if isinstance(value, str) and value.partition(":")[0] == "cuda":
        return "cpu"
    if isinstance(value, device) and value.type == "cuda":
        return device("cpu")
    return value


def redirect_to_cpu(owner, name):
    original = getattr(owner, name)

    @wraps(original)
    def redirected(*args, **kwargs):
        return original(*map(on_cpu, args), **{key: on_cpu(item) for key, item in kwargs.items()})

    setattr(owner, name, redirected)


def returning(value):
    """Makes a new function each time, since dynamo rejects one function under two names."""
    return lambda *args, **kwargs: value


def patch_ray(ray):
    original = ray.init

    @wraps(original)
    def init(*args, **kwargs):
        # Ray's resources are only numbers. The trainers reserve more CPUs than a small machine has.
        resources = {"num_gpus": 1, "num_cpus": 32, "object_store_memory": 200 << 20}
        return original(*args, **kwargs | resources | {"include_dashboard": False})

    ray.init = init


def patch_torch(torch):
    patch_placement(torch)
    patch_cuda(torch)
    patch_distributed(torch.distributed)


def patch_placement(torch):
    from torch.utils._device import _device_constructors

    # `with torch.device("meta")` goes by this cached set, which must hold the original functions.
    # Otherwise transformers leaves the rotary embedding's buffers uninitialized.
    _device_constructors()
    for name in TENSOR_FACTORIES.split():
        redirect_to_cpu(torch, name)
    redirect_to_cpu(torch.Tensor, "to")
    redirect_to_cpu(torch.nn.Module, "to")
    redirect_to_cpu(torch.nn.Module, "to_empty")
    redirect_to_cpu(torch.autocast, "__init__")
    torch.Tensor.cuda = lambda self, *args, **kwargs: self
    torch.Tensor.pin_memory = lambda self, *args, **kwargs: self


def is_asked_by_verl():
    """Only the trainer hears of a GPU, so that torch and transformers keep to their CPU code."""
    return sys._getframe(1).f_globals.get("__name__", "").startswith("verl.")


def patch_cuda(torch):
    answers = {
        "current_device": CpuDevice("cpu"),
        "get_device_name": "NVIDIA H100",
        "get_device_capability": (9, 0),
        "get_rng_state": torch.get_rng_state(),
        "mem_get_info": (GPU_BYTES, GPU_BYTES),
        "memory_allocated": 0,
        "memory_reserved": 0,
        "max_memory_allocated": 0,
        "max_memory_reserved": 0,
        "empty_cache": None,
        "reset_peak_memory_stats": None,
        "set_device": None,
        "set_rng_state": None,
        "synchronize": None,
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, returning(answer))
    torch.cuda.is_available = is_asked_by_verl
    torch.cuda.memory._set_allocator_settings = returning(None)


def patch_distributed(distributed):
    original = distributed.init_process_group

    @wraps(original)
    def init_process_group(backend=None, *args, device_id=None, **kwargs):
        return original("gloo", *args, **kwargs)

    distributed.init_process_group = init_process_group


def patch_device_mesh(device_mesh):
    redirect_to_cpu(device_mesh, "init_device_mesh")


def patch_fsdp(init_utils):
    """FSDP refuses to broadcast parameters that are on the CPU, although gloo can."""
    init_utils._check_module_states_for_sync_module_states = returning(None)


def patch_tensordict(tensordict):
    redirect_to_cpu(tensordict.TensorDictBase, "to")


def patch_attention(modeling_utils):
    original = modeling_utils.PreTrainedModel.__init__

    @wraps(original)
    def init(self, config, *args, **kwargs):
        config._attn_implementation = "sdpa"
        original(self, config, *args, **kwargs)

    modeling_utils.PreTrainedModel.__init__ = init


def register_rollout_adapter(base):
    """Since 0.7 verl reaches vLLM through a server, whose classes it looks up in two registries."""
    if hasattr(base, "_ROLLOUT_REGISTRY"):
        base._ROLLOUT_REGISTRY["vllm", "async"] = "rollout_server.Adapter"


def register_rollout_replica(replica):
    def load():
        from rollout_server import Replica  # it imports the module that is being patched

        return Replica

    replica.RolloutReplicaRegistry.register("vllm", load)


PATCHES = {
    "ray": patch_ray,
    "torch": patch_torch,
    "torch.distributed.device_mesh": patch_device_mesh,
    "torch.distributed.fsdp._init_utils": patch_fsdp,
    "tensordict": patch_tensordict,
    "transformers.modeling_utils": patch_attention,
    "verl.workers.rollout.base": register_rollout_adapter,
    "verl.workers.rollout.replica": register_rollout_replica,
}
