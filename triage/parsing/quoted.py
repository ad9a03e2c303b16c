"""Finds the exceptions that a report's title or prose quotes in the middle of a line."""

import re

from .tracebacks import Message, Raised, Stream

QUOTED_EXCEPTION = re.compile(
    r"(?<![\w.])(?:[a-z_]\w{0,40}\.){0,6}(?P<type>[A-Z]\w{2,60}(?:Error|Exception))(?::|\() ?\S",
    re.ASCII,  # Chinese has no space before such a name
)
_PROSE_LINES = 10  # further down, such a line is a program's report of an error that it caught


def adopt_quoted_exceptions(stream: Stream) -> None:
    """Makes each an exception of the stream, unless the stream has one of that type already."""
    types = {raised.type.rpartition(".")[2] for raised in stream.exceptions}
    messages: list[Message] = []
    for message in stream.messages[:_PROSE_LINES]:
        line = message.line
        is_prose = not (message.raised or line.worker or line.level)
        quoted = QUOTED_EXCEPTION.search(line.text) if is_prose else None
        if not quoted or quoted["type"] in types:
            messages.append(message)
            continue
        header = line._replace(text=line.text[quoted.start() :])
        raised = Raised(quoted["type"], [header], [], is_quoted=True)
        types.add(raised.type)
        stream.exceptions.append(raised)
        messages.append(Message(line._replace(text=line.text[: quoted.start()]), None))
        messages.append(Message(header, raised))
    stream.messages[:_PROSE_LINES] = messages
