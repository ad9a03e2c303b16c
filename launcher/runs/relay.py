"""Keeps the name by which the first release's supervisors, still running, start their relays."""

import runpy

if __name__ == "__main__":
    runpy.run_module("trainmedic.launcher.backends.ray.relay", run_name="__main__")
