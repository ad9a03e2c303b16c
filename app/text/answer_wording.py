"""Words the asking of a model, for the window and the command line."""

import time

from ...launcher.diagnosis.model.answer import Answer
from ...launcher.diagnosis.model.endpoint import Endpoint
from ...launcher.diagnosis.model.review import Dropped

CAUTION = "A language model wrote this, not Trainmedic. It may be wrong."


def before_sending(endpoint: Endpoint) -> str:
    parts = [f"This text goes to {endpoint.base_url}"]
    parts.append(f", with the key in {endpoint.key_variable}." if endpoint.key_variable else ".")
    if endpoint.is_unencrypted:
        parts.append(" That connection is not encrypted.")
    parts.append(" Later briefs go to this endpoint without this question.")
    return "".join(parts)


def source_of(answer: Answer) -> str:
    written = time.strftime("%Y-%m-%d %H:%M", time.localtime(answer.created))
    return f"{answer.model} at {answer.endpoint}, {written}"


def truncation(answer: Answer) -> str:
    return f"The answer is truncated. {answer.truncated}" if answer.truncated else ""


def dropped_line(dropped: Dropped) -> str:
    return f"Not offered: {dropped.setting}. {dropped.why}"
