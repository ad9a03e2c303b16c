import json
import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.importing import import_text

from trainmedic.launcher.scripts.arithmetic import evaluate
from trainmedic.launcher.scripts.importer import import_file
from trainmedic.launcher.scripts.shell_state import State
from trainmedic.launcher.scripts.unknowns import Undecidable
from trainmedic.launcher.settings.script_inputs import ScriptInputs
from trainmedic.triage.core.errors import UserError

SAME_AS_BASH = [
    'A=1; B="$A 2"; torchrun $B "$B" \'$B\' a\\ b "" x$A$A "${A}x" $NOPE "$NOPE" "$@" $@ $# "$*"',
    'E=; torchrun ${E:-a b} "${E:-a b}" ${E-x} ${N-y} ${N:=z} $N ${N:+set} "${E:+no}" ${Q:-"a b"} "${Q:-\'q\'}" "${Q:-"$N"}"',
    "P=/a/b.tar.gz; torchrun ${P##*/} ${P%.*} ${P%%.*} ${P#/a} ${P/b/c} ${P//./_} ${P/#\\/a/x} ${P/%gz/z} ${#P} ${P:3:2} ${P: -2} ${P^^} ${P//[ab]/}",
    "A=2; ((A += 3)); let B=A*2; torchrun $((A * (1 + 2) ** 2 % 7)) $((-7 / 2)) $((A > 4 ? 010 : 0x1f)) $(($B << 1)) $((N + 1))",
    'A=(x "y z" # note\n k=1); A+=(\n"q r"\n); A[1]=w; E=(); torchrun "${A[@]}" ${A[@]} "${A[*]}" ${#A[@]} ${A[-1]} $A "${E[@]}" "${A[@]:1:2}" "-${A[@]}-"',
    "declare -A M=([a]=1 [b]=2); K=b; R=K; torchrun ${M[$K]} ${M[a]} ${!R}",
    'if [ "$N" = 1 ]; then A=x; elif [[ -z $N && ( a == a* || 1 -gt 2 ) ]]; then A=y; else A=z; fi; torchrun $A',
    "if ! [ -d . -a 2 -le 1 ]; then A=1; fi; test -f none || B=2; [ -n x ] && C=3; (( 0 )) && C=4; torchrun $A $B $C",
    'M=qwen3; case "$M" in llama*) A=1;; qwen?|x) A=2;; *) A=3;; esac; torchrun $A',
    'export A=1 "B=2 3"; C=4; unset NOPE; D=5 E=$D torchrun $D',
    "set -a; A=1; set +a; B=2; env C=3 torchrun x",
    "mkdir -p sub; cd sub; (cd /; A=1); torchrun $A $PWD $(pwd) $(basename /a/b/) *.none ../run.s?",
    "torchrun a 2>&1 b >log c < /dev/null d>>log | cat",
    "cd . && A=1 torchrun a > log b",
    "torchrun ~ ~/x a=~/y a.b=~/z --c=~/w '~' x={1,2} {a,b}{1..2} {a} $'t\\tx' k=[1,\"2\"]",
    r"torchrun $'a\;b' $'\d+\.' $'\e[0m' $'\x9' $'\xc3\xa9é' $'\101\501' $'\cG\\\?' $'\N' $'a\0b'",
    'f() { local A=$1; shift; torchrun "$A" "$@"; }; A=0; f "x y" z',
    'for N in 1 2; do A+=(n$N); [ $N = 1 ] && continue; B=$N; done; for ((i=0; i<2; i++)); do C+=$i; done; torchrun "${A[@]}" $B $C',
    'set -- --n 3 x; while [[ $# -gt 0 ]]; do case $1 in --n) N=$2; shift 2;; *) break;; esac; done; torchrun $N "$@"',
    'C="torchrun a=\'x y\'"; C+=" b"; eval "$C"',
    "torchrun a \\\n  b\\\nc \\\n\necho d",
    "torchrun a \\\n  # b \\\n  c",
    "torchrun a \\ \n  b",
    'D="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"; cat <<E\ntorchrun no\nE\ntorchrun "$D" é',
]
RECORDER = "import json, os, sys; json.dump([sys.argv[1:], dict(os.environ), os.getcwd()], open(os.environ['SEEN'], 'w'))"


