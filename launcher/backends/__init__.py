"""Holds the places where a run can execute."""

from ..settings import Settings
from .base import Backend
from .local import LocalBackend
from .ray import RayBackend

_BACKENDS = (RayBackend(), LocalBackend())


def backend_of(settings: Settings) -> Backend:
    return next(backend for backend in _BACKENDS if backend.claims(settings))
