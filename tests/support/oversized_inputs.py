"""Small inputs that stand for huge ones, each with the command that must refuse it."""

import json
import shlex
import sys
from pathlib import Path
from typing import NamedTuple


class Oversized(NamedTuple):
    files: dict[str, str]
    command: str
    refusal: str  # a part of what the command prints

    def prepared(self, folder):
        """Writes the files, and returns the arguments. The data folder must be `folder / "home"`."""
        for name, text in self.files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        return shlex.split(self.command.replace("PYTHON", sys.executable))


def levels(first, following, count=30):
    """Returns lines of which each refers to the one before it, as `{last}`."""
    lines = (following.format(own=f"a{at}", last=f"a{at - 1}") for at in range(1, count))
    return "\n".join([first, *lines]) + "\n"


ANCHORS = levels("a0: &a0 [x, x]", "{own}: &{own} [*{last}, *{last}, *{last}]")
MERGES = levels("a0: &a0 {k: 1}", "{own}: &{own} {{<<: [*{last}, *{last}, *{last}]}}")
REFERENCES = levels("a0: ''", "{own}: '" + "${{{last}}}" * 4 + "'", 18)
HYDRA_PROGRAM = (
    "import hydra\n@hydra.main(config_path='conf', config_name='main')\ndef main(cfg): ...\n"
)
CHECK = "check --settings-only"
MANY_VALUES = "over 100,000 values"
TOO_DEEP = "more than 64 levels deep"


def config(text, refusal, name="a.yaml"):
    return Oversized({name: text}, f"{CHECK} -- swift sft {name}", refusal)


def hydra(files, refusal):
    files = {f"conf/{name}.yaml": text for name, text in files.items()}
    return Oversized({**files, "train.py": HYDRA_PROGRAM}, f"{CHECK} -- PYTHON train.py", refusal)


CONFIGS = {
    "nested anchors": config(ANCHORS, MANY_VALUES),
    "nested merge keys": config(MERGES, MANY_VALUES),
    "merge keys that only PyYAML's own parser takes": config(
        "%YAML 1.3\n---\n" + MERGES, MANY_VALUES
    ),
    "an anchor inside itself": config("a: &a {b: *a}", "&a contains itself"),
    "one long text, many aliases": config(
        f"a: &a {'x' * 500_000}\nb: [{'*a, ' * 50_000}]", "10,000,000 characters"
    ),
    "deep through aliases": config(levels("a0: &a0 []", "{own}: &{own} [*{last}]", 99), TOO_DEEP),
    "deep YAML": config("a: " + "[" * 400_000, TOO_DEEP),
    "1 MiB of YAML values": config("a:\n" + "- 1\n" * 260_000, MANY_VALUES),
    "a number in base 60": config("a: 1" + ":1" * 400_000, "over 1,000 digits"),
    "a file of 2 MiB": config("#" * (2 << 20), "at most 1 MiB"),
    "deep JSON": config('{"a":' * 500 + "1" + "}" * 500, TOO_DEEP, "a.json"),
    "very deep JSON": config("[" * 400_000, "nested too deeply", "a.json"),
    "one long key, many values": config(
        json.dumps({"k" * 400_000: dict.fromkeys(map(str, range(40_000)), 1)}),
        "10,000,000 characters",
        "a.json",
    ),
    "deep TOML": config("a = " + "[" * 400_000, "It is invalid", "a.toml"),
    "a long dotted TOML key": config("a." * 400_000 + "a = 1", "It is invalid", "a.toml"),
    "merge keys for TRL": Oversized(
        {"a.yaml": MERGES}, f"{CHECK} -- trl sft --config a.yaml", MANY_VALUES
    ),
    "merge keys for LLaMA-Factory": Oversized(
        {"a.yaml": MERGES}, f"{CHECK} -- llamafactory-cli train a.yaml", MANY_VALUES
    ),
    "merge keys for a script": Oversized(
        {"a.yaml": MERGES, "train.py": ""},
        f"{CHECK} -- PYTHON train.py --config a.yaml",
        MANY_VALUES,
    ),
}

