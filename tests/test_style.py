"""Holds the habits that are easy to lose: plain words, and facts in fields instead of titles."""

import ast
import re
from functools import cache
from pathlib import Path
from typing import get_args

from trainmedic.app.text.wording import KINDS
from trainmedic.launcher.options.spec import framework_specs
from trainmedic.triage.core.findings import Kind
from trainmedic.triage.core.roles import Role, role_words
from trainmedic.triage.engines.signatures.catalogue import built_in

ROOT = Path(__file__).parent.parent
UNPLAIN = re.compile(
    r"(?i)\b(?:mend(?:s|ed)?|(?<!segmentation )faults?(?! handler)|by hand|knock-on errors?|afresh"
    r"|cut (?:short|off)|(?<!there )is no (?!longer|more)\w+"
    r"|(?:GPUs|responses?|GB|GiB|prompts|tokens|sequences) an? (?:GPU|node|prompt|step))\b"
)


@cache
def nodes():
    paths = (path for top in ("app", "launcher", "triage") for path in (ROOT / top).rglob("*.py"))
    return [
        (str(path.relative_to(ROOT)), node)
        for path in paths
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    ]


def files_with(is_wanted):
    return {name for name, node in nodes() if is_wanted(node)}


def test_what_users_read_is_in_plain_words():
    texts = [node.value for _, node in nodes() if isinstance(node, ast.Constant)]
    for signature in built_in().signatures:
        texts += [signature.title, signature.explanation]
        texts += [text for remedy in signature.remedies for text in (remedy.title, remedy.detail)]
    for spec in framework_specs():
        texts += [f"{field.label}. {field.help} {field.caveat}" for field in spec.fields]
        texts += [f"{preset.title}. {preset.about}" for preset in spec.presets]
    pages = (page for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
    texts += [re.sub(r"`.*?`", "", page.read_text()) for page in pages]
    assert [
        found.string[max(0, found.start() - 30) : found.end()]
        for text in texts
        if (found := UNPLAIN.search(" ".join(str(text).split())))
    ] == []


def test_every_kind_and_every_role_has_words():
    assert (set(KINDS), set(role_words())) == (set(get_args(Kind)), set(Role))


def test_no_code_decides_by_a_title_or_by_a_buttons_text():
    def is_wording(node):
        return re.search(r"(?:\.title|button\.text\(\))$", ast.unparse(node))

    def reads_wording(node):
        if isinstance(node, ast.Compare):
            return any(map(is_wording, [node.left, *node.comparators]))
        is_string_test = isinstance(node, ast.Attribute) and node.attr in {
            "startswith",
            "endswith",
            "replace",
        }
        return is_string_test and is_wording(node.value)

    assert files_with(reads_wording) == set()


def test_only_the_backend_and_what_edits_or_prints_settings_know_a_ray_address():
    assert files_with(lambda node: getattr(node, "attr", None) == "ray_address") == {
        "launcher/backends/ray/__init__.py",
        "launcher/actions/public_json.py",
        "launcher/checks/cluster_rules.py",
        "launcher/options/runtime_env.py",
        "launcher/scripts/cluster_jobs.py",
        "launcher/scripts/import_json.py",
        "launcher/scripts/import_notes.py",
        "launcher/settings/secret_placeholders.py",
        "app/cli/given_settings.py",
        "app/window/pages/new_run/import_panel.py",
        "app/window/pages/new_run/run_policy_card.py",
    }


def test_no_rule_passes_a_role_as_plain_text():
    """The Config would take it for an option's name, and the rule could never fire."""

    def passes_text(node):
        is_getter = isinstance(node, ast.Call) and re.match(
            r"config\.|set_option$", ast.unparse(node.func)
        )
        return is_getter and any(getattr(item, "value", None) in list(Role) for item in node.args)

    assert files_with(passes_text) == set()


def test_no_conditional_expression_is_chained():
    def is_chained(node):
        return isinstance(node, ast.IfExp) and ast.IfExp in (type(node.body), type(node.orelse))

    assert files_with(is_chained) == set()
