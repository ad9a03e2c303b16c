"""Knows the commands that hand their work to something else, and exit before it has ended.

Every supervisor loads this, so it stays light.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..settings import Settings
from ..settings.containers import ENGINES, SWITCHES, subcommand_at
from ..settings.leading_flags import Command, leading_flags, program_at, without_switches
from ..settings.ray_submit import submit_in
from .small_files import read_small


class Receiver(NamedTuple):
    """Describes what takes the work."""

    name: str
    look_up: str  # a command that shows how the work does, where ID is its id
    receipt: str = ""  # a pattern for the line that gives that id
    program: str = ""  # of a scheduler, which is never used for a server beside the training
    advice: str = "Start Trainmedic there, and give it the training's own command."

    @property
    def takes_jobs(self) -> bool:
        return bool(self.program)


class HandOff(NamedTuple):
    receiver: Receiver
    waiting: Command | None = None  # the same command, but ending as the work does


_IS_DETACHED = "Give the training's own command. A run outlives its terminal in any case."
RAY = Receiver("a Ray cluster", "ray job logs ID", r"Job '(\S+)' submitted successfully", "ray")
SLURM = Receiver("Slurm", "sacct -j ID", r"Submitted batch job (\d+)", "sbatch")
GRID = Receiver(
    "a batch queue",
    "qstat",
    r"Your job(?:-array)? (\d+)\S* \(.*\) has been submitted",
    "qsub",
    "Add `-sync y` for Grid Engine, or `-W block=true` for PBS.",
)
LSF = Receiver("LSF", "bjobs -a ID", r"Job <(\d+)> is submitted to ", "bsub")
CONDOR = Receiver(
    "HTCondor", "condor_q ID", r"job\(s\) submitted to cluster (\d+)", "condor_submit"
)
KUBERNETES = Receiver(
    "Kubernetes",
    "kubectl describe ID",
    r"^((?:pod|[a-z]*job(?:set)?\.[\w.-]+)/\S+) (?:created|configured|replaced)$",
)
TMUX = Receiver("a tmux session", "tmux attach", advice=_IS_DETACHED)
SCREEN = Receiver("a screen session", "screen -r", advice=_IS_DETACHED)
BACKGROUND = Receiver(
    "a background process",
    "ps -f -u $USER",
    advice="Remove the `&`, or import the script. A run outlives its terminal in any case.",
)
COMPOSE = Receiver("Compose's containers", "docker compose logs")
CONTAINERS = {
    name: Receiver(f"a {name} container", f"{name} logs ID", r"^([0-9a-f]{12})[0-9a-f]{52}$")
    for name in ENGINES
}
# The receipt of one of these shows a hand-off, whichever program made it.
SCHEDULERS = (RAY, SLURM, GRID, LSF, CONDOR)

_SBATCH_SWITCHES = frozenset(
    """-W --wait -H --hold -O --overcommit -s --oversubscribe -Q --quiet -v --verbose -k --no-kill
    --parsable --requeue --no-requeue --exclusive --contiguous --ignore-pbs --reboot --spread-job
    --use-min-nodes --get-user-env --nice --test-only""".split()  # noqa: SIM905
)
_SUBMITS_NOTHING = {"--help", "--version", "--usage", "--test-only", "--dry-run"}
_TMUX_STARTERS = {"new-window", "neww", "split-window", "splitw", "send-keys", "send"}
_ENDS_WITH_A_SERVICE = (
    "--exit-code-from",
    "--abort-on-container-exit",
    "--abort-on-container-failure",
)


def _with(command: Command, at: int, *words: str) -> Command:
    return (*command[: at + 1], *words, *command[at + 1 :])


def _ray(command: Command, _at: int, _folder: str) -> HandOff | None:
    if (submit := submit_in(command)) and submit.flags.is_on("--no-wait"):
        return HandOff(RAY, without_switches(command, submit.flags, "--no-wait"))
    return None


def _sbatch(command: Command, at: int, folder: str) -> HandOff | None:
    flags = leading_flags(command, at + 1, _SBATCH_SWITCHES)
    script = read_small(Path(folder, *command[flags.end : flags.end + 1]))
    if flags.is_on("-W", "--wait") or re.search(r"(?m)^#SBATCH\s+(?:-W|--wait)(?!\S)", script):
        return None
    return HandOff(SLURM, _with(command, at, "--wait"))


def _qsub(command: Command, at: int, folder: str) -> HandOff | None:
    """Grid Engine and PBS share the name, and only a script's directives tell which it is."""
    if re.search(r"(?i) -(?:sync y|W ?\S*block=true)", " ".join(command[at:])):
        return None
    scripts = "\n".join(read_small(Path(folder, word)) for word in command[at + 1 :])
    if re.search(r"(?m)^#PBS ", scripts):
        return HandOff(GRID, _with(command, at, "-W", "block=true"))
    is_grid_engine = re.search(r"(?m)^#\$ ", scripts)
    return HandOff(GRID, _with(command, at, "-sync", "y") if is_grid_engine else None)


def _bsub(command: Command, at: int, _folder: str) -> HandOff | None:
    waits = any(re.fullmatch(r"-K|-I[psSX]*", word) for word in command[at:])
    return None if waits else HandOff(LSF, _with(command, at, "-K"))


