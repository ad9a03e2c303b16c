defaults: [cpu]
accelerator: gpu
