import platform
import sys
from importlib import metadata

import pytest
from support.command_line import trainmedic
from support.logs import VERL_ONE_GPU, traceback

from trainmedic.triage.core.redaction import Redactor

TOKEN = "hf_" + "aB" * 17


def report(text):
    result = trainmedic("diagnose", "--markdown", "-", stdin=text.encode())
    assert result.status == 1
    return result.out


def test_it_has_the_cause_the_command_and_the_logs_own_versions():
    text = report("torch==2.6.0+cu124\nrequires ray>=2.1\nNCCL version 2.21.5\n" + VERL_ONE_GPU)
    assert text.startswith("### Tensor parallelism 2 does not divide 1 GPU")
    assert "```bash\npython3 -m verl.trainer.main_ppo" in text
    assert text.strip().endswith("**Versions:** nccl 2.21.5, torch 2.6.0+cu124")


def test_tokens_names_and_addresses_are_gone():
    message = f"OddError: {TOKEN} of mei_lin at 10.2.3.4 in /scratch/mei_lin/x"
    text = report(traceback(message, "/home/mei_lin/train.py"))
    assert "/scratch/USER/x" in text
    assert not any(private in text for private in (TOKEN[4:], "mei", "10.2.3"))


def test_a_logs_text_cannot_become_markup():
    text = report(traceback("OddError: ``` <img src=x> [a](b) @maintainer"))
    assert "````text\nOddError: ``` <img" in text
    heading = text.split("\n")[0]
    assert "\\<img" in heading
    assert "@maintainer" not in heading


def test_a_runs_report_has_its_interpreters_versions(tmp_path):
    trainmedic("run", "--wait", "--", sys.executable, "-c", "1 / 0", cwd=tmp_path)
    text = trainmedic("show", "--markdown", "last").out
    assert "ZeroDivisionError" in text
    assert f"python {platform.python_version()}, torch {metadata.version('torch')}" in text


def test_it_does_not_go_with_json():
    assert trainmedic("show", "--markdown", "--json", "last").status == 2


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        (r"C:\Users\Ana\a.py by Ana", r"C:\Users\USER\a.py by USER"),
        ("ana@gpu-box:~/w$ on gpu-box", "USER@HOST:~/w$ on HOST"),
        ("dgx-07:123:456 [0] NCCL WARN", "HOST:123:456 [0] NCCL WARN"),
        ("  host      : node3.lab.example", "  host      : HOST"),
        ("mail ana.b@lab.example now", "mail EMAIL now"),
        ("[fd00:1:2::7]:29500, 192.168.0.9:6379", "[ADDRESS]:29500, ADDRESS:6379"),
        ("http://judge.lab.example:80/v1", "http://HOST:80/v1"),
        ("https://ana:pass-word@git.lab.example/x", "https://USER@HOST/x"),
        ("https://wandb.ai/ana-team/p", "https://wandb.ai/USER/p"),
        ("/home/al/x is all", "/home/USER/x is all"),
        ("127.0.0.1 at 10:11:12, cublas==12.4.5.8, c10::Error, ray::Actor", None),
    ],
)
def test_redaction(text, redacted):
    assert Redactor(text)(text) == (redacted or text)
