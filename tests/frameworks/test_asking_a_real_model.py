"""Asks a tiny model behind `transformers serve`. Nothing here judges what it answers."""

import os
import socket
import subprocess
import sys
from contextlib import suppress

import pytest
from support.command_line import trainmedic
from support.model_server import ODD_TRAINER
from support.shell_runs import eventually

from trainmedic.launcher.diagnosis.model.chat import chat
from trainmedic.launcher.diagnosis.model.endpoint import entered_endpoint

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def port(framework_python):
    program = framework_python("model-server").with_name("transformers")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        free = probe.getsockname()[1]
    command = [program, "serve", MODEL, "--host", "127.0.0.1", "--port", str(free)]
    env = {**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}

    def is_listening():
        assert server.poll() is None, "The server ended"
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", free)):
            return True

    with subprocess.Popen([*command, "--device", "cpu", "--dtype", "float32"], env=env) as server:
        try:
            eventually(is_listening, 900)
            yield free
        finally:
            server.kill()


@pytest.fixture(autouse=True)
def entered(home, port):
    assert trainmedic("config", "model_endpoint", f"127.0.0.1:{port}").status == 0


def test_a_failed_run_gets_an_answer_that_is_stored_and_labelled(tmp_path):
    (tmp_path / "train.py").write_text(ODD_TRAINER)
    trainmedic("run", "--wait", "--", sys.executable, "train.py", "--heads", "5", cwd=tmp_path)
    asked = trainmedic("ask", "last", "--yes", "--json", timeout=600)
    answer = asked.json["answer"]
    assert (answer["model"], asked.status) == (MODEL, 1 if answer["truncated"] else 0)
    assert answer["text"].strip()
    assert "the lattice is askew" in answer["brief"]
    assert answer["brief"] in asked.err
    assert trainmedic("show", "last", "--json").json["answer"] == answer
    assert "A language model wrote this" in trainmedic("show", "last").out


def test_its_words_come_in_pieces_and_it_can_be_cancelled():
    seen = []
    question = "Write a long story about a lighthouse."
    answer = chat(entered_endpoint(), question, seen.append, lambda: len(seen) > 2)
    assert len(seen[0]) < len(seen[1]) < len(answer.text)
    assert answer.truncated == "You cancelled it."


def test_a_model_that_the_server_lacks_gets_the_servers_own_words():
    trainmedic("config", "model_name", "absent")
    result = trainmedic("ask", "-", "--yes", stdin=b"RuntimeError: askew\n")
    assert (result.status, "It said: Server is pinned to" in result.err) == (2, True)
