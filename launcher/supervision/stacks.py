"""Takes the stack of every Python process of a run with py-spy, and finds the rank that differs."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...triage.core.errors import UserError
from ...triage.core.secrets import Masker
from ..backends import backend_of
from ..host.app_log import logged
from ..host.process_ids import ProcessId, variable_of
from ..host.small_files import read_small
from ..host.storage import read_record, write_record
from ..runs.log_secrets import learn_secrets
from ..runs.record import Run
from .companions.children import COMPANION_TAG
from .processes import members

_SECONDS = 15
_RECORD_FILE = "stacks.json"
_COLLECTIVE = re.compile(
    r"distributed_c10d\.py|^_?(?:all_?reduce|all_?gather|all_to_all|reduce_scatter|broadcast|barrier)"
)
_REFUSED = re.compile(r"(?i)permission denied|not permitted")


@dataclass(frozen=True)
class Stack:
    pid: int
    name: str
    peers: str  # equal for the ranks of one job, and for the actors of one class
    frames: tuple[str, ...]  # of its main thread, innermost first
    text: str  # of all its threads


@dataclass(frozen=True)
class Stacks:
    stacks: list[Stack]
    odd: list[Stack]  # those that are elsewhere than most of their peers
    refusal: str | None
    file: Path

    @property
    def summary(self) -> str:
        if self.odd:
            return " ".join(
                f"{item.name} differs from its peers: it is in {item.frames[0]}."
                for item in self.odd
            )
        return "No rank differs from the others." if self.stacks else "No stack could be taken."


class LastStacks(NamedTuple):
    time: float
    odd: list[str]  # the names of the processes that differ
    text: str  # for a finding


def last_stacks(run: Run) -> LastStacks | None:
    with suppress(UserError, KeyError, TypeError):
        return LastStacks(**read_record(run.folder / _RECORD_FILE)["stacks"])
    return None


def take_stacks(run: Run) -> Stacks:
    if run.is_live and not run.is_here:
        raise UserError(f"{run.name} is on {run.host_name}. Take its stacks there.")
    if run.status != "running" or not backend_of(run.settings).is_local:
        raise UserError(
            f"{run.name} is {'on a cluster' if run.is_live else run.status}, so it has no process "
            "here to look at."
        )
    program = shutil.which("py-spy", path=str(Path(sys.executable).parent)) or shutil.which(
        "py-spy"
    )
    if not program:
        raise UserError("py-spy is not installed. Run: pip install py-spy")
    stacks: list[Stack] = []
    refused: list[int] = []
    for process in sorted(
        members(run.folder, run.state.supervisor, [run.state.trainer]), key=lambda item: item.pid
    ):
        with logged(
            f"take the stack of {process.pid}", OSError, ValueError, subprocess.SubprocessError
        ):
            answer = subprocess.run(
                [program, "dump", "--json", "--pid", str(process.pid)],
                capture_output=True,
                timeout=_SECONDS,
                check=False,
            )
            if _REFUSED.search(answer.stderr.decode(errors="replace")):
                refused.append(process.pid)
            elif answer.returncode == 0:
                stacks.append(_stack(process, answer.stdout))
    found = Stacks(
        stacks,
        _odd_ones(stacks),
        _refusal(program, refused),
        run.folder / f"stacks-{time.strftime('%Y%m%d-%H%M%S')}.txt",
    )
    _save(run, found)
    return found


def _save(run: Run, found: Stacks) -> None:
    learn_secrets(run.log)
    mask = Masker()
    text = found.refusal or f"{found.summary} All the stacks are in `{found.file}`."
    last = LastStacks(time.time(), [mask(item.name) for item in found.odd], mask(text))
    with logged(f"save {found.file}", OSError):
        found.file.write_text(mask(as_text(found)))
        write_record(run.folder / _RECORD_FILE, {"stacks": last._asdict()})


def _stack(process: ProcessId, printed: bytes) -> Stack:
    threads = {
        str(thread["thread_name"] or thread["thread_id"]): tuple(
            f"{frame['name']} ({frame['short_filename']}:{frame['line']})"
            for frame in thread["frames"]
        )
        for thread in json.loads(printed)
    }
    rank, command = variable_of(process.pid, "RANK"), process.command()
    actor = re.match(r"ray::\w+", command)
    name, peers = " ".join(Path(word).name for word in command.split()[:3]), ""
    if rank:
        name, peers = f"Rank {rank}", actor[0] if actor else "ranks"
    elif actor:
        name = peers = actor[0]
    text = "\n".join(
        f"  {thread}\n" + "\n".join(f"    {frame}" for frame in frames)
        for thread, frames in threads.items()
    )
    main = threads.get("MainThread") or next(iter(threads.values()), ())
    is_loader = any("_worker_loop" in frame for frame in main)  # it inherits its rank's variables
    if companion := variable_of(process.pid, COMPANION_TAG):  # a server's workers have ranks too
        name = f"{name} of {companion}"
    peers = "" if is_loader or companion else peers
    return Stack(process.pid, f"{name[:60]} (pid {process.pid})", peers, main, text)


def _odd_ones(stacks: list[Stack]) -> list[Stack]:
    odd: list[Stack] = []
    for peers in dict.fromkeys(item.peers for item in stacks if item.peers):
        group = [item for item in stacks if item.peers == peers and item.frames]
        places = Counter(item.frames for item in group)
        outside = [item for item in group if not any(map(_COLLECTIVE.search, item.frames))]
        if 0 < len(outside) < len(group):  # the others wait for these, however few they are
            odd += outside
        elif len(places) > 1:
            most = max(places.values())
            is_tie = list(places.values()).count(most) > 1
            odd += [item for item in group if is_tie or places[item.frames] < most]
    return odd


def _refusal(program: str, pids: list[int]) -> str | None:
    if not pids:
        return None
    scope = read_small(Path("/proc/sys/kernel/yama/ptrace_scope")).strip()
    why = (
        f"`kernel.yama.ptrace_scope` is {scope}, so only root may attach to them"
        if scope not in {"", "0"}
        else "a debugger holds them, they are another user's, or the container lacks `SYS_PTRACE`"
    )
    line = (
        f"for pid in {' '.join(map(str, pids))}; do sudo {shlex.quote(program)} dump --pid $pid; "
        "done"
    )
    return (
        f"Attaching to {len(pids)} of its processes was refused: {why}. As root:\n```\n{line}\n```"
    )


def as_text(found: Stacks) -> str:
    ordered = sorted(found.stacks, key=lambda item: item not in found.odd)
    parts = [
        found.summary,
        *filter(None, [found.refusal]),
        *(f"{item.name}\n{item.text}" for item in ordered),
    ]
    return "\n\n".join(parts) + "\n"
