"""Whatever sets a variable gives the value that real bash gives, or a mark."""

import subprocess
import time
from itertools import product

import pytest
from support.importing import bash_passes, import_text

MODELLED = [
    'V=0,1,2,3; IFS=, read -ra G <<< "$V"; torchrun ${#G[@]} ${G[2]} "${G[*]}" "$IFS"',
    'read -r a b <<< "  1  2 3  "; read <<< " x "; IFS=: read c d e <<< "p::"; torchrun "$a" "$b" "$REPLY" "$c" "$d" "$e"',
    'mapfile -t L <<< $\'a b\\nc\'; readarray <<< x; torchrun "${L[@]}" "$MAPFILE"',
    "printf -v A '%s-%03d|%5s%%' x 7 y; printf -v 'B[1]' %s, 1 2; torchrun \"$A\" ${B[1]}",
    '[[ Qwen2.5-7B =~ ([0-9.]+)-([[:digit:]]+)B$ ]] && torchrun "${BASH_REMATCH[@]}"',
    'R="^(a|b)x"; [[ a.c =~ "a."c ]] && A=1; [[ abc =~ a\\.c ]] || B=2; [[ bx =~ $R ]]; torchrun $A $B ${BASH_REMATCH[1]}',
    "declare -i N=2*3; N+=4; M=N+1; declare -i K; K=M*2; declare -ia L=(1+1); torchrun $N $M $K $L",
    "declare -l A=XY; declare -u B; B=xy; readonly C=1; declare C=2; torchrun $A $B $C",
    'declare -n R=X; R=5; f() { local -n O=$1; O+=(a b); }; f Y; torchrun $X $R "${Y[@]}"',
    'A=1; f() { local A; B=$A; local -i C=1+1; declare -g D=$C; }; f; C=1+1; torchrun $A "$B" $C $D',
    'A=0; export A=1 B=$A; f() { C=$A; }; A=2 f; N=E; declare "$N=5"; torchrun $A $B $C $E',
    'A=(a b c d); unset "A[1]"; A+=(e); A[9]=f; A[7]=g; torchrun "${A[@]}" "${!A[@]}" ${A[-3]} $((${#A[@]}))',
    'A=([2]=x y); N=(3 4); unset -f N; torchrun "${!A[@]}" $((N[1] * 2))',
    'set -- -vm big -n3 -q -- r; while getopts vm:n: o; do S+="$o$OPTARG,"; done; shift $((OPTIND - 1)); torchrun $S "$@"',
    'set -- -x -m; while getopts :m: o; do S+="$o$OPTARG"; done; torchrun "$S" $OPTIND',
    'set -euo pipefail a b; shift 3 || A=no; torchrun "$@" $A',
    'V="a, b,,c"; IFS=", "; W=($V); IFS=; X=($V); unset IFS; torchrun "${W[@]}" "${X[@]}" $V',
    "A=1; A=2 & wait; echo 3 | read A; ((0 && A++, 1 || A++, 1 ? 0 : A++)); builtin let A*=5; torchrun $A",
    "mkdir -p a/b; pushd a; pushd b; popd; popd; torchrun $PWD",
    "for a in 1 2; do for b in 1 2; do S+=$a$b; continue 2; done; done; case x in x) T=1;& y) T+=2;;& x) T+=3;; esac; torchrun $S $T",
    "f() { return 1; }; f && A=1 || A=2; torchrun $A {08..10} {a..e..2} {5..1..2}",
    "torchrun $HOSTNAME $UID $EUID $OPTIND",
    "N=4; torchrun $(expr 32 / $N / 2 + 010 \\* 2) $(seq 3) $(seq 5 -2 0) $(basename /a/b.sh .sh) $(realpath ..)",
    "V=0,1,2; A=(a b); torchrun $(echo $V | awk -F',' '{print NF}') $(echo $V | tr , '\\n' | wc -l) $(tr , ' ' <<< $V | wc -w) $(IFS=,; echo \"${A[*]}\") $(printf %02d 3)",
]


@pytest.mark.parametrize("text", MODELLED)
def test_the_value_is_bashs(text, tmp_path):
    imported = import_text(text, tmp_path, asks_for_unset=False)
    assert [list(imported.settings.command[1:])] == bash_passes(text, tmp_path)


