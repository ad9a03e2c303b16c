"""Walks every known bad combination. `-k ID` runs one."""

from dataclasses import replace

import pytest
from packaging.specifiers import SpecifierSet
from support.checking import write_files
from support.logs import findings_of
from support.shell_runs import ended

from trainmedic.launcher.actions.report import run_report
from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.checks import combination_rules
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.host.gpus import Gpu, GpuSnapshot, GpuState, Reading
from trainmedic.launcher.settings import Settings
from trainmedic.launcher.settings.requirements import is_requirement
from trainmedic.triage.core.combinations import combinations

BY_ID = {item.id: item for item in combinations()}
each_combination = pytest.mark.parametrize("item", combinations(), ids=lambda item: item.id)
GPUS = ("NVIDIA GeForce RTX 5090", "NVIDIA H20", "Tesla T4")
WSL = "Platform: Linux-5.15.167.4-microsoft-standard-WSL2-x86_64"
LINUX = "Platform: Linux-5.15.0-122-generic-x86_64"
REPORTED = {"nccl": "NCCL version {}", "cublas": "nvidia-cublas-cu12=={}"}


def version(limits, *, is_inside):
    allowed = SpecifierSet(limits)
    edges = [part.version for part in allowed]
    candidates = (f"{text}.0" if "." not in text else text for text in [*edges, "0.1", "999"])
    padded = (text if text.count(".") > 1 else f"{text}.0" for text in candidates)
    return next(text for text in padded if allowed.contains(text) == is_inside)


def facts(item, wrong=None):
    """Returns an environment report in which all of its conditions hold, except one."""
    rows = [
        REPORTED.get(name, name + "=={}").format(version(limits, is_inside=name != wrong))
        for name, limits in item.versions.items()
    ]
    if item.gpus:
        rows += ["GPU 0: NVIDIA H200"] if wrong == "gpus" else [f"GPU 0: {name}" for name in GPUS]
    if item.wsl:
        rows.append(LINUX if wrong == "wsl" else WSL)
    return "\n".join(rows)


def cause(item, report):
    return findings_of(f"{report}\n{' '.join(item.signs[:1])}\n\n{item.example}")[0]


def named_by(finding):
    return {finding.values.get(key) for key in ("combination", "possible_combination")}


def test_the_table_is_sound():
    assert len(BY_ID) == len(combinations()) >= 14
    for item in combinations():
        assert item.versions or item.gpus or item.wsl, item.id
        assert all(source.startswith("https://") for source in item.sources), item.id
        assert all(is_requirement(text) for way in item.fixes for text in way.install), item.id
        assert all(way.safety != "manual" for way in item.fixes if way.env), item.id


@each_combination
def test_where_all_fits_its_fix_comes_first(item):
    finding = cause(item, facts(item))

    assert finding.values["combination"] == item.id
    assert (finding.kind, finding.fixes[0].title) == (item.kind, item.fixes[0].title)
    assert finding.versions.keys() == item.versions.keys()
    assert item.sources[0] in finding.explanation
    assert "does not show" not in finding.explanation


@each_combination
def test_any_one_condition_rules_it_out(item):
    conditions = [*item.versions, *(["gpus"] if item.gpus else []), *(["wsl"] if item.wsl else [])]
    assert [
        name for name in conditions if item.id in named_by(cause(item, facts(item, name)))
    ] == []


@each_combination
def test_another_error_on_that_machine_is_not_blamed_on_it(item):
    text = f"{facts(item)}\n{' '.join(item.signs)}\nKeyError: 'prompt'"
    assert item.id not in named_by(findings_of(text)[0])


@each_combination
def test_what_the_log_does_not_show_is_said(item):
    finding = cause(item, "")

    if item.unconfirmed == "apply":
        assert finding.values["combination"] == item.id
        assert "The log does not show" in finding.explanation
    elif item.unconfirmed == "suggest":
        if not (item.signs or item.in_traceback):  # then the symptom alone is too common
            assert item.id not in named_by(finding)
            finding = cause(item, facts(item).partition("\n")[0])
        assert finding.values["possible_combination"] == item.id
        assert "The log does not show" in finding.fixes[1].detail
    else:
        assert item.id not in named_by(finding)


def use_gpus(monkeypatch, *names):
    gpus = (Gpu(at, f"GPU-{at}", name, 32 << 30) for at, name in enumerate(names))
    found = GpuSnapshot([GpuState(gpu, Reading(0, 0, 20), ()) for gpu in gpus])
    monkeypatch.setattr(combination_rules, "recent_snapshot", lambda: found)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_a_paste_is_never_held_against_this_machines_gpus(monkeypatch):
    use_gpus(monkeypatch, GPUS[0], GPUS[0])
    item = BY_ID["nccl-2.25-on-rtx-50"]

    assert "combination" not in cause(item, "NCCL version 2.25.1").values


def test_a_run_is_held_against_its_packages_and_its_gpus(environment, tmp_path, monkeypatch):
    use_gpus(monkeypatch, GPUS[0], GPUS[0])
    environment.add("nvidia-nccl-cu12", "2.25.1")
    write_files(tmp_path, {"train.py": "raise RuntimeError('NCCL error: unhandled cuda error')"})
    run = ended(start(Launch(Settings((environment.python, "train.py"), str(tmp_path)))))

    finding = run_report(run).findings[0]

    assert finding.versions == {"nccl": "2.25.1"}
    assert finding.fixes[0].title == BY_ID["nccl-2.25-on-rtx-50"].fixes[0].title


def test_the_checks_warn_only_where_the_run_would_meet_it(tmp_path, monkeypatch):
    settings = Settings(("python", "train.py"), str(tmp_path))

    def warnings(version, *names, gpus=None):
        use_gpus(monkeypatch, *names)
        config = resolve(replace(settings, gpus=gpus), "command")
        found = combination_rules.combination_findings(config, {"nvidia-nccl-cu12": version})
        return [(item.severity, item.versions) for item in found]

    assert warnings("2.25.1", GPUS[0], GPUS[0]) == [("warning", {"nccl": "2.25.1"})]
    assert warnings("2.26.2", GPUS[0], GPUS[0]) == []
    assert warnings("2.25.1", GPUS[0]) == []
    assert warnings("2.25.1", GPUS[0], GPUS[0], gpus=(1,)) == []
    assert warnings("2.25.1", GPUS[1], GPUS[1]) == []
