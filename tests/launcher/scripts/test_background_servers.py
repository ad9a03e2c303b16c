"""A script's background servers are offered as companions, and an export starts them again."""

import subprocess
from dataclasses import replace

import pytest
from support.companion_runs import asking, processes_in, server, shell_companion
from support.importing import import_text
from support.shell_runs import eventually

from trainmedic.launcher.scripts.export import as_script
from trainmedic.launcher.settings import Settings
from trainmedic.launcher.settings.companion import Companion

TRAINER = "CUDA_VISIBLE_DEVICES=2,3 NPROC_PER_NODE=2 swift rlhf --rlhf_type grpo --model m"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            "CUDA_VISIBLE_DEVICES=0,1 A=b swift rollout --model m > r.log 2>&1 &\nsleep 60",
            [
                Companion(
                    "rollout",
                    ("swift", "rollout", "--model", "m"),
                    {"A": "b"},
                    (0, 1),
                    "http://localhost:8000/health",
                )
            ],
        ),
        (
            "for p in 1 2; do nohup trl vllm-serve --port 900$p & done\n"
            "until curl -s localhost:9002/ping; do sleep 1; done",
            [
                Companion(name, ("trl", "vllm-serve", "--port", port), ready=url)
                for name, port, url in [
                    ("vllm", "9001", "http://localhost:9001/health"),
                    ("vllm-2", "9002", "http://localhost:9002/ping"),
                ]
            ],
        ),
        (
            "(cd search && python index.py 2>&1 | tee i.log) &\n"
            "while ! grep -q 'Index loaded' i.log; do sleep 1; done",
            [Companion("index", ("python", "index.py"), ready="log:Index loaded", folder="search")],
        ),
        (
            "serve() { python -u -m tools.retrieval_server --topk 3 & }\nserve\n"
            "while ! nc -z localhost 8123; do sleep 1; done\ntensorboard --logdir runs &",
            [
                Companion(
                    "tools-retrieval_server",
                    ("python", "-u", "-m", "tools.retrieval_server", "--topk", "3"),
                    ready="8123",
                ),
                Companion("tensorboard", ("tensorboard", "--logdir", "runs"), is_optional=True),
            ],
        ),
        ("python prepare.py &\ncp -r a b &\nnvidia-smi -l 5 &\nwait", []),
        ("python server.py", []),
    ],
)
def test_the_servers_are_offered_and_the_trainer_is_picked(lines, expected, tmp_path):
    (tmp_path / "search").mkdir()
    imported = import_text(f"{lines}\n{TRAINER} &\nvllm serve later &\nwait", tmp_path)
    assert (imported.settings.command[:2], imported.settings.companions) == (("swift", "rlhf"), ())
    assert list(imported.companions) == expected
    assert ("script-companions" in [item.id for item in imported.findings]) == bool(expected)


@pytest.mark.parametrize(
    ("lines", "start", "servers"),
    [
        ("./train", "./train", 1),
        ("lightning fit --config a.yaml", "lightning", 1),
        ("ray job submit -- python3 train.py", "python3", 1),
        ("kill $!", "python", 0),
    ],
)
def test_a_server_is_picked_only_where_nothing_else_trains(lines, start, servers):
    waiting = "until curl -s localhost:9000/ping; do sleep 1; done"
    imported = import_text(f"python retrieval_server.py --port 9000 &\n{waiting}\n{lines}")
    assert (imported.settings.command[0], len(imported.companions)) == (start, servers)


def exported(tmp_path, *companions):
    command = ("bash", "-c", f"{asking('/')}; echo $NPROC_PER_NODE")
    settings = Settings(command, str(tmp_path), env={"NPROC_PER_NODE": "2"}, companions=companions)
    script = as_script(settings)
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=False)


def test_an_export_waits_for_its_companions_ends_them_and_imports_again(tmp_path):
    first = server("--loading", "0.3", "--worker", "pids", gpus=(1,))
    second = shell_companion('echo "up [$NPROC_PER_NODE]"; exec sleep 600', "b", ready="log:up")
    result = exported(tmp_path, first, second)
    assert (result.returncode, result.stdout) == (0, "loaded\n2\n")
    assert "gpus=1\n" in (tmp_path / "companion-server.log").read_text()
    assert (tmp_path / "companion-b.log").read_text() == "up []\n"
    eventually(lambda: not processes_in(tmp_path / "pids")[0])
    processes_in(tmp_path / "pids")[1].send(9)  # a script does not follow a worker that detaches
    again = import_text(as_script(Settings(("python", "train.py"), companions=(first,)))).companions
    assert [(item.gpus, item.ready.endswith("/health")) for item in again] == [((1,), True)]


def test_an_export_stops_where_a_companion_dies(tmp_path):
    result = exported(tmp_path, replace(server(), command=("false",)))
    assert (result.returncode, result.stdout) == (1, "")
    assert "companion-server.log" in result.stderr
