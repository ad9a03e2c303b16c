"""Runs `sbatch` against a real Slurm of one node on loopback, where Slurm is installed."""

import getpass
import os
import shutil
import socket
import subprocess

import pytest
from support.command_line import trainmedic
from support.shell_runs import eventually

from trainmedic.launcher.host.environment import free_port

pytestmark = pytest.mark.skipif(
    not (shutil.which("slurmd") and os.geteuid() == 0), reason="it needs Slurm's daemons, and root"
)
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/none
CredType=cred/none
SlurmUser={user}
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
NodeName=only NodeHostname={host} NodeAddr=127.0.0.1
PartitionName=all Nodes=only Default=YES
"""


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    """Returns the variable that leads its clients to it."""
    folder, host = tmp_path_factory.mktemp("slurm"), socket.gethostname().partition(".")[0]
    ports = free_port(), free_port()
    config = folder / "slurm.conf"
    config.write_text(CONFIG.format(host=host, ports=ports, user=getpass.getuser(), folder=folder))
    env = {**os.environ, "SLURM_CONF": str(config)}
    with (
        subprocess.Popen(["slurmctld", "-D"], env=env) as controller,
        subprocess.Popen(["slurmd", "-D", "-N", "only"], env=env) as node,
    ):
        try:
            sinfo = {"args": ["sinfo"], "env": env, "capture_output": True}
            eventually(lambda: b"idle" in subprocess.run(**sinfo, check=False).stdout)
            yield {"SLURM_CONF": str(config)}
        finally:
            node.terminate()
            controller.terminate()


@pytest.fixture
def run(slurm, tmp_path):
    (tmp_path / "job.sh").write_text('#!/bin/sh\necho $SLURM_JOB_ID > id\nexit "${1:-3}"\n')
    return lambda *command: (
        trainmedic("run", "--json", "--wait", "--", *command, env=slurm, cwd=tmp_path).json
    )


def test_sbatch_is_handed_off_and_the_fix_fails_as_the_job_does(run, tmp_path):
    result = run("sbatch", "job.sh")
    job_id = eventually(lambda: (path := tmp_path / "id").exists() and path.read_text().strip())
    assert result["status"] == "lost"
    assert result["findings"][0]["title"] == f"The work went to Slurm, as {job_id}"

    findings = trainmedic("check", "--json", "--", "sbatch", "job.sh", cwd=tmp_path).json[
        "findings"
    ]
    (warning,) = (item for item in findings if item["id"] == "hands-off")
    waited = run(*warning["fixes"][0]["command"])
    assert (waited["status"], waited["exit_code"]) == ("failed", 3)


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("sbatch job.sh 0\necho done", "lost"),
        ("id=$(sbatch --parsable job.sh 0)", "lost"),
        ("echo job.sh | xargs sbatch", "lost"),
        ("sbatch --wait job.sh 0", "succeeded"),
    ],
)
def test_a_script_that_submits(run, script, status, tmp_path):
    (tmp_path / "go.sh").write_text(script)
    assert run("bash", "go.sh")["status"] == status
