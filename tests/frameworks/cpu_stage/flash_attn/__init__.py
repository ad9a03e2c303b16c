"""Stands in for flash-attn. Without its kernels, the trainers use their own plain torch."""
