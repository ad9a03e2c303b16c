"""A tiny model and its data, which every script in this folder trains."""

import os
import signal

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset


class Regression(lightning.LightningModule):
    def __init__(self, width: int = 8, lr: float = 0.01):
        """Learns to add four numbers.

        Args:
            width: The size of the hidden layer.
            lr: The learning rate.
        """
        super().__init__()
        self.save_hyperparameters()
        self.layers = torch.nn.Sequential(torch.nn.Linear(4, width), torch.nn.Linear(width, 1))

    def training_step(self, batch):
        if os.environ.get("KILL_AT_STEP") == str(self.global_step) and not self.trainer.ckpt_path:
            os.kill(os.getpid(), signal.SIGKILL)
        loss = torch.nn.functional.mse_loss(self.layers(batch[0]), batch[1])
        self.log("train_loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch):
        self.log("val_loss", torch.nn.functional.mse_loss(self.layers(batch[0]), batch[1]))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=self.hparams.lr)


class Sums(lightning.LightningDataModule):
    def __init__(self, batch_size: int = 8, num_workers: int = 0):
        super().__init__()
        numbers = torch.randn(32, 4)
        self.rows = TensorDataset(numbers, numbers.sum(1, keepdim=True))
        self.batch_size, self.num_workers = batch_size, num_workers

    def train_dataloader(self):
        return DataLoader(self.rows, self.batch_size, num_workers=self.num_workers)

    def val_dataloader(self):
        return DataLoader(self.rows, self.batch_size)
