import pytest
from support.command_line import trainmedic
from support.logs import VERL_ONE_GPU, findings_of, traceback

from trainmedic.launcher.diagnosis.own_signatures import catalogue, own_folder, save
from trainmedic.triage.engines.signatures.suggest import message_of, wording_for
from trainmedic.triage.parsing.patterns import Pattern

GOOD = """\
format = 1

[[signature]]
id = "judge-down"
kind = "access"
match = ["judge {name:word} did not answer"]
title = "The judge {{ name }} is down"

[[signature.remedy]]
title = "Restart it"
"""
LOG = traceback("OddError: judge j7 did not answer")


def write(text, name="mine.toml", encoding="utf-8"):
    own_folder().mkdir(parents=True, exist_ok=True)
    (own_folder() / name).write_bytes(text.encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_signature_in_the_folder_is_used(encoding):
    write(GOOD.replace("\n", "\r\n"), encoding=encoding)
    (finding,) = findings_of(LOG)
    assert (finding.kind, finding.title) == ("access", "The judge j7 is down")
    assert [fix.title for fix in finding.fixes] == ["Restart it"]


def test_it_outranks_a_built_in_one_on_the_same_message():
    write(GOOD.replace("judge {name:word} did not answer", "by infer_tp: {name:int}"))
    assert findings_of(VERL_ONE_GPU)[0].id == "judge-down"


def test_it_is_found_in_the_middle_of_a_long_log(tmp_path):
    write(GOOD)
    chatter = "loading shard of the corpus\n" * 150_000
    (tmp_path / "long.log").write_text(f"{chatter}judge j7 did not answer\n{chatter}")
    finding = trainmedic("diagnose", "--json", tmp_path / "long.log").json["findings"][0]
    assert (finding["id"], finding["evidence"]["line"]) == ("judge-down", 150_001)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("[[signature]]", "[[signature]", "line 3"),
        ("format = 1", "format = 2", "Upgrade"),
        ("[[signature]]", "[signature]", "no `[[signature]]`"),
        ('kind = "access"', 'kind = "acess"', "'acess' is none of"),
        ('kind = "access"', 'kind = "access"\nother_kinds = ["dta"]', "'dta' is none of"),
        ('kind = "access"', "", "`kind` is missing"),
        ('kind = "access"', 'kind = "access"\ncolour = "red"', "`colour` is not a field"),
        ('["judge {name:word} did not answer"]', '"judge did not"', "`match` must be a list"),
        ("judge {name:word} did not answer", "{a:int} x", "6 fixed characters"),
        ("{name:word}", "{name:blob}", "unknown type"),
        ("{{ name }}", "{{ name", "TemplateSyntaxError"),
        ('"Restart it"', "3", "`title` must be text"),
        ('"Restart it"', '"Restart it"\nset = { speed = "1" }', "`speed` is not a role"),
    ],
)
def test_a_broken_one_is_reported_and_spoils_nothing(old, new, complaint):
    write(GOOD.replace(old, new))
    write(GOOD.replace("judge-down", "other").replace("judge {", "referee {"), "other.toml")
    cause, skipped = findings_of(VERL_ONE_GPU)
    assert cause.kind == "parallel-divisibility"
    assert (skipped.id, skipped.severity) == ("broken-signature", "info")
    assert "mine.toml" in skipped.explanation
    assert complaint in skipped.explanation
    assert findings_of("referee r1 did not answer")[0].id == "other"


@pytest.mark.parametrize("title", ["{{ nobody }}", "{{ name.__class__.__mro__ }}"])
def test_a_template_that_fails_late_leaves_the_plain_exception(title):
    write(GOOD.replace("{{ name }}", title))
    assert [item.id for item in findings_of(LOG)] == ["unrecognised-exception", "broken-signature"]


def test_saving_never_replaces_another():
    table = {"id": "Judge down!", "kind": "access", "match": ['say "no" \\ twice'], "title": "t"}
    assert [save(table).name, save(table).name] == ["judge-down.toml", "judge-down-2.toml"]
    own = [item for item in catalogue().signatures if item.is_users]
    assert [item.patterns[0].template for item in own] == table["match"] * 2
    assert (own_folder() / "judge-down.toml").read_text().startswith("format = 1")


def test_the_command_line_searches_and_reports_problems():
    write(GOOD)
    listed = trainmedic("signatures", "--json", "JUDGE", "restart", "yours")
    assert (listed.status, [row["id"] for row in listed.json["signatures"]]) == (0, ["judge-down"])
    write("nonsense", "bad.toml")
    listed = trainmedic("signatures", "judge-down")
    assert listed.status == 1
    assert "judge … did not answer" in listed.out
    assert "bad.toml" in listed.err


def test_a_drafted_wording_also_matches_the_next_run():
    line = "\x1b[36m(Judge pid=3)\x1b[0m OddError: shard 12 of /data/a/b.bin is {{bad}} by 0.5"
    pattern = Pattern(wording_for(message_of(line)))
    ((_, _, values),) = pattern.search("shard 7 of /srv/x/y.bin is {{bad}} by 11.25")
    assert values == {"n1": 7, "n2": 11.25}