HYDRA_FOLDERS = {
    "anchors in an included config": hydra(
        {"main": "defaults: [other]", "other": ANCHORS}, MANY_VALUES
    ),
    "a config of 20,000 values": hydra({"main": "a:\n" + "- 1\n" * 20_000}, "over 5,000 values"),
    "each config includes the next twice": hydra(
        {
            "main": "defaults: [c0]",
            **{f"c{at}": f"defaults: [c{at + 1}@a, c{at + 1}@b]" for at in range(30)},
            "c30": "x: 1",
        },
        "over 200 configs",
    ),
    "references that a merge follows": hydra(
        {"main": "defaults: [other, _self_]\na17: {x: 1}", "other": REFERENCES},
        "over 500 references",
    ),
}


def script(text, refusal="too much work"):
    return Oversized({"run.sh": f"{text}\npython train.py\n"}, f"{CHECK} --script run.sh", refusal)


def looped(body):
    return f"for i in {{1..199}}; do for j in {{1..199}}; do {body}; done; done"


LONG = "X=a; for i in {1..17}; do X=$X$X; done\n"
LIST = "A=({1..4000})\n"
TOO_LONG = "too long for any command"
SCRIPTS = {
    "a value put into itself": script("X=aa; for i in {1..9}; do X=${X//a/$X}; done", TOO_LONG),
    "forty lists in braces": script("echo " + "{a,b}" * 40, "more than 5,000 words"),
    "lists in braces before a long word": script("echo " + "{a,b}" * 12 + "x" * 100_000),
    "a value doubled": script("X=a; while true; do X=$X$X; done", TOO_LONG),
    "a value appended to": script(LONG + looped("Y+=$X"), TOO_LONG),
    "an array doubled": script('A=(a); while true; do A=("${A[@]}" "${A[@]}"); done'),
    "a long value in each item": script(LONG + LIST + 'echo "${A[@]/1/$X}"', TOO_LONG),
    "a long separator": script(LONG + looped("IFS=$X$j; echo $i")),
    "nested loops": script(looped(":")),
    "a long command in nested loops": script(looped("echo " + "word " * 5000)),
    "a long argument in nested loops": script(LONG + looped('python a.py "$X$i$j"')),
    "many variables in nested loops": script(
        "for i in {1..20}; do export V$i{1..199}=1; done\n" + looped("ls")
    ),
    "many subshells": script("declare V{1..4000}=1\n" + looped("(:)")),
    "functions that call each other twice": script(
        levels("a0() { :; }", "{own}() {{ {last}; {last}; }}") + "a29"
    ),
    "a function that calls itself": script("f() { f; }; f", "nests too deeply"),
    "eval of itself": script('X=\'eval "$X"\'; eval "$X"', "nests too deeply"),
    "eval of a long text": script("X='#'; for i in {1..17}; do X=$X$X; done\n" + looped("eval $X")),
    "arithmetic that refers to itself twice": script(
        levels("a0=1", "{own}={last}+{last}", 38) + "echo $((a37))"
    ),
    "arithmetic on a long name": script(LONG + looped("((X))")),
    "a pattern replaced in a long value": script(LONG + "Y=${X//*b/c}"),
    "a pattern trimmed in nested loops": script(LONG + looped("Y=${X##*b}")),
    "a slow regular expression": script(f"X={'a' * 199}\n" + looped("[[ $X =~ ^a*a*a*b ]]")),
    "a pattern that walks folders": Oversized(
        {
            **{f"d{at}/file": "" for at in range(10)},
            "run.sh": looped("ls " + "d?/../" * 12) + "\npython train.py",
        },
        f"{CHECK} --script run.sh",
        "too much work",
    ),
    "two long lists, either of which": script(
        "if grep -q a b; then A=({1..70}{a,b}{,,,,,,,,,}); else A=({a,b}{1..70}{,,,,,,,,,}); fi\n"
        * 200
    ),
    "wide printf": script(
        "F=%999s; for i in {1..15}; do F=$F$F; done\n" + looped("printf -v Y $F")
    ),
    "seq in nested loops": script(looped("Y=$(seq 5000 | wc -l)")),
    "deep expansions": script("echo " + "${A:-" * 20_000 + "}" * 20_000, "nests too deeply"),
    "deep subshells": script("( " * 20_000 + ":" + " )" * 20_000, "nests too deeply"),
    "a text that the parser reads again and again": script(")" * 100_000, "too long to parse"),
    "a pipeline without an end": script("a | " * 50_000, "over 2,000 pipes"),
    "many commands": script("".join(f"python a.py --seed {at}\n" for at in range(10_000))),
    "a file of 1 MiB": script(": word\n" * 140_000, "larger than 256 KiB"),
}


