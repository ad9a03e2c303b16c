"""Trains with options from LightningCLI."""

from lightning.pytorch.cli import LightningCLI
from regression import Regression, Sums

LightningCLI(Regression, Sums)
