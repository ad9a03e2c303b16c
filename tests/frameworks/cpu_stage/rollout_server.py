"""Stands in for the vLLM server of verl 0.7 and newer."""

import ray
from made_up_responses import Responder
from verl.workers.rollout.base import BaseRollout
from verl.workers.rollout.replica import RolloutReplica, TokenOutput

NAME = "stand_in_server"


@ray.remote(num_cpus=0)
class Server:
    def __init__(self, model_path):
        self.responder = Responder(model_path)
        self.step = 0

    def set_step(self, step):
        self.step = step

    def generate(self, prompt_ids, **request):
        ids = self.responder.respond(prompt_ids)
        return TokenOutput(
            token_ids=ids,
            log_probs=[-1.0] * len(ids),
            stop_reason="completed",
            extra_fields={"global_steps": self.step},  # the step that the weights are from
        )

    def do_nothing(self, *args, **kwargs):
        """There is no GPU memory to give up or to take back."""

    sleep = wake_up = clear_kv_cache = release_kv_cache = resume_kv_cache = do_nothing
    abort_all_requests = resume_generation = do_nothing


class Replica(RolloutReplica):
    async def launch_servers(self):
        server = Server.options(name=NAME).remote(self.model_config.path)
        self.servers = [server]
        self._server_handle = server
        self._server_address = NAME  # verl only uses it as a key


class Adapter(BaseRollout):
    """Is the worker's end of the server."""

    async def update_weights(self, weights, global_steps=None, **options):
        list(weights)  # FSDP gathers each one as it is asked for
        await ray.get_actor(NAME).set_step.remote(global_steps)

    async def resume(self, tags):
        pass

    async def release(self):
        pass
