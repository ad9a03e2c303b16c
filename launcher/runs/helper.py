"""Keeps the name by which the first release's supervisors, still running, start their tasks."""

import runpy

if __name__ == "__main__":
    runpy.run_module("trainmedic.launcher.actions.tasks", run_name="__main__")
