"""Measures speed and memory of `trainmedic diagnose`, beside ripgrep.

Needs `rg` and 10 GiB of disk.
"""

import json
import random
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from measuring import TRAINMEDIC, measure

from trainmedic.triage.engines.signatures.catalogue import built_in

MIB = 1 << 20
OUT_OF_MEMORY = (
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.40 GiB. GPU 0 has a total "
    "capacity of 79.15 GiB of which 1.10 GiB is free."
)


def traceback(message: str, frames: int, prefix: str = "") -> str:
    frame = '  File "/src/verl/workers/actor/dp_actor.py", line {}, in update_policy\n    work()'
    rows = ["Traceback (most recent call last):", *map(frame.format, range(frames)), message]
    return "".join(f"{prefix}{row}\n" for row in "\n".join(rows).split("\n"))


def chatter(megabytes: int, *, steps: bool) -> Iterator[str]:
    """Yields metric lines before the failure, and after it what the other workers go
    on printing.
    """
    rng = random.Random(0)
    rows: list[str] = []
    while sum(map(len, rows[::64])) * 64 < MIB:
        prefix = f"\x1b[36m(WorkerDict pid={rng.randrange(9000, 9008)})\x1b[0m"
        rows += [
            f"{prefix} INFO 03-04 10:11:12 [metrics.py:455] Avg generation throughput: "
            f"{rng.uniform(900, 4000):.1f} tokens/s, Running: {rng.randrange(256)} reqs\n",
            f"{prefix} step:{len(rows)} - actor/pg_loss:{rng.random():.3f} - "
            f"critic/score/mean:{rng.random():.3f} - timing_s/gen:{rng.uniform(20, 60):.3f}\n"
            if steps
            else f"{prefix} request {rng.getrandbits(64):x} waits for the tool's answer\n",
        ]
    block = "".join(rows)
    block = (block * 2)[:MIB].rpartition("\n")[0] + "\n"
    return (block for _ in range(megabytes))


def report(name: str, path: Path, parts: Iterable[Iterable[str]], repeats: int = 5) -> None:
    with path.open("w") as file:
        for part in parts:
            file.writelines(part)
    result = measure([TRAINMEDIC, "diagnose", "--json", path], repeats)
    kind = json.loads(result.output)["findings"][0]["kind"]
    assert kind == "gpu-memory", kind
    print(f"{name:40} {result.seconds:6.2f} s {result.megabytes:5.0f} MB", flush=True)


def main(folder: Path) -> None:
    log, literals = folder / "train.log", folder / "literals.txt"
    cause = traceback(OUT_OF_MEMORY, 20, "\x1b[36m(WorkerDict pid=9001)\x1b[0m ")
    report("a paste of 42 lines", log, [[cause]], repeats=15)

    anchors = sorted(built_in().anchors)
    literals.write_text("\n".join(anchors))
    for gibibytes, repeats in ((1, 5), (10, 1)):
        half = 512 * gibibytes
        halves = chatter(half, steps=True), [cause], chatter(half, steps=False)
        report(f"{gibibytes} GiB, the cause in its middle", log, halves, repeats)
        peer = measure(["rg", "-c", "-F", "-f", literals, log], repeats)
        print(f"{f'  rg -c -F -f, {len(anchors)} literals':40} {peer.seconds:6.2f} s")

    for megabytes in (10, 100):
        half = ["word 0.5 " * (10**6 // 18)] * megabytes
        report(f"one line of {megabytes} MB", log, [half, [OUT_OF_MEMORY], half], repeats=3)
    for times in (10_000, 100_000):
        parts = (traceback(OUT_OF_MEMORY, 3, f"[rank{n % 8}]: ") for n in range(times))
        report(f"{times:,} tracebacks", log, [parts], repeats=3)


if __name__ == "__main__":
    if not shutil.which("rg"):
        sys.exit("This benchmark needs ripgrep: apt-get install ripgrep")
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
