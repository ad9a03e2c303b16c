"""Offers to resume an interrupted run, and makes each fix go on from the last good checkpoint."""

from contextlib import suppress
from dataclasses import replace

from ...triage.checkpoints.inspection import Step, inspect, step_number
from ...triage.checkpoints.pickle_globals import unknown
from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, Fix
from ...triage.core.numbers import count
from ...triage.core.roles import Role
from ..frameworks import framework_of
from ..frameworks.fixes import as_manual, distinct, with_before_values
from ..frameworks.launched import LaunchedFramework
from ..host.small_files import exists
from ..monitoring.metrics.progress import latest_step
from ..monitoring.saved_steps import last_good_checkpoint, newest_checkpoint
from ..options.config import Config
from ..outputs.checkpoints import ResumeSource, resume_changes, resume_source
from ..runs.problems import divergence_of
from ..runs.record import Run
from ..settings.variables import ALLOW_GLOBALS
from .post_mortem import OOM_KILL

# A checkpoint does not fit a run in which one of these differs.
_BINDING = (Role.MODEL, Role.GPU_COUNT, Role.NODE_COUNT, Role.LORA_RANK, Role.RESUME)


def with_asked_resumes(
    findings: tuple[Finding, ...], run: Run, config: Config
) -> tuple[Finding, ...]:
    """Offers Resume for a run that was killed, stalled or lost, and fills in what remedies ask."""
    if findings and _was_interrupted(findings[0]):
        cause = findings[0]
        if not any(fix.resume == "newest" and not fix.changes for fix in cause.fixes):
            fixes = (*cause.fixes, Fix("Resume", "", "safe", resume="newest"))
            findings = (replace(cause, fixes=fixes), *findings[1:])
    return tuple(
        replace(item, fixes=distinct(_as_asked(fix, run, config) for fix in item.fixes))
        for item in findings
    )


def _was_interrupted(cause: Finding) -> bool:
    return cause.kind in {"interrupted", "stall"} or cause.id == OOM_KILL


def _as_asked(fix: Fix, run: Run, config: Config) -> Fix:
    """Leaves `newest` to `with_resuming`, which every fix goes through."""
    if fix.safety == "manual" or not fix.resume:
        return fix
    if fix.resume == "newest":
        is_only_resume = not (fix.changes or fix.env or fix.packages)
        return _plain_resume(fix, run, config) if is_only_resume else fix
    try:
        changes = _from_scratch(config) if fix.resume == "never" else _from_earlier(config)
    except UserError as error:
        return as_manual(fix, str(error))
    return replace(fix, changes={**fix.changes, **changes})


def _plain_resume(fix: Fix, run: Run, config: Config) -> Fix:
    with suppress(UserError):
        if step := last_good_checkpoint(run):
            resume_changes(config, step.path)
            return replace(fix, title=f"Resume from step {step.number:,}", only_resumes=True)
    return replace(fix, title="Start it again")


def _from_scratch(config: Config) -> dict[str, str | None]:
    source, spec = resume_source(config), config.spec.checkpoints
    if source and not source.option and spec and spec.afresh:
        return dict(spec.afresh)
    if not config.is_set(Role.RESUME):
        raise UserError("Which option makes it resume is not known.")
    conditions = spec.named_if if spec and spec.named_if else {}
    return {config.name(Role.RESUME): None, **dict.fromkeys(filter(config.is_set, conditions))}


def _from_earlier(config: Config) -> dict[str, str | None]:
    """Returns the changes for the newest complete checkpoint beside the one that did not load."""
    if not (source := resume_source(config)):
        raise UserError("Which checkpoint it tried to load is not known.")
    tried = step_number(source.path) if exists(source.path) else None
    steps = [
        step
        for step in inspect(source.path.parent).steps
        if not step.problem
        and step.path.parent == source.path.parent
        and step.path != source.path
        and (tried is None or step.number < tried)
    ]
    if not steps:
        raise UserError(f"{source.path.parent} holds no complete checkpoint before that one.")
    return resume_changes(config, max(steps, key=lambda step: step.number).path)


