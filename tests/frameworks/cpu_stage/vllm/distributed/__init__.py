"""Stands in for `vllm.distributed`."""
