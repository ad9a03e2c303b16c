"""Defines the public JSON of a model's answer. Fields may be added, never removed or changed."""

from dataclasses import asdict

from ..diagnosis.model.review import Review
from .public_json import Json, finding_json


def answer_json(reviewed: Review) -> Json:
    return {
        **asdict(reviewed.answer),
        "suggested": finding_json(reviewed.finding) if reviewed.fixes else None,
        "dropped": [item._asdict() for item in reviewed.dropped],
    }
