# Three short epochs.
seed_everything: 0
trainer:
  max_epochs: 3
  log_every_n_steps: 1
model:
  width: 4
