"""Tab follows the layout. Qt's own order is that of creation, and most widgets are built late."""

from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QWidget

_DIRECT = Qt.FindChildOption.FindDirectChildrenOnly


def focus_first(page: QWidget) -> None:
    if first := next(_stops(page), None):
        first.setFocus()


def focus_next(window: QWidget, *, forward: bool) -> bool:
    """Returns false if the focus is on nothing that Tab reaches."""
    stops, focused = list(_stops(window)), window.focusWidget()
    if focused not in stops:
        return False
    reason = Qt.FocusReason.TabFocusReason if forward else Qt.FocusReason.BacktabFocusReason
    stops[(stops.index(focused) + (1 if forward else -1)) % len(stops)].setFocus(reason)
    return True


def _stops(widget: QWidget) -> Iterator[QWidget]:
    if widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not widget.focusProxy():
        yield widget
    children = [
        child
        for child in widget.findChildren(QWidget, options=_DIRECT)
        if child.isVisible() and child.isEnabled() and not child.isWindow()
    ]
    layout = widget.layout()
    for child in sorted(children, key=lambda it: (_place(layout, it), it.y(), it.x())):
        yield from _stops(child)


def _place(layout: QLayout | None, widget: QWidget) -> tuple[int, ...]:
    """Finds a widget's place without `itemAt`, whose Python wrappers can outlive their items."""
    if layout is None:
        return ()
    if (index := layout.indexOf(widget)) >= 0:
        return (index,)
    for inner in layout.findChildren(QLayout, options=_DIRECT):
        if place := _place(inner, widget):
            return (layout.indexOf(inner), *place)
    return ()
