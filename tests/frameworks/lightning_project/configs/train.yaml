defaults:
  - _self_
  - trainer: cpu
  - callbacks: default
  - logger: csv
  - paths: default

model: {_target_: regression.Regression, lr: 0.01}
data: {_target_: regression.Sums, batch_size: 8}
ckpt_path: null
