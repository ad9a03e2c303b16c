"""Measures speed and memory of `trainmedic diagnose`, beside ripgrep.

Needs `rg` and 10 GiB of disk.
"""

import argparse
import json
import os
import random
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from measuring import TRAINMEDIC, Command, Measured, measure_in_turns, measure_once

from trainmedic.launcher.host.storage import home_path
from trainmedic.triage.engines.signatures.catalogue import built_in

MIB = 1 << 20
MESSAGES = 240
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


def error_messages() -> list[str]:
    """Returns the peer's literals: causes' first wordings, at even steps through the catalogue."""
    causes = [item.patterns[0].anchor for item in built_in().signatures if item.rank == "cause"]
    messages = list(dict.fromkeys(causes))
    return [messages[step * len(messages) // MESSAGES] for step in range(MESSAGES)]


def write(path: Path, parts: Iterable[Iterable[str]]) -> None:
    with path.open("w") as file:
        for part in parts:
            file.writelines(part)


def show(name: str, result: Measured, note: str = "") -> None:
    print(f"{name:44} {result.seconds:6.2f} s {result.megabytes:5.0f} MB {note}", flush=True)


def report(name: str, log: Path, repeats: int, peers: Mapping[str, Command] | None = None) -> None:
    """Times the diagnosis in turns with its peers, and then once more with an empty cache."""
    peers = peers or {}
    command = [TRAINMEDIC, "diagnose", "--json", log]
    result, *others = measure_in_turns([command, *peers.values()], repeats)
    shutil.rmtree(home_path() / "cache")
    first = measure_once(command)
    assert first.output == result.output
    kind = json.loads(result.output)["findings"][0]["kind"]
    assert kind == "gpu-memory", kind
    show(name, result)
    show("  the first time, with an empty cache", first)
    for peer, other in zip(peers, others, strict=True):
        show(f"  {peer}", other, f"(diagnose takes {result.seconds / other.seconds:.2f} of this)")


def main(folder: Path, earlier: str | None) -> None:
    os.environ["TRAINMEDIC_HOME"] = str(folder / "home")
    log, literals = folder / "train.log", folder / "literals.txt"
    peers: dict[str, Command] = {}
    if earlier:
        peers["the earlier Trainmedic"] = [earlier, "diagnose", "--json", log]

    cause = traceback(OUT_OF_MEMORY, 20, "\x1b[36m(WorkerDict pid=9001)\x1b[0m ")
    write(log, [[cause]])
    report("a paste of 42 lines", log, 25, peers)

    literals.write_text("\n".join(error_messages()))
    peers[f"rg -c -F -f, {MESSAGES} messages"] = ["rg", "-c", "-F", "-f", literals, log]
    for gibibytes, repeats in ((1, 5), (10, 1)):
        half = 512 * gibibytes
        write(log, [chatter(half, steps=True), [cause], chatter(half, steps=False)])
        report(f"{gibibytes} GiB, the cause in its middle", log, repeats, peers)

    for megabytes in (10, 100):
        half = ["word 0.5 " * (10**6 // 18)] * megabytes
        write(log, [half, [OUT_OF_MEMORY], half])
        report(f"one line of {megabytes} MB", log, 3)
    for times in (10_000, 100_000):
        write(log, [(traceback(OUT_OF_MEMORY, 3, f"[rank{n % 8}]: ") for n in range(times))])
        report(f"{times:,} tracebacks", log, 3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--earlier", metavar="PROGRAM", help="an earlier trainmedic, as a peer")
    arguments = parser.parse_args()
    if not shutil.which("rg"):
        sys.exit("This benchmark needs ripgrep: apt-get install ripgrep")
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), arguments.earlier)
