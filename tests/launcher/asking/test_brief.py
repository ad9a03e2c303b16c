from dataclasses import replace
from pathlib import Path

from support.made_up_keys import made_up_key, made_up_token

from trainmedic.launcher.actions.ask import about_log
from trainmedic.launcher.diagnosis.model.brief import LONGEST_BRIEF, write_brief
from trainmedic.launcher.diagnosis.model.plain_text import plain_text
from trainmedic.launcher.diagnosis.of_log import diagnose_log
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.settings import Settings
from trainmedic.triage.core.crash_values import FrameValues, Variable
from trainmedic.triage.core.findings import Evidence, Finding, RaisingSource
from trainmedic.triage.parsing.log import Log
from trainmedic.triage.reading.files import read_text

VERL_LOG = Path(__file__).parents[2] / "app/window/verl_failure.log"
CAUSE = Finding("odd", "unknown", "error", "It broke", "Nobody knows why.")


def brief_of(text):
    excerpts = [read_text(text)]
    return about_log(diagnose_log(*excerpts), excerpts).brief


def frames(paths):
    rows = (f'  File "{path}", line 7, in step\n    go_on()\n' for path in paths)
    return "Traceback (most recent call last):\n" + "".join(rows)


def test_a_logs_brief_has_its_cause_its_traceback_and_its_settings():
    brief = brief_of(VERL_LOG.read_text())
    assert "\ndata.train_batch_size=256\n" in brief
    assert 'File "/srv/verl/verl/workers/fsdp_workers.py"' in brief
    assert "\nAssertionError" in brief
    assert brief.endswith("SET option=value")


def test_library_frames_are_folded_and_the_users_own_are_kept():
    torch = "/opt/env/lib/python3.11/site-packages/torch/nn/module.py"
    brief = brief_of(frames(["/srv/train.py", *[torch] * 40]) + "RuntimeError: askew\n")
    assert '  File "/srv/train.py", line 7, in step\n    go_on()\n  [37 frames in torch]\n' in brief
    assert brief.count('File "site-packages/torch/nn/module.py"') == 3
    assert "SET option" not in brief


def test_a_paste_without_frames_keeps_its_failed_assertion():
    assert "    assert is_sharded\nAssertionError\n" in brief_of(
        "  assert is_sharded\nAssertionError"
    )


def test_a_log_without_a_finding_gives_its_last_lines():
    brief = brief_of("".join(f"loading part {number}\n" for number in range(100)))
    assert "It found no failure" in brief
    assert ("loading part 99\n" in brief, "loading part 5\n" in brief) == (True, False)


def test_it_has_the_values_the_source_and_the_versions():
    mask = Variable("mask", "Tensor", shape=(32, 128), dtype="bool", true_count=0)
    cause = replace(
        CAUSE,
        crash_values=(FrameValues("loss.py", 11, "mean", (mask,)),),
        raising_source=RaisingSource("loss.py", 11, "mean", 10, "def mean(m):\n  assert m.any()"),
        versions={"nccl": "2.25.1"},
    )
    brief = write_brief(cause, [], None, {"nvidia-cublas-cu12": "12.8.4.1"})
    assert "In mean (loss.py:11):\n  mask is bool[32, 128] with 0 true\n" in brief
    assert "  10 def mean(m):\n> 11   assert m.any()\n" in brief
    assert "nccl==2.25.1\nnvidia-cublas-cu12==12.8.4.1\n" in brief


def test_secrets_users_homes_and_addresses_are_left_out(monkeypatch):
    monkeypatch.setenv("HOME", "/mnt/lab/wilma")
    key, token = made_up_key(), made_up_token("hf_", 34)
    command = ("python", "/mnt/lab/wilma/t.py", "--wandb_api_key", key, "--out", "/data/fred/a")
    config = resolve(Settings(command, env={"HF_TOKEN": token}), "command")
    text = frames(["/home/fred/t.py"]) + f"OSError: {'x' * 370} {key} at 10.1.2.3 for fred\n"
    cause = replace(CAUSE, explanation=f"{token} at 10.1.2.3", evidence=Evidence(4, ""))
    brief = write_brief(cause, [Log(read_text(text))], config, {})
    assert [
        word for word in (key[:9], token[:9], "fred", "wilma", "10.1.2.3") if word in brief
    ] == []
    assert ("~/t.py" in brief, "out=/data/USER/a" in brief) == (True, True)


def test_it_is_bounded_keeps_what_matters_and_is_unchanged_by_being_shown():
    words = [f"--option{number}={'word ' * 100}" for number in range(200)]
    config = resolve(Settings(("python", "t.py", *words), env={"A": "\udcff\x1b[2J"}), "command")
    many = tuple(Variable(f"name{number}", "int", number) for number in range(300))
    cause = replace(
        CAUSE,
        explanation="long " * 500 + "\nmore" * 500,
        evidence=Evidence(402, ""),
        options=("option199",),
        crash_values=(FrameValues("t.py", 1, "f", many),),
        raising_source=RaisingSource("t.py", 50, "f", 1, f"{'x = 1; ' * 100}\n" * 100),
    )
    text = frames([f"/srv/{'deep/' * 80}t.py"] * 200) + "ValueError: askew \x1b[31m" + "so " * 900
    versions = {f"package{number}": "1.0" for number in range(300)}
    brief = write_brief(cause, [Log(read_text(text))], config, versions)
    assert 7000 < len(brief) <= LONGEST_BRIEF
    assert [
        part for part in ("ValueError: askew", "option199=", "> 50 x") if part not in brief
    ] == []
    assert plain_text(brief).encode() == brief.encode()
