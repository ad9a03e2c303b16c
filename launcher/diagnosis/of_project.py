"""Makes a pasted log's fixes apply to the settings of a project's last run."""

from dataclasses import replace

from ...triage.core.findings import Finding
from ...triage.core.framework_facts import framework_facts
from ...triage.parsing.log import Log
from ..backends import backend_of
from ..frameworks import framework_of
from ..frameworks.resolver import resolve
from ..runs.record import Run
from .further_fixes import add_followup_fixes, applicable_first, with_further_fixes
from .picked import Picked
from .recovery import RecoveredSettings
from .script_runs import as_its_trainer, for_its_script, patcher_of
from .source import SourceContext, with_raising_source


class LastRun:
    """The log need not be this run's, so no fix resumes from its checkpoints."""

    def __init__(self, run: Run, picked: Picked) -> None:
        self._launched, self._patcher = run.settings, patcher_of(run.settings)
        trainer = as_its_trainer(run, self._patcher)
        self.config = resolve(trainer.settings)
        self._context = SourceContext(replace(picked, run=trainer).files(), self.config)

    def with_fixes(self, findings: tuple[Finding, ...], logs: list[Log]) -> tuple[Finding, ...]:
        if not findings:
            return findings
        findings = with_raising_source(findings, logs, self._context)
        findings = with_further_fixes(findings, self._launched, logs, self.config, self._context)
        scope = "files" if backend_of(self._launched).is_local else "options"
        findings = add_followup_fixes(findings, self.config, scope)
        findings = self._patcher.with_patches(findings) if self._patcher else findings
        return applicable_first(for_its_script(findings, self._launched, self._patcher))


def why_not_last_run(
    picked: Picked, logs: list[Log], recovered: RecoveredSettings | None
) -> str | None:
    """Returns a sentence where the project has no settings that the log's fixes can apply to."""
    if not (run := picked.run):
        return f"Trainmedic has started no run in `{picked.project}`."
    own = framework_of(as_its_trainer(run, patcher_of(run.settings)).settings)
    if recovered and recovered.has_command:
        logged = framework_of(recovered.config.settings).id
        differs = logged not in {own.id, "script", "hydra", "command"}  # these name no framework
    else:
        logged = next(filter(None, (log.framework for log in logs)), None)
        is_named = any(f"{own.spec.package}/" in log.text for log in logs)
        has_package = logged is not None and framework_facts()[logged].package
        differs = has_package and own.spec.package and logged != own.id and not is_named
    if differs:
        return (
            f"The project's last run, {run.name}, uses {own.title}, but the log is from {logged}."
        )
    return None


def project_note(picked: Picked, logs: list[Log], recovered: RecoveredSettings | None) -> Finding:
    """Says which settings the fixes apply to."""
    why_not = why_not_last_run(picked, logs, recovered)
    if picked.run and not why_not:
        title = f"The fixes apply to the settings of {picked.run.name}"
        explanation = f"That is the newest run in `{picked.project}`. Its id is {picked.run.id}."
        return Finding("project-settings", "config", "info", title, explanation, source="run")
    sentences = [why_not or ""]
    if recovered and recovered.has_command:
        sentences.append("The fixes apply to the command that the log shows.")
    else:
        sentences.append("Make the changes in your own script, or launch it from Trainmedic once.")
    if not picked.environment:
        sentences.append("Pick an interpreter too, so that installed packages can be read.")
    title = "The project has no settings for these fixes"
    explanation = " ".join(sentences)
    return Finding("no-project-settings", "config", "info", title, explanation, source="run")
