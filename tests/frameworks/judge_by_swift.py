"""Prints ms-swift's own verdict on each list of flags on standard input."""

import json
import sys

from swift.arguments import RLHFArguments
from swift.utils import parse_args
from transformers import TrainingArguments

for line in sys.stdin:
    processes, flags = json.loads(line)
    # Its arithmetic reads the number of processes from these two; no others are started.
    TrainingArguments.world_size = property(lambda _, n=processes: n)
    sys.modules["swift.trainers.arguments"].get_dist_setting = lambda n=processes: (-1, -1, n, n)
    try:
        verdict = parse_args(RLHFArguments, flags)[1] or None
    except (Exception, SystemExit) as error:
        verdict = repr(error)
    print("VERDICT", json.dumps(verdict), flush=True)
