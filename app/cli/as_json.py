"""The public JSON. Fields may be added, never removed or changed."""

from typing import Any

from ...launcher.reports import Report, fix_outcome
from ...launcher.runs.record import Run
from ...launcher.settings import Settings
from ...launcher.withheld import without_secrets
from ...triage.findings import Evidence, Finding, Fix
from ...triage.secrets import Masker
from .output import SCHEMA

Json = dict[str, Any]

_mask = Masker()


def report_json(report: Report) -> Json:
    settings = report.settings and without_secrets(report.settings)
    return {
        "schema": SCHEMA,
        "findings": [finding_json(finding) for finding in report.findings],
        "command": settings and list(settings.command),
        "env": dict(settings.env) if settings else {},
    }


def run_json(run: Run, findings: tuple[Finding, ...]) -> Json:
    return {
        "schema": SCHEMA,
        "id": run.id,
        "name": run.name,
        "status": run.status,
        "exit_code": run.exit_code,
        "command": list(run.settings.command),
        "env": {**run.settings.env, **run.added_env},
        "folder": run.settings.folder,
        "log": str(run.log),
        "parent": run.parent,
        "fix_outcome": fix_outcome(run, findings),
        "findings": [finding_json(finding) for finding in findings],
    }


def finding_json(finding: Finding) -> Json:
    return {
        "id": finding.id,
        "kind": finding.kind,
        "severity": finding.severity,
        "title": _mask(finding.title),
        "explanation": _mask(finding.explanation),
        "evidence": finding.evidence and _evidence(finding.evidence),
        "knock_on": [_evidence(evidence) for evidence in finding.knock_on],
        "fixes": [_fix(fix) for fix in finding.fixes],
    }


def _evidence(evidence: Evidence) -> Json:
    text = _mask(evidence.text)
    return {"line": evidence.line, "text": text, "worker": evidence.worker, "file": evidence.file}


def _fix(fix: Fix) -> Json:
    return {
        "title": _mask(fix.title),
        "detail": _mask(fix.detail),
        "safety": fix.safety,
        "changes": dict(fix.changes),
        "env": dict(fix.env),
        "before": dict(fix.before),
        "command": fix.command and list(without_secrets(Settings(fix.command)).command),
        "remaining": [finding_json(finding) for finding in fix.remaining],
    }
