"""Launches real runs on a machine whose four idle GPUs come from the stand-in driver."""

from support.command_line import trainmedic
from support.shell_runs import eventually
from support.stand_in_driver import compile_driver
from trainmedic.launcher.host.preferences import Preferences
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.supervision import queue

HOLD = ("bash", "-c", "echo gpus=${CUDA_VISIBLE_DEVICES-all}; until [ -e go ]; do sleep 0.05; done")


class GpuMachine:
    def __init__(self, folder, **variables):
        self.folder = folder
        self.env = compile_driver(folder) | {
            "STAND_IN_GPUS": "4",
            "STAND_IN_IDLE": "1",
            "STAND_IN_PROCESSES": str(folder / "processes"),
            "HF_HOME": str(folder / "cache"),
            **variables,
        }
        Preferences(free_seconds=0).save()

    def use(self, *processes):
        """Lists these processes, each as (GPU, PID[, MiB[, use]]), in one step."""
        lines = "".join(f"{' '.join(map(str, process))}\n" for process in processes)
        (self.folder / "draft").write_text(lines)
        (self.folder / "draft").rename(self.folder / "processes")

    def ask(self, *words, shell=None):
        env = self.env | {"CUDA_VISIBLE_DEVICES": shell}
        return trainmedic(*words, env=env, cwd=self.folder)

    def run(self, *flags, shell=None, command=HOLD):
        """Returns the run, or why it was refused."""
        answer = self.ask("run", "--json", *flags, "--", *command, shell=shell).json
        if "id" in answer:
            return RunStore().find(answer["id"])
        return answer.get("error") or "{title}. {explanation}".format(**answer["findings"][0])


def gpus_of(run):
    """Returns CUDA_VISIBLE_DEVICES as the trainer printed it."""
    eventually(lambda: "gpus=" in run.log.read_text())
    return run.log.read_text().partition("gpus=")[2].partition("\n")[0]


def why_waiting(run):
    return eventually(lambda: queue.Queue.load().why_waiting(run.id))
