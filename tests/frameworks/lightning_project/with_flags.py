"""Trains with options from argparse."""

import argparse

import lightning
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from regression import Regression, Sums

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--hardware", default="cpu")
parser.add_argument("--devices", type=int, default=1)
parser.add_argument("--precision", default="32-true")
parser.add_argument("--logger", choices=["tb", "csv"], default="csv")
parser.add_argument("--monitor", default="val_loss")
parser.add_argument("--root", default="out")
parser.add_argument("--go-on-from")
args = parser.parse_args()

trainer = lightning.Trainer(
    max_epochs=args.epochs,
    accelerator=args.hardware,
    devices=args.devices,
    precision=args.precision,
    default_root_dir=args.root,
    log_every_n_steps=1,
    logger=(CSVLogger if args.logger == "csv" else TensorBoardLogger)(args.root),
    callbacks=[ModelCheckpoint(save_last=True), EarlyStopping(args.monitor, patience=9)],
)
trainer.fit(Regression(lr=args.lr), Sums(), ckpt_path=args.go_on_from)
