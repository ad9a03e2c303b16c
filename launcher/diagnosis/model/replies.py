"""Reads what an OpenAI-compatible server replies."""

from typing import Any, TypeVar

import msgspec

from ....triage.core.errors import UserError
from .answer import remark

Reply = TypeVar("Reply")

_ADVICE = {
    401: "Check the key, and that model_key_variable names its variable.",
    403: "Check that the key may use this model.",
    404: "Check model_endpoint and model_name.",
    429: "The endpoint is busy, or your quota is used up. Try again later.",
}


class _Message(msgspec.Struct):
    content: str | None = None


class Choice(msgspec.Struct):
    delta: _Message | None = None  # in a stream
    message: _Message | None = None  # in a reply that comes all at once
    finish_reason: str | None = None

    @property
    def text(self) -> str:
        part = self.delta or self.message
        return (part and part.content) or ""


class Completion(msgspec.Struct):
    choices: list[Choice] | None = None
    error: Any = None


class _Model(msgspec.Struct):
    id: str


class ModelList(msgspec.Struct):
    data: list[_Model] | None  # Ollama gives null where it has none


class _Complaint(msgspec.Struct):
    """Holds an error's words, which servers put under one of these keys."""

    error: "str | _Complaint | None" = None
    message: str | None = None
    detail: str | None = None

    @property
    def text(self) -> str:
        inner = self.error.text if isinstance(self.error, _Complaint) else self.error
        return inner or self.message or self.detail or ""


def decoded(data: bytes | str, kind: type[Reply]) -> Reply:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise UserError(
            f"The endpoint's reply is not in OpenAI's format: {_quoted(data) or 'it is empty'}"
        ) from None


def complaint_in(data: bytes | str) -> str:
    try:
        return remark(decoded(data, _Complaint).text) or _quoted(data)
    except UserError:  # a proxy's page, for one
        return _quoted(data)


def refusal(status: int, body: bytes, retry_after: str) -> UserError:
    parts = [f"The endpoint replied with status {status}.", _ADVICE.get(status, "")]
    if retry_after.isdecimal():
        parts.append(f"It asks you to wait {retry_after[:9]} seconds.")
    if said := complaint_in(body):
        parts.append(f"It said: {said}")
    return UserError(" ".join(filter(None, parts)))


def _quoted(data: bytes | str) -> str:
    return remark(data if isinstance(data, str) else data.decode(errors="replace"))
