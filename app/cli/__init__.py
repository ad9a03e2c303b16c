"""The command line. Only opening the window imports Qt."""

import os
import sys
from collections.abc import Sequence

from ...triage.errors import UserError
from .arguments import parse
from .output import CANNOT_DO_THE_JOB, Output

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    split = words.index("--") if "--" in words else len(words)
    output = Output(as_json="--json" in words[:split])
    try:
        arguments = parse(words[:split], words[split + 1 :])
        status: int = arguments.handler(arguments, output)
        sys.stdout.flush()
    except UserError as error:
        output.error(str(error))
        return CANNOT_DO_THE_JOB
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # as with `| head`; the exit's own flush must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status
