"""Patches a module as it is imported, so that Ray's small processes never load torch."""

import sys
from importlib.machinery import PathFinder


class PatchingFinder:
    def __init__(self, patches):
        self.patches = patches

    def find_spec(self, name, path=None, target=None):
        spec = PathFinder.find_spec(name, path, target) if name in self.patches else None
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_patch(module):
            execute(module)
            self.patches[name](module)

        spec.loader.exec_module = execute_and_patch
        return spec


def patch_on_import(patches):
    """Takes a function for each module's name, which is called with that module."""
    sys.meta_path.insert(0, PatchingFinder(patches))
