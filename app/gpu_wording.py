"""Cards and their processes as rows of text, for the window and the terminal."""

from ..launcher.gpu_watch import Tenant
from ..launcher.gpus import Card, Reading
from ..triage.numbers import size

CARD_COLUMNS = ("GPU", "Use", "Memory", "Power", "Heat", "State")
TENANT_COLUMNS = ("Process", "GPU", "Memory", "Owner", "Run")

_NO_READING = "-"


def card_row(card: Card, reading: Reading, last_xid: int | None = None) -> tuple[str, ...]:
    def shown(value: float | None, unit: str) -> str:
        return _NO_READING if value is None else f"{value:.0f}{unit}"

    used, xid = reading.memory_bytes, reading.xid or last_xid
    memory = (
        _NO_READING if used is None else f"{used / (1 << 30):.1f} of {size(card.memory_bytes or 0)}"
    )
    state = (
        "lost"
        if reading.is_silent
        else f"Xid {xid}"
        if xid
        else f"slowed by {reading.throttled_by}"
        if reading.throttled_by
        else "ok"
    )
    use, power, heat = (
        shown(reading.use_percent, "%"),
        shown(reading.power_watts, " W"),
        shown(reading.celsius, " °C"),
    )
    return f"{card.index}  {card.name or ''}", use, memory, power, heat, state


def tenant_row(tenant: Tenant) -> tuple[str, ...]:
    memory = "unknown" if tenant.memory_bytes is None else size(tenant.memory_bytes)
    name = f"{tenant.pid} {tenant.program or '(not visible from here)'}"
    return (
        name,
        str(tenant.card),
        memory,
        tenant.owner or "unknown",
        tenant.run.name if tenant.run else "",
    )