def with_resuming(findings: tuple[Finding, ...], run: Run, config: Config) -> tuple[Finding, ...]:
    """Adds the resume to each fix, unless the fix changes what the checkpoint depends on."""
    if all(fix.safety == "manual" for item in findings for fix in item.fixes):
        return findings
    step, last_step, changes = last_good_checkpoint(run), latest_step(run), None
    with suppress(UserError):  # the fix then says that it starts from scratch
        changes = step and resume_changes(config, step.path)
    from_scratch: dict[str, str | None] = {}
    if not step and divergence_of(run.problems) and newest_checkpoint(run):
        with suppress(UserError):  # some frameworks would take a spoiled one by themselves
            from_scratch = _from_scratch(config)
    binding = set(map(config.name, _BINDING))

    allowing = _allow_list_fix(config, step) if step and changes is not None else None

    def resumed(fix: Fix, cause: Finding) -> list[Fix]:
        if fix.safety == "manual" or fix.resume in {"earlier", "never"}:
            return [fix]
        if binding & {*fix.changes, *fix.env} or (cause.kind == "checkpoint" and not fix.resume):
            return [fix]
        if not step or changes is None:
            lost = (
                f"It starts from scratch, so all {count(last_step, 'step')} are lost."
                if last_step
                else ""
            )
            fix = replace(fix, detail=f"{fix.detail} {lost}".strip())
            if not from_scratch:
                return [fix]
            fresh = with_before_values(
                replace(fix, changes={**fix.changes, **from_scratch}), config
            )
            return [replace(fresh, patch=fix.patch)]
        detail = f"{fix.detail} {_about_resuming(step, last_step)}".strip()
        resuming = replace(fix, changes={**fix.changes, **changes}, detail=detail)
        choices = [resuming]
        if allowing and cause.kind != "unsafe-pickle" and fix is _first_applicable(cause):
            choices.insert(0, _with_allow_list(resuming, allowing))
        # The user's own files should not be patched to resume from one run's checkpoint.
        return [replace(with_before_values(item, config), patch=fix.patch) for item in choices]

    return tuple(
        replace(item, fixes=tuple(choice for fix in item.fixes for choice in resumed(fix, item)))
        for item in findings
    )


def _first_applicable(cause: Finding) -> Fix | None:
    return next((fix for fix in cause.fixes if fix.safety != "manual"), None)


def _allow_list_fix(config: Config, step: Step) -> Fix | None:
    """Returns the fix without which the script's own `torch.load` would refuse its checkpoint."""
    from ..checks.resume_rules import check_resuming  # these are slow to load
    from .load_call import always_uses_the_default

    framework, settings = framework_of(config.settings), config.settings
    script = framework.source(settings) if isinstance(framework, LaunchedFramework) else None
    if not script or not always_uses_the_default(script, settings.folder):
        return None
    checked = check_resuming(config, ResumeSource(step.path, None))
    fix = next((item.fixes[0] for item in checked if item.id == "resume-refused"), None)
    # Names that may run code are trusted one by one, and never as a part of another fix.
    return fix if fix and not unknown(fix.env[ALLOW_GLOBALS].split(",")) else None


def _with_allow_list(fix: Fix, allowing: Fix) -> Fix:
    return replace(
        fix,
        title=f"{fix.title}, and let torch load the checkpoint",
        detail=f"{fix.detail} PyTorch 2.6 and newer would refuse that file. {allowing.detail}",
        safety="needs-trust",
        env={**fix.env, **allowing.env},
        only_resumes=False,
    )


def _about_resuming(step: Step, last_step: int | None) -> str:
    # Tune numbers its checkpoints, and not their steps.
    if last_step is None or last_step < step.number or step.path.name.startswith("checkpoint_0"):
        return f"It resumes from {step.path.name}."
    lost = last_step - step.number
    verb = "is" if lost == 1 else "are"
    return f"It resumes from {step.path.name}, so {count(lost, 'step')} {verb} lost."