# Each sets X in a way that only running it could show.
MARKED = [
    "IFS=, read -ra G <<< $(probe); X=${#G[@]}",
    "read -r A X < file",
    "read -n 1 X <<< abc",
    "read; X=$REPLY",
    "read -r -d '' X <<E\na\nE",
    "mapfile -t G < <(probe); X=${G[1]}",
    "G=($(probe)); X=${#G[@]}",
    "G=($(probe) b); X=${G[1]}",
    "G=($(probe)); X=${G[-1]}",
    "set -- $(probe); X=$#",
    "f() { X=$2; }; f $(probe) b",
    "printf -v X %.2f 1",
    "printf -v X %q $(probe)",
    "[[ $(probe) =~ (a) ]]; X=${BASH_REMATCH[1]}",
    "[[ aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab =~ ^(a+)+$ ]]; X=${BASH_REMATCH[1]}",
    "[[ abc =~ (a|ab) ]]; X=${BASH_REMATCH[1]}",
    "declare -i X; X=$(probe)+1",
    "X=1; ((X = $(probe)))",
    "X=1; ((X <<= 2))",
    "G=(1); ((G[0] += 1)); X=${G[0]}",
    "set -- $(probe); getopts a X",
    "select X in a b; do break; done",
    "X=1; wait -n -p X",
    "coproc cat; X=$COPROC_PID",
    "X=1; exec {X}>file",
    "RANDOM=1; X=$RANDOM",
    "SECONDS=0; X=$((SECONDS + 1))",
    "true | true; X=${PIPESTATUS[1]}",
    "X=0; for a in $(probe); do X=$((X + 1)); done",
    "X=0; for a in {1..300}; do X=$((X + 1)); done",
    "for ((X = 0; X < $(probe); X++)); do :; done",
    "X=0; for a in 1 2; do if probe; then X=$a; break; fi; done",
    "X=0; f() { if probe; then X=1; return; fi; }; f",
    "G=(); if probe; then G=(a); fi; X=${#G[@]}",
    "if probe; then set -- a; fi; X=$1",
    "A=$(probe); X=${A:+yes}",
    "A='a b'; IFS=$(probe); G=($A); X=${#G[@]}",
    "X=$(date -d yesterday +%F)",
    "X=$(echo a > file)",
    "X=$(echo -e 'a\\tb')",
]


@pytest.mark.parametrize("text", MARKED)
def test_what_is_not_modelled_is_marked(text, tmp_path):
    assert (
        "⟨"
        in import_text(text + '\ntorchrun "$X"', tmp_path, asks_for_unset=False).settings.command[1]
    )
    assert list(tmp_path.iterdir()) == []


def test_every_variable_that_bash_sets_itself_is_right_or_marked(tmp_path):
    listing = "f() { true | true; compgen -v; }; f"
    names = subprocess.check_output(["env", "-i", "/bin/bash", "-c", listing], text=True).split()
    names = [name for name in names if name not in {"PATH", "BASH_SOURCE"}]
    text = "f() { torchrun " + " ".join(f'"${name}"' for name in names) + "; }; f"
    imported = import_text(text, tmp_path)
    values = zip(names, imported.settings.command[1:], *bash_passes(text, tmp_path), strict=True)
    assert [name for name, ours, bashs in values if ours != bashs and "⟨" not in ours] == []
    assert (imported.unset, len(names) > 30) == ((), True)


@pytest.mark.parametrize("text", ["export $(cat .env)", 'read "$(probe)"', 'eval "$(probe)"'])
def test_setting_variables_of_unknown_names_counts_as_a_skipped_source(text):
    assert import_text(f"{text}\ntorchrun t.py").sourced == (text,)


def test_a_given_value_stands_in_for_what_is_read():
    text = "read -ra G < file; read N; torchrun ${#G[@]} $N $RANDOM"
    assert set(import_text(text).computed) == {"G", "N", "RANDOM"}
    variables = {"G": "0 1", "N": "x", "RANDOM": "7"}
    assert import_text(text, variables=variables).settings.command[1:] == ("2", "x", "7")


def test_a_shell_option_that_is_not_followed_is_named():
    (finding,) = import_text("shopt -s nullglob\ntorchrun t.py *.none").findings
    assert "shopt -s nullglob" in finding.explanation


@pytest.mark.parametrize("separators", [",", ", ", " ", ""])
def test_fields_are_split_as_bash_splits_them(tmp_path, separators):
    texts = ["".join(letters) for count in (0, 1, 4) for letters in product("a ,", repeat=count)]
    steps = (f'V=\'{text}\'; read -ra G <<< "$V"; read -r a b <<< "$V"' for text in texts)
    collect = '; S+=("${G[@]}" / "$a" "$b" / $V /)\n'
    text = f"IFS='{separators}'\n" + collect.join(steps) + collect + 'torchrun "${S[@]}"'
    assert [list(import_text(text).settings.command[1:])] == bash_passes(text, tmp_path)


@pytest.mark.parametrize("zone", ["", "export TZ=Asia/Shanghai;"])
@pytest.mark.parametrize("options", ["+%Y%m%d_%H%M%S", "+'%F %T %z'", "-u +%s.%-d%j%y", "+%b%d"])
def test_the_date_is_what_date_prints_at_the_time_of_the_import(tmp_path, zone, options):
    moment, english = 1_700_000_000, {"LC_ALL": "C"}
    text = f'{zone} torchrun "$(date {options})"'
    imported = import_text(text, time=moment, variables=english)
    pinned = text.replace("date ", f"date -d @{moment} ")
    assert [list(imported.settings.command[1:])] == bash_passes(pinned, tmp_path, env=english)


def test_the_date_is_now_and_is_unknown_for_a_script_that_has_run():
    before = int(time.time())
    assert before <= int(import_text("torchrun $(date +%s)").settings.command[1]) <= time.time()
    assert import_text("torchrun $(date +%s)", time=None).settings.command[1] == "⟨$(date +%s)⟩"
