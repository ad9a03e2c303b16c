"""Finds the settings that a model's suggestions are about, and makes fixes ready for them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ....triage.core.findings import Finding
from ....triage.parsing.log import Log
from ...backends import backend_of
from ...checks.runner import Scope
from ...frameworks.resolver import resolve
from ...options.config import Config
from ...runs.record import Run
from ...settings import Settings
from ..picked import Picked
from ..resume_fixes import with_resuming
from ..script_runs import as_its_trainer, for_its_script, patcher_of
from ..shown_release import for_shown_release

Findings = tuple[Finding, ...]


class Target(NamedTuple):
    config: Config
    scope: Scope  # how much the checks may look at
    complete: Callable[[Findings], Findings] = tuple  # adds what a launch of their fixes needs


def target_of_run(run: Run, *, resumes: bool = True) -> Target:
    patcher = patcher_of(run.settings)
    trainer = as_its_trainer(run, patcher)
    config = resolve(trainer.settings)

    def complete(findings: Findings) -> Findings:
        findings = patcher.with_patches(findings) if patcher else findings
        findings = with_resuming(findings, trainer, config) if resumes else findings
        return for_its_script(findings, run.settings, patcher)

    scope: Scope = "machine" if resumes and not run.policy.is_queued else "files"
    return Target(config, scope if backend_of(run.settings).is_local else "options", complete)


def target_of_log(settings: Settings, logs: Sequence[Log], picked: Picked | None) -> Target:
    """A command from a log may be a stranger's, so nothing that it names is read or run."""
    if picked and picked.run and picked.run.settings == settings:
        return target_of_run(picked.run, resumes=False)  # the log need not be that run's
    config = for_shown_release(resolve(settings, "command"), list(logs))
    return Target(picked.with_installed_options(config) if picked else config, "command")
