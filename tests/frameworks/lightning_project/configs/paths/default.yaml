output_dir: ${hydra:runtime.output_dir}
