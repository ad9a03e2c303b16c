defaults:
  - optim: sgd
  - _self_

steps: 12
batch_size: 8
resume: null
