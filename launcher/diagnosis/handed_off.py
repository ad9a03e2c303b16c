"""Says where the work of a run went, which exited before that had ended."""

from ...triage.core.findings import Finding, Fix
from ..checks.hand_off_rules import hand_off_findings
from ..frameworks.resolver import resolve
from ..monitoring.handed_off import destination_of
from ..runs.record import Run

_MOST_IDS = 10


def handed_off_finding(run: Run) -> Finding:
    """Its fixes are all manual, since a relaunch would do the work twice."""
    explanation = (
        "The command exited without waiting for it, so Trainmedic does not know how it ends, and "
        "Stop does not reach it."
    )
    if not (destination := destination_of(run)):  # its script has been edited since
        title = "The work was handed off"
        return Finding("handed-off", "incomplete", "warning", title, explanation, source="run")
    receiver, ids = destination
    look_ups = dict.fromkeys(receiver.look_up.replace("ID", id) for id in ids[:_MOST_IDS] or ["ID"])
    rows = "\n".join(look_ups)
    fixes = [Fix("See how it does", f"```\n{rows}\n```", "manual")]
    for warning in hand_off_findings(resolve(run.settings, "command")):
        fixes += [Fix("Next time, wait for it", warning.fixes[0].detail, "manual")]
    named = f", as {', '.join(ids[:_MOST_IDS])}" if ids else ""
    return Finding(
        "handed-off",
        "incomplete",
        "warning",
        f"The work went to {receiver.name}{named}",
        explanation,
        fixes=tuple(fixes),
        source="run",
        values={"receiver": receiver.name, "ids": " ".join(ids)},
    )