def signature(refusal, log="OddError: something odd", **fields):
    table = {"id": "mine", "kind": "config", "match": ["something odd"], "title": "Odd", **fields}
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in table.items())
    files = {"home/signatures/mine.toml": "[[signature]]\n" + "".join(lines), "a.log": log}
    return Oversized(files, "diagnose a.log", refusal)


def template(text, refusal="over 1,000,000 characters"):
    return signature(refusal, explanation=text)


MANY_STEPS = "over 20,000 steps"
SIGNATURES = {
    "nested loops": template(
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", MANY_STEPS
    ),
    "nested loops over a text": template(
        "{% for a in message %}" * 9 + "{% endfor %}" * 9, MANY_STEPS
    ),
    "a macro that calls itself twice": template(
        "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(40) }}",
        MANY_STEPS,
    ),
    "a power": template("{{ 9 ** (9 ** 9) }}", "over 1,000 digits"),
    "a number squared": template(
        "{% set x = 9 %}" + "{% set x = x * x %}" * 40 + "{{ x }}", "over 1,000 digits"
    ),
    "a repeated text": template("{{ 'a' * 3000000000 }}"),
    "a text doubled": template("{% set x = 'a' %}" + "{% set x = x ~ x %}" * 40),
    "a block doubled": template("{% set x = 'a' %}" + "{% set x %}{{ x }}{{ x }}{% endset %}" * 40),
    "a list doubled": template(
        "{% set x = 'a' %}" + "{% set x = [x, x] %}" * 40 + "{{ x }}", MANY_STEPS
    ),
    "a wide filter": template("{{ ['a'] | map('center', 3000000000) | list }}"),
    "a wide method": template("{{ 'a'.zfill(3000000000) }}"),
    "a wide format": template("{{ '%3000000000s' % 'a' }}"),
    "a wide format method": template("{{ '{:{}}'.format('a', 3000000000) }}"),
    "a wide format in a test": template("{{ '%3000000000s' is odd }}"),
    "a slow helper in a loop": template(
        "{% for a in range(9999) %}{{ largest_divisor(99991, 65536) }}{% endfor %}", MANY_STEPS
    ),
    "a text put into itself": template("{% set x = 'a' * 90000 %}{{ x | replace('a', x) }}"),
    "a slow condition on many messages": signature(
        MANY_STEPS,
        "".join(f"OddError: something odd {at}\n" for at in range(200)),
        requires="range(99999) | map('string') | list",
    ),
    "a long template": template("{{ 1 }}" * 100_000, "over 20,000 characters"),
    "a wording with many gaps": signature(
        "takes too long",
        "OddError: something odd " + "a " * 400 + "end",
        match=["something odd" + "{:text}a" * 12 + "{:int} end"],
    ),
    "a file of 2 MiB": signature("larger than 1 MiB", source="a" * (2 << 20)),
}

GROUPS = {"config": CONFIGS, "Hydra": HYDRA_FOLDERS, "script": SCRIPTS, "signature": SIGNATURES}
