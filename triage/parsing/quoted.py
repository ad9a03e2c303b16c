"""Finds the exceptions that a report's prose quotes, and the texts that a message quotes."""

import re

from .tracebacks import Message, Raised, Stream

QUOTED_EXCEPTION = re.compile(
    r"(?<![\w.])(?:[a-z_]\w{0,40}\.){0,6}(?P<type>[A-Z]\w{1,60}(?:Error|Exception|Invalid))"
    r"(?P<mark>[:(]) ?\S",
    re.ASCII,  # Chinese has no space before such a name
)
_QUOTED_ASSERTION = re.compile(r"(?<!\w)assert (?:not )?[\w.]*[_.(\[]\S.{0,200}", re.ASCII)
_QUOTED_RAISE = re.compile(r"(?<!\w)raise (?P<type>[A-Z]\w{1,60})\(f?['\"].{1,400}", re.ASCII)
# People quote these without the name of the exception that always has them.
_IMPLIED_TYPES = {
    "ModuleNotFoundError": r"No module named \S",
    "ImportError": r"cannot import name '",
    "AttributeError": r"(?:module )?'[\w.]+' (?:object )?has no attribute '",
    "TypeError": r"[\w.]+\(\) (?:got an unexpected keyword|missing \d+ required|takes \d+ pos)"
    r"|'\w+' (?:object )?is not (?:callable|iterable|subscriptable)",
    "FileNotFoundError": r"\[Errno 2\] No such file",
    "PicklingError": r"Can't pickle \w",
    "SSLError": r"SSL: CERTIFICATE_VERIFY_FAILED",
}
_IMPLIED = re.compile(
    "|".join(rf"(?<![\w.])(?P<{name}>{words})" for name, words in _IMPLIED_TYPES.items()), re.ASCII
)
_QUOTED_TEXT = re.compile(
    r"(?i)\b(?:response|answer|completion|output|solution|prediction|text|content|prompt|sample)s?"
    r"(?: format| string| was| is)?['\"]?[:=] ?(?=\S.{30})|<think>|<\|im_start\|>"
)
_PROSE_LINES = 10  # further down, such a line is a program's report of an error that it caught


def adopt_quoted_exceptions(stream: Stream) -> None:
    """Makes each an exception of the stream, unless the stream has one of that type already."""
    types = {raised.type.rpartition(".")[2] for raised in stream.exceptions}
    for at, message in enumerate(stream.messages[:_PROSE_LINES]):
        raised = _quoted_in(message)
        if raised and raised.type not in types:
            types.add(raised.type)
            stream.exceptions.append(raised)
            stream.messages[at] = Message(message.line, raised)
    # A traceback that is truncated right after its `raise` still shows the message there.
    if stream.truncated_at and (raising := _QUOTED_RAISE.match(stream.frames[-1].source)):
        line = stream.truncated_at._replace(text=raising[0])
        if raising["type"] not in types:
            raised = Raised(raising["type"], [line], [], source=raising[0], is_quoted=True)
            stream.exceptions.append(raised)
            stream.messages.append(Message(line, raised))


def complete_last_message(stream: Stream) -> None:
    """Where a paste ends inside an exception's message, its `raise` may still show the rest."""
    raised = stream.messages[-1].raised if stream.messages else None
    if not raised or len(raised.lines) > 1 or not _QUOTED_RAISE.match(raised.source):
        return
    written = from_quoted_exception(raised.source)
    if written.startswith(raised.text) and written != raised.text:
        raised.lines[0] = raised.lines[0]._replace(text=written)
        stream.messages[-1] = Message(raised.lines[0], raised)


def from_quoted_exception(text: str) -> str:
    """Returns the exception that a line quotes or raises as "TYPE: message", without the prose."""
    quoted = QUOTED_EXCEPTION.search(text)
    if raising := _QUOTED_RAISE.search(text):
        message = raising[0].partition("(")[2].removeprefix("f").strip("'\")`")
        return f"{raising['type']}: {message}"
    if not quoted and (assertion := _QUOTED_ASSERTION.search(text)):
        return f"AssertionError: {assertion[0]}"
    if not quoted and (implied := _IMPLIED.search(text)) and "Error: " not in text:
        return f"{implied.lastgroup}: {text[implied.start() :].strip()}"
    return text[quoted.start() if quoted else 0 :].strip()


def without_quoted_text(message: str) -> str:
    """Leaves out a model's output or a sample that the message goes on to quote."""
    quoted = _QUOTED_TEXT.search(message)
    return message[: quoted.start()] if quoted else message


def _quoted_in(message: Message) -> Raised | None:
    line = message.line
    # Escaped line breaks mark a printed string, such as a prompt or a model's output.
    if message.raised or line.worker or line.level or line.text.count("\\n") > 1:
        return None
    named = (found for found in QUOTED_EXCEPTION.finditer(line.text) if found["mark"] == ":")
    if quoted := next(named, None):
        return Raised(quoted["type"], [line], [], is_quoted=True)
    if raising := _QUOTED_RAISE.search(line.text):
        return Raised(raising["type"], [line], [], source=raising[0], is_quoted=True)
    if assertion := _QUOTED_ASSERTION.search(line.text):
        return Raised("AssertionError", [line], [], source=assertion[0], is_quoted=True)
    return None