def _engine(command: Command, at: int, folder: str) -> HandOff | None:
    receiver, start = CONTAINERS[Path(command[at]).name], subcommand_at(command, at)
    subcommand = "".join(command[start : start + 1])
    if subcommand == "compose":
        return _compose(command, start, folder)
    if subcommand == "start":
        is_attached = leading_flags(command, start + 1, {"-a", "-i"}).is_on("-a", "-i", "--attach")
        return None if is_attached else HandOff(receiver, _with(command, start, "--attach"))
    return _detached(command, start, receiver) if subcommand in {"run", "exec"} else None


def _detached(command: Command, at: int, receiver: Receiver) -> HandOff | None:
    flags = leading_flags(command, at + 1, SWITCHES)
    if not flags.is_on("-d", "--detach"):
        return None
    waiting = without_switches(command, flags, "-d", "--detach")
    # Once attached, docker refuses `-it` where the input is no terminal.
    flags = leading_flags(waiting, at + 1, SWITCHES)
    return HandOff(receiver, without_switches(waiting, flags, "-t", "--tty"))


def _compose(command: Command, at: int, _folder: str) -> HandOff | None:
    at = leading_flags(command, at + 1, {"--all-resources", "--compatibility"}).end
    subcommand, rest = "".join(command[at : at + 1]), command[at + 1 :]
    if subcommand in {"run", "exec"}:
        return _detached(command, at, COMPOSE)
    # Even attached, `up` exits with 0 after a container has failed.
    if subcommand != "up" or any(word.startswith(_ENDS_WITH_A_SERVICE) for word in rest):
        return None
    kept = (word for word in rest if word not in {"-d", "--detach", "--wait"})
    return HandOff(COMPOSE, (*command[: at + 1], "--abort-on-container-failure", *kept))


def _kubectl(command: Command, at: int, _folder: str) -> HandOff | None:
    own = command[at : command.index("--") if "--" in command[at:] else None]
    is_attached = not {"-i", "-it", "-ti", "--attach", "--stdin"}.isdisjoint(own)
    starts = not {"apply", "create", "replace", "run"}.isdisjoint(own)
    return HandOff(KUBERNETES) if starts and not is_attached else None


def _tmux(command: Command, at: int, _folder: str) -> HandOff | None:
    start = leading_flags(command, at + 1, {"-2", "-u", "-v", "-l", "-N"}).end
    subcommand = "".join(command[start : start + 1])
    if subcommand not in {"new", "new-session"}:
        return HandOff(TMUX) if subcommand in _TMUX_STARTERS else None
    flags = leading_flags(command, start + 1, {"-d", "-A", "-D", "-E", "-P", "-X"})
    inner = command[flags.end :]
    if not inner or at or ";" in inner or flags.values("-c", "-e"):
        return HandOff(TMUX)
    return HandOff(TMUX, inner if inner[1:] else ("bash", "-c", *inner))


def _screen(command: Command, at: int, _folder: str) -> HandOff | None:
    """It never passes on the exit status, so only the command alone is a waiting form."""
    words = tuple("--logfile" if word == "-Logfile" else word for word in command)
    flags = leading_flags(words, at + 1, {"-d", "-D", "-m", "-L", "-U", "-A", "-a", "-q", "-X"})
    if flags.is_on("-X"):
        return HandOff(SCREEN) if "stuff" in command else None
    inner = None if at else command[flags.end :]
    return HandOff(SCREEN, inner or None) if flags.is_on("-m") else None


_READERS: dict[str, Callable[[Command, int, str], HandOff | None]] = {
    "ray": _ray,
    "sbatch": _sbatch,
    "qsub": _qsub,
    "bsub": _bsub,
    "condor_submit": lambda _command, _at, _folder: HandOff(CONDOR),
    **dict.fromkeys(ENGINES, _engine),
    "docker-compose": _compose,
    "podman-compose": _compose,
    "kubectl": _kubectl,
    "tmux": _tmux,
    "screen": _screen,
}
# One of those programs, a `&`, or another script, which may have either.
_SIGN = re.compile(rf"(?<![\w.-])(?:{'|'.join(_READERS)})\s|(?<![&>|])&(?![&>])|\.sh\b")


def hand_off_in(command: Command, folder: str) -> HandOff | None:
    at = program_at(command, _READERS)
    if at is None or not _SUBMITS_NOTHING.isdisjoint(command[at + 1 : at + 3]):
        return None
    return _READERS[Path(command[at]).name](command, at, folder)


def may_hand_off(settings: Settings) -> bool:
    """Returns False quickly for the many runs that show no sign of it."""
    command = settings.command
    if program_at(command, _READERS) is not None:
        return True
    if (at := program_at(command, ("bash", "sh", "zsh"))) is None:
        return bool(_SIGN.search(_own_script(settings)))
    script = next((word for word in command[at + 1 :] if not word.startswith("-")), "")
    return bool(_SIGN.search(read_small(Path(settings.folder, script)) or " ".join(command[at:])))


def _own_script(settings: Settings) -> str:
    """Returns the program's text, if it is a shell script."""
    with suppress(OSError, ValueError):
        if (path := Path(settings.folder, *settings.command[:1])).is_file():
            with path.open("rb") as file:
                return read_small(path) if re.match(rb"#!.*sh\b", file.readline(200)) else ""
    return ""


def ids_in(log: str, receiver: Receiver) -> list[str]:
    found = re.findall(receiver.receipt, log, re.MULTILINE) if receiver.receipt else ()
    return list(dict.fromkeys(found))
