_target_: lightning.pytorch.Trainer
default_root_dir: ${paths.output_dir}
accelerator: cpu
devices: 1
max_epochs: 3
log_every_n_steps: 1
