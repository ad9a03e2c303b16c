"""Stands in for qwen-vl-utils, whose torchvision does not load beside this build of torch."""
