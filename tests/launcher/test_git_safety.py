"""A launch runs nothing that a checkout names, and patches apply although they hold no secret."""

import os
import random
import shutil

import pytest
from support.git_checkouts import checkout, git
from support.made_up_keys import made_up_key
from support.shell_runs import ended, start_script

from trainmedic.launcher.actions.record_origin import record_origins
from trainmedic.launcher.host.git import read_checkout
from trainmedic.launcher.host.patches import patch, readable
from trainmedic.launcher.runs.origin import origin
from trainmedic.triage.core.secrets import MASK, Masker


def with_programs(folder, marks):
    """Has git leave a mark whenever it runs one of the checkout's programs."""
    settings = {
        "filter.mine.clean": "clean",
        "filter.other.process": "process",
        "diff.mine.textconv": "textconv",
        "diff.mine.command": "driver",
        "diff.external": "external",
        "core.fsmonitor": "fsmonitor",
    }
    for name, mark in settings.items():
        git(folder, "config", name, f"touch {marks}/{folder.name}-{mark}; cat; true")
    git(folder, "config", "filter.other.process", f"touch {marks}/{folder.name}-process")
    hook = folder / git(folder, "rev-parse", "--git-dir").strip() / "hooks/post-index-change"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\ntouch {marks}/{folder.name}-hook\n")
    hook.chmod(0o700)


def test_a_launch_runs_no_program_of_the_checkout_or_its_submodule(tmp_path):
    top, marks = tmp_path / "top", tmp_path / "marks"
    marks.mkdir()
    attributes = "*.bin filter=mine\n*.dat filter=other\n*.py diff=mine\n"
    names = ("deep/a.bin", "b.dat", "train.py", "same.txt")
    files = {".gitattributes": attributes, **dict.fromkeys(names, "old\n")}
    checkout(top / "inner", files)
    checkout(top, files)
    git(top, "config", "diff.submodule", "diff")
    for folder in (top / "inner", top):
        with_programs(folder, marks)
        for name in names[:3]:
            (folder / name).write_text("new\n")
        os.utime(folder / "same.txt", (1, 1))
    index = (top / ".git/index").read_bytes()

    run = ended(start_script("true", top / "deep"))
    assert list(marks.iterdir()) == []
    assert (top / ".git/index").read_bytes() == index
    diff = (run.folder / "uncommitted.diff").read_text()
    assert [line for line in diff.splitlines() if line[0] == "+"] == ["+++ b/train.py", "+new"]

    git(top, "config", "--unset", "filter.other.process")  # git would end with an error
    git(top, "diff", "--no-ext-diff", "--ignore-submodules=dirty", "HEAD", stdin=b"")
    assert {"top-clean", "top-fsmonitor", "top-textconv"} <= {mark.name for mark in marks.iterdir()}


def test_a_missing_object_is_not_fetched(tmp_path):
    top = checkout(tmp_path / "top", {"train.py": "old\n"})
    blob = git(top, "rev-parse", "HEAD:train.py").strip()
    (top / ".git/objects" / blob[:2] / blob[2:]).unlink()
    (top / "train.py").write_text("newer\n")
    git(top, "config", "remote.origin.url", tmp_path)
    git(top, "config", "remote.origin.promisor", "true")
    git(top, "config", "remote.origin.uploadpack", f"touch {tmp_path}/ran; false")
    assert read_checkout(str(top)) == (git(top, "rev-parse", "HEAD").strip(), "")
    assert not (tmp_path / "ran").exists()


def test_the_stored_diff_applies_although_its_context_held_a_key(tmp_path):
    key = made_up_key()
    old = f"a\nb\nexport WANDB_API_KEY={key}\nlr=1 # caf\udce9\nc\nd\nwandb login {key}\ne\n"
    new = old.replace("lr=1", "lr=2").replace("b\n", "b\nadded\n")
    checkout(tmp_path, {"go.sh": old})
    (tmp_path / "go.sh").write_text(new, errors="surrogateescape")
    diff = ended(start_script("true", tmp_path)).folder / "uncommitted.diff"
    assert key.encode() not in diff.read_bytes()
    (tmp_path / "go.sh").write_text(old, errors="surrogateescape")
    git(tmp_path, "apply", "--unidiff-zero", diff)
    assert (tmp_path / "go.sh").read_text(errors="surrogateescape") == new


def test_the_runs_of_a_sweep_ask_git_as_often_as_one_run(tmp_path, monkeypatch):
    top, calls = checkout(tmp_path / "top", {"a": "old\n"}), tmp_path / "calls"
    runs = [ended(start_script("true", top)) for _ in range(2)]
    (top / "a").write_text("newer\n")
    (tmp_path / "git").write_text(f'#!/bin/sh\necho >> {calls}\nexec {shutil.which("git")} "$@"\n')
    (tmp_path / "git").chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    record_origins(runs[:1])
    for_one = calls.read_text()
    record_origins(runs)
    assert calls.read_text() == for_one * 2
    assert origin(runs[1]).diff is not None


def applied(top, name, old, new, start=""):
    """Returns the patch, once real git has turned the old text into the new one with it."""
    (top / name).write_bytes(old.encode())
    text = patch(top / name, old, new.replace("\r\n", "\n"))
    assert Masker()(text) == text
    git(top / start, "apply", stdin=text.encode())
    assert (top / name).read_bytes() == new.encode()
    return text


@pytest.mark.parametrize(
    ("template", "is_binary"),
    [
        ("export WANDB_API_KEY=@@\npython t.py \\\n  --lr 1 \\\n  --n 2\n", False),
        ("set -e\nexport WANDB_API_KEY=@@\npython t.py --lr 1", False),
        ("python t.py \\\n  --lr 1 \\\n  --n 2 \\\n  --swanlab_token @@\n", False),
        ("python t.py \\\n  --lr 1 \\\n  --swanlab_token @@\n", True),
        ("set -e\npython t.py --swanlab_token @@ --lr 1 --name é\n", True),
        ("set -e\r\npython t.py --lr 1 --swanlab_token @@\r\n", True),
        ("# pad\n" * 20_000 + "python t.py --lr 1 --api-key @@ " + "x" * 300, True),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_patch_holds_no_key_and_applies(tmp_path, template, is_binary):
    key = made_up_key()
    old = template.replace("@@", key)
    text = applied(tmp_path, "my run.sh", old, old.replace("--lr 1", "--lr 25"))
    assert key not in text
    assert ("GIT binary patch" in text, MASK in text) == (is_binary, is_binary)
    assert any(row[0] == "+" and "--lr 25" in row for row in readable(text).splitlines())


def test_a_binary_patch_applies_in_a_project_inside_a_repository(tmp_path):
    checkout(tmp_path, {"project/pyproject.toml": ""})
    old = f"t --lr 1 --api-key {made_up_key()}\n"
    applied(tmp_path, "project/go.sh", old, old.replace("r 1", "r 2"), start="project")


def test_random_edits_around_keys_apply(tmp_path):
    pick = random.Random(15)
    for _ in range(40):
        rows = [
            f"HF_TOKEN={made_up_key()}" if pick.random() < 0.2 else f"r{at}" for at in range(14)
        ]
        edits = [
            pick.choices([[row], [], [f"{row} x"], [row, "new"]], [12, 1, 1, 1]) for row in rows
        ]
        old, new = "\n".join(rows), "\n".join(["first", *(r for (edit,) in edits for r in edit)])
        assert not Masker().find(applied(tmp_path, "go.sh", old, new))
