"""Measures speed and memory of `trainmedic inspect`, beside picklescan.

Needs 2 GiB of disk and of RAM.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import TRAINMEDIC, measure

# In a process of its own, since a child's peak memory starts from its parent's.
WRITE = """
import sys, torch
count, path = int(sys.argv[1]), sys.argv[2]
torch.save({f"layers.{n}.weight": torch.ones((1 << 29) // count) for n in range(count)}, path)
"""


def main(path: Path) -> None:
    for tensors in (400, 4000):
        subprocess.run([sys.executable, "-c", WRITE, str(tensors), path], check=True)
        ours = measure([TRAINMEDIC, "inspect", "--json", path], 15)
        assert len(json.loads(ours.output)["files"][0]["tensors"]) == tensors
        peer = measure([TRAINMEDIC.with_name("picklescan"), "--path", path], 15)
        for name, result in ((f"2 GiB, {tensors:,} tensors", ours), ("  picklescan", peer)):
            print(f"{name:40} {result.seconds:6.2f} s {result.megabytes:5.0f} MB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary, "pytorch_model.bin"))