@pytest.mark.parametrize("text", SAME_AS_BASH)
def test_the_arguments_variables_and_folder_are_those_that_bash_gives(text, tmp_path, monkeypatch):
    recorder, script = tmp_path / "torchrun", tmp_path / "run.sh"
    recorder.write_text(f"#!{sys.executable} -S\n{RECORDER}")
    recorder.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("SEEN", str(tmp_path / "seen"))
    script.write_text(text + "\n")
    subprocess.run(["bash", script], cwd=tmp_path, capture_output=True, check=False)
    arguments, env, folder = json.loads((tmp_path / "seen").read_text())
    added = {name: value for name, value in env.items() if len(name) == 1 and name.isupper()}

    for saved in (text, "\ufeff" + text.replace("\n", "\r\n")):
        script.write_bytes(saved.encode() + b"\n")
        imported = import_file(script, ScriptInputs(str(tmp_path), asks_for_unset=False)).settings
        assert (list(imported.command[1:]), imported.env, imported.folder) == (
            arguments,
            added,
            folder,
        )


EXPRESSIONS = st.recursive(
    st.integers(0, 99).map(str),
    lambda inner: st.one_of(
        st.tuples(
            inner, st.sampled_from(["+", "-", "*", "/", "%", "<", "==", "&", "|", "^"]), inner
        ).map(" ".join),
        inner.map("({})".format),
        inner.map("- {}".format),
    ),
    max_leaves=6,
)


@settings(max_examples=60, deadline=None)
@given(EXPRESSIONS)
def test_arithmetic_is_bashs(text):
    printed = subprocess.run(
        ["bash", "-c", f"echo $(({text}))"], capture_output=True, text=True, check=False
    ).stdout
    try:
        assert f"{evaluate(text, State('', '', {}, set()))}\n" == printed
    except Undecidable:
        assert not printed


def test_nothing_is_run_and_what_cannot_be_known_is_marked_and_listed(tmp_path):
    text = "source env.sh\ntouch a\nT=$(touch b)\ntorchrun t.py --tag x$T --n $((`touch c` + 1)) <(touch d) > e\n"
    imported = import_text(text, str(tmp_path))
    assert imported.settings.command[:6] == (
        "torchrun",
        "t.py",
        "--tag",
        "x⟨$(touch b)⟩",
        "--n",
        "⟨$((`touch c` + 1))⟩",
    )
    assert (imported.sourced, imported.settings.trusted) == (("source env.sh",), "none")
    assert (
        "2: touch a"
        in next(item for item in imported.findings if item.id == "skipped-commands").explanation
    )
    assert list(tmp_path.iterdir()) == []


UNDECIDED = 'D=$(probe)\nA=(a=1)\nif [ "$D" = npu ]; then B=2; A+=(c=3); else B=4; fi\n[ "$D" ] || exit 1\ntorchrun t.py "${A[@]}" b=$B'


def test_an_undecidable_branch_marks_only_what_it_changes():
    a, c, b = import_text(UNDECIDED, ".").settings.command[2:]
    assert (a, c[:15], b[:9]) == ("a=1", "c=⟨3 or nothing", "b=⟨2 or 4")


def test_a_value_for_a_computed_variable_settles_the_branch():
    assert import_text(UNDECIDED, ".", variables={"D": "gpu"}).settings.command[2:] == (
        "a=1",
        "b=4",
    )


def test_the_training_is_told_from_the_other_commands():
    text = (
        "pip install x\npython prepare.py --a --b --c --d\nswift sft --model m\nswift infer --x\n"
    )
    assert import_text(text, ".").settings.command[:2] == ("swift", "sft")


def test_a_script_that_would_stop_first_says_so():
    imported = import_text(': "${MODEL_TO_USE:?}"\ntorchrun t.py', ".", asks_for_unset=False)
    assert [item.title for item in imported.findings] == ["The script would stop at line 1"]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only\nA=1",
        "\0",
        "f() { f; }; f",
        "A=xx; for i in {1..60}; do A=$A$A; done; t $A",
        "torchrun {1..999999999}",
        "for k in {1..50}; do declare -ia A=({1..4000}); done; torchrun a",
        "while :; do while :; do while :; do :; done; done; done",
    ],
)
def test_what_is_no_launch_script_gets_a_clear_error(text):
    with pytest.raises(UserError):
        import_text(text, ".")


@settings(max_examples=300, deadline=None)
@given(
    st.sampled_from(SAME_AS_BASH),
    st.integers(0, 150),
    st.integers(0, 6),
    st.text("${}()[]\"'\\;|&<>#= \n", max_size=3),
)
def test_a_damaged_script_imports_or_is_refused(text, at, length, insert):
    try:
        assert import_text(text[:at] + insert + text[at + length :], "/nowhere").settings.command
    except UserError as error:
        assert "script" in str(error)
