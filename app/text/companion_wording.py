"""Words the status of a companion."""

from ...launcher.actions.companion_status import CompanionStatus

_STATUSES = {
    "waiting": "not started yet",
    "not-started": "not started",
    "timed-out": "not ready in time",
    "taken": "not started, since its port is taken",
}


def companion_status(item: CompanionStatus) -> str:
    text = _STATUSES.get(item.status, item.status)
    is_listening = item.status == "ready" and item.state.port
    return f"{text} on port {item.state.port}" if is_listening else text


def companion_line(item: CompanionStatus) -> str:
    return f"companion {item.companion.name}: {companion_status(item)}; log: {item.log}"
