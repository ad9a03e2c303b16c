"""Trains with a loop of its own and options from Hydra, in one process or under torchrun."""

import os
import signal
from pathlib import Path

import hydra
import torch
from hydra.core.hydra_config import HydraConfig
from hydra.utils import instantiate
from torch.utils.tensorboard import SummaryWriter


@hydra.main(version_base="1.3", config_path="conf", config_name="config")
def main(cfg):
    model = torch.nn.Linear(4, 1)
    optimizer = instantiate(cfg.optim, model.parameters())
    first_step = 1
    if cfg.resume:
        state = torch.load(cfg.resume)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        first_step = state["step"] + 1
    trained = model
    if "RANK" in os.environ:
        torch.distributed.init_process_group("gloo")
        trained = torch.nn.parallel.DistributedDataParallel(model)
    output = Path(HydraConfig.get().runtime.output_dir)
    writer = SummaryWriter(output) if os.environ.get("RANK", "0") == "0" else None

    for step in range(first_step, cfg.steps + 1):
        numbers = torch.randn(cfg.batch_size, 4)
        loss = torch.nn.functional.mse_loss(trained(numbers), numbers.sum(1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if not writer:
            continue
        writer.add_scalar("loss", loss.item(), step)
        writer.flush()
        if os.environ.get("KILL_AT_STEP") == str(step) and not cfg.resume:
            os.kill(os.getpid(), signal.SIGKILL)
        if step % 4 == 0:
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}
            torch.save(state, output / f"step_{step}.pt")


main()
