"""Parses one process's lines into exceptions, and tells its messages from echoed text."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..core.step_lines import is_progress
from ..reading.clean import Line
from .frames import Frame

_MESSAGE_LINES = 24
_FRAME_LINES = 8
_HEADLINES = 2
_OUTER_FRAMES = 200

_START = re.compile(r"Traceback \(most recent call last\)")
_FRAME = re.compile(r'File\s*"(?P<path>[^"]{1,500})",\s*line\s*(?P<line>\d+),?\s*(?:in\s*(\S*))?')
_BOXED_FRAME = re.compile(r"(?P<path>\S{1,500}\.py):(?P<line>\d+)\s*in\s*(\S+)")
_BOXED_SOURCE = re.compile(r"\s*(?:❱|\d+(?:\s{2,}|\s│|$))")
_CARETS = re.compile(r"[~^]+$")
_NAME = r"(?:[A-Za-z_]\w{0,60}\.){0,8}"
_HEADER = re.compile(
    rf"(?P<type>{_NAME}(?:[A-Z_]\w{{0,60}})?(?:Error|Exception|ExceptionGroup|Interrupt|SystemExit)"
    rf"|Stop(?:Async)?Iteration|{_NAME}_?(?:exceptions?|errors?|lib)\.[A-Z][a-z]\w{{1,60}}"
    rf"|\w{{1,60}}\.{_NAME}[A-Z]\w{{0,60}}(?:Timeout|NotFound|Expired|Failed|Failure|Conflict))"
    r"(?:\([\w.]+\))?(?::\s*|$)"
)
_ANY_HEADER = re.compile(rf"(?P<type>{_NAME}(?:[A-Z][a-z]\w{{1,60}}|error))(?::\s+|$)")
_GROUP_MARGIN = re.compile(r"\s*[|+] (?!-)")
_LINKS: dict[str, Link] = {
    "The above exception was the direct cause": "cause",
    "During handling of the above exception": "context",
}
_NEW_MESSAGE = re.compile(
    r"\[?[DIWEF]\d{3,4} \d\d:|\[?(?:DEBUG|INFO|WARNING|ERROR)\b|wandb:|[=*+-]{10}|\[\d{4}-"
    r"|Set the environment variable HYDRA|[Ss]tep[ :]\s*\d|.{0,80}\d%\||\{'"
    r"|Aborted\b|Killed$|Segmentation fault|Fatal Python error: |slurmstepd|srun: "
)
_ECHOED = re.compile(
    r"(?:raise [\w.]+\(|assert \S|(?:print|logger\.\w+|warnings\.warn)\(|f[\"'])"  # source code
    r"|[{\[]?['\"][\w./-]+['\"]: "  # a dump of options
    r"|(?:Error executing job with overrides: )?\[?['\"][+~\w.]+="
)
_SAMPLE_START = re.compile(r"\[(?:prompt|response|output)\]")
_SAMPLE_END = re.compile(r"\[(?:score|ground_truth)\]")
_SAMPLE_LINES = 2000
_ENTRY_POINTS = {"<module>", "_run_module_as_main", "main"}

Link = Literal["cause", "context", "ray"]


@dataclass(eq=False)
class Raised:
    type: str
    lines: list[Line]  # the header, then the rest of the message
    frames: list[Frame]  # innermost last
    previous: Raised | None = None  # the exception that this one is chained to
    link: Link | None = None
    ignored: bool = False  # Python printed it and went on
    level: str | None = None  # at which a logger printed it
    source: str = ""  # the line of code that raised it
    quotes_another: bool = False  # its message is a worker's traceback
    is_quoted: bool = False  # in a line of prose
    origin: Raised = field(init=False)  # the first of its chain
    all_frames: list[Frame] = field(init=False)  # with those on the caller's side of Ray

    def __post_init__(self) -> None:
        self.origin = self.previous.origin if self.previous else self
        outer = self.previous.all_frames if self.previous and self.link == "ray" else []
        self.all_frames = [*outer[:_OUTER_FRAMES], *self.frames]

    @property
    def text(self) -> str:
        return " ".join(line.text.strip() for line in self.lines)

    @property
    def reached_top_level(self) -> bool:
        """Returns whether its traceback starts where the program does."""
        return bool(self.all_frames) and self.all_frames[0].function in _ENTRY_POINTS

    @property
    def ended_program(self) -> bool:
        """Returns whether no function caught it, not even `main`."""
        return self.reached_top_level and self.all_frames[0].function != "main"


class Message(NamedTuple):
    line: Line
    raised: Raised | None


@dataclass
class Stream:
    """Holds what one process said, less source code, option dumps and model output."""

    messages: list[Message] = field(default_factory=list[Message])
    exceptions: list[Raised] = field(default_factory=list[Raised])
    frames: list[Frame] = field(default_factory=list[Frame])
    truncated_at: Line | None = None  # the last line of a traceback that has no exception


def parse_streams(lines: list[Line]) -> list[Stream]:
    by_worker: dict[str | None, list[Line]] = {}
    for line in lines:
        by_worker.setdefault(line.worker, []).append(line)
    return [_Parser(_without_samples(own)).parse() for own in by_worker.values()]


def _without_samples(lines: list[Line]) -> list[Line]:
    """Trainers print prompts and responses, and a model can write anything."""
    kept: list[Line] = []
    sample_start: int | None = None
    for line in lines:
        if sample_start is None and _SAMPLE_START.match(line.text):
            sample_start = len(kept)
        elif sample_start is not None and _SAMPLE_END.match(line.text):
            if len(kept) - sample_start <= _SAMPLE_LINES:
                del kept[sample_start:]
            sample_start = None
        elif not _SAMPLE_START.match(line.text):
            kept.append(line)
    return kept


class _Parser:
    def __init__(self, lines: list[Line]) -> None:
        self._lines = lines
        self._next = 0
        self._stream = Stream()
        self._frames: list[Frame] = []
        self._frame_indent: int | None = None  # set while a frame's source may follow
        self._open: Raised | None = None  # the exception whose message may go on
        self._link: Link | None = None
        self._in_group = False
        self._ignored = False
        self._level: str | None = None
        self._frame_line: Line | None = None

    def parse(self) -> Stream:
        while self._next < len(self._lines):
            line = self._lines[self._next]
            self._next += 1
            self._in_group = self._in_group or "Exception Group Traceback" in line.text
            if self._in_group and (margin := _GROUP_MARGIN.match(line.text)):
                line = line._replace(text=line.text[margin.end() :])
            self._take(line)
        if self._frames:
            self._stream.truncated_at = self._frame_line
        return self._stream

    def _take(self, line: Line) -> None:
        text = line.text.strip()
        indent = len(line.text) - len(line.text.lstrip())
        if not text:
            self._open = None
        elif _CARETS.match(text):
            self._open, self._frame_indent = self._kernel_error(), None
        elif text[0] in "│╭╰":
            self._take_box(text)
        elif words := next((words for words in _LINKS if words in text), None):
            self._link, self._open = _LINKS[words], None
        elif text.startswith("File") and (frame := self._frame(text)):
            self._add_frame(frame)
            self._frame_indent = indent
        elif header := self._header(text, indent):
            self._begin_exception(line, header["type"])
        elif self._is_source(text, indent):
            self._open = None
            if self._frames and not self._frames[-1].source:
                self._frames[-1] = self._stream.frames[-1] = self._frames[-1]._replace(source=text)
        else:
            self._take_message(line, text)

    def _kernel_error(self) -> Raised | None:
        """Triton quotes the kernel, and gives the reason only below a caret. That is kept."""
        last = self._stream.exceptions[-1] if self._stream.exceptions else None
        if not last or not last.type.endswith("CompilationError") or self._frames:
            return None
        del last.lines[1:]
        return last

    def _take_message(self, line: Line, text: str) -> None:
        self._frame_indent = None
        if _START.search(text):
            quoting = self._open if self._open and _announces_traceback(self._open, text) else None
            self._frames, self._open, self._level = [], None, line.level
            self._link = None if self._link == "ray" else self._link
            if quoting:
                quoting.quotes_another, self._link = True, "ray"
        if text.startswith(("Exception ignored", "--- Logging error ---")):
            self._ignored, self._open = True, None
        if self._open and not _goes_on(self._open, line):
            self._open = None
        if self._open:
            self._open.lines.append(line)
        # People also paste the statement that failed, in place of its exception.
        is_statement = line.number <= _HEADLINES and text.startswith(("assert ", "raise "))
        if self._open or not _ECHOED.match(text) or (is_statement and not line.worker):
            self._stream.messages.append(Message(line, self._open))

    def _is_source(self, text: str, indent: int) -> bool:
        if self._frame_indent is None or _START.search(text):
            return False
        if self._frame_indent:
            return indent > self._frame_indent
        self._frame_indent = None  # with indentation lost, trust only one line to be source
        return True

    def _header(self, text: str, indent: int) -> re.Match[str] | None:
        if self._frame_indent and indent > self._frame_indent:
            return None
        header = _HEADER.match(text)
        if header and (self._frames or header["type"] not in {"Error", "Exception"}):
            return header
        if header and header["type"] == "Exception" and header.end() < len(text):
            return header
        # Right below a frame, any name will do: not every exception's name ends in "Error".
        below_frame = self._frame_indent is not None and indent < self._frame_indent
        return _ANY_HEADER.match(text) if below_frame else None

    def _begin_exception(self, line: Line, type_name: str) -> None:
        exceptions = self._stream.exceptions
        previous = exceptions[-1] if self._link and exceptions else None
        ignored = self._ignored or bool(previous and previous.ignored)
        level, self._level = line.level or self._level, None
        self._open = Raised(type_name, [line], self._frames, previous, self._link, ignored, level)
        self._open.source = self._frames[-1].source if self._frames else self._statement_above()
        exceptions.append(self._open)
        self._stream.messages.append(Message(line, self._open))
        self._frames, self._frame_indent, self._ignored = [], None, False
        # Ray prints a worker's frames and exception right below its own wrapper.
        self._open.quotes_another = line.text.endswith("Traceback (most recent call last):")
        self._link = "ray" if "ray::" in line.text or self._open.quotes_another else None

    def _statement_above(self) -> str:
        """Returns the failed assertion, for a paste that starts below the last frame's own line."""
        above = (line.text.strip() for line in self._lines[max(0, self._next - 3) : self._next - 1])
        return next((text for text in above if text.startswith("assert ")), "")

    def _add_frame(self, frame: re.Match[str]) -> None:
        parsed = Frame(frame["path"].replace("\\", "/"), int(frame["line"][:9]), frame[3] or "")
        self._frames.append(parsed)
        self._frame_line = self._lines[self._next - 1]
        self._stream.frames.append(parsed)
        self._open = None

    def _frame(self, text: str) -> re.Match[str] | None:
        """Returns a frame's line, joined again where a logger wrapped it."""
        following = self._lines[self._next : self._next + _FRAME_LINES]
        for used in range(len(following) + 1):
            joined = text + "".join(line.text.strip() for line in following[:used])
            frame = _FRAME.match(joined)
            rest = following[used].text.lstrip() if used < len(following) else ""
            if frame and (frame[3] or not (joined.endswith(("in", ",")) and _is_name(rest))):
                self._next += used
                return frame
            if not (joined == "File" or joined.startswith(('File "', 'File"'))):
                break
        return None

    def _take_box(self, text: str) -> None:
        """Rich draws frames and their source in a box, and the exception below it."""
        self._open = self._frame_indent = None
        inside = text.strip("│ ")
        if text[0] == "╭" and _START.search(text):
            self._frames = []
        elif text[0] == "│" and not _BOXED_SOURCE.match(inside):
            ahead = self._lines[self._next : self._next + 1]
            joined = inside + "".join(line.text.strip().strip("│ ") for line in ahead)
            if frame := _BOXED_FRAME.match(inside) or _BOXED_FRAME.match(joined):
                self._add_frame(frame)


def _goes_on(raised: Raised, line: Line) -> bool:
    """Returns whether a line is more of an exception's message."""
    is_logged = line.level is not None and line.level != raised.lines[0].level
    text = line.text.strip()
    is_new = is_logged or _NEW_MESSAGE.match(text) or is_progress(text)
    return len(raised.lines) < _MESSAGE_LINES and not is_new


def _announces_traceback(raised: Raised, start: str) -> bool:
    """Returns whether the traceback that starts here is the rest of the exception's message."""
    return start.startswith("Original Traceback") or raised.text.rstrip(' "') == f"{raised.type}:"


def _is_name(text: str) -> bool:
    return re.fullmatch(r"(?:in )?[\w<>]+", text) is not None
