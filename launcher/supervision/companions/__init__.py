"""Runs a trainer together with its companions, and notes the end of a background job."""
