"""Lets verl and EasyR1 train on the CPU, in every process that has this folder on PYTHONPATH.

The frameworks keep their own workers, FSDP, losses, optimizer and checkpoints. Only the libraries
below them are patched, and the packages that need a GPU have stand-ins in this folder.
"""

from import_hook import patch_on_import
from patches import PATCHES

patch_on_import(PATCHES)
