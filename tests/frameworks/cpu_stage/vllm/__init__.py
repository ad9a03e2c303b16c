"""Stands in for vLLM's in-process engine, which verl 0.5 and EasyR1 use, on one rank."""

import sys
from types import ModuleType, SimpleNamespace

from made_up_responses import Responder

# The trainers import these classes for LoRA, for MoE models and for annotations.
UNUSED_CLASSES = {
    "vllm.lora.models": "LoRAModel",
    "vllm.lora.request": "LoRARequest",
    "vllm.lora.utils": "get_adapter_absolute_path",
    "vllm.lora.worker_manager": "LRUCacheWorkerLoRAManager",
    "vllm.model_executor.models.mixtral": "MixtralForCausalLM",
    "vllm.model_executor.sampling_metadata": "SamplingMetadata",
    "vllm.worker.worker_base": "WorkerWrapperBase",
}

for module_name, class_name in UNUSED_CLASSES.items():
    sys.modules[module_name] = ModuleType(module_name)
    setattr(sys.modules[module_name], class_name, type(class_name, (), {}))


class SamplingParams(SimpleNamespace):
    n = 1


class RequestOutput(SimpleNamespace):
    pass


class Model:
    def load_weights(self, weights):
        return [name for name, _ in weights]


class LLM:
    def __init__(self, model, **options):
        self.responder = Responder(model)
        worker = SimpleNamespace(model_runner=SimpleNamespace(model=Model()))
        executor = SimpleNamespace(driver_worker=SimpleNamespace(worker=worker))
        self.llm_engine = SimpleNamespace(model_executor=executor)

    def generate(self, prompts, sampling_params, **options):
        return [self.complete(prompt["prompt_token_ids"], sampling_params.n) for prompt in prompts]

    def complete(self, prompt_ids, count):
        responses = [self.responder.respond(prompt_ids) for _ in range(count)]
        return RequestOutput(outputs=[SimpleNamespace(token_ids=ids) for ids in responses])

    def sleep(self, level=1):
        pass

    def wake_up(self, tags=None):
        pass
