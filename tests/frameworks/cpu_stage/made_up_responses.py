"""Makes up the responses that vLLM would generate."""

import os
import time
from collections import Counter
from pathlib import Path

from tokenizers import Tokenizer

# Each is in the forms that verl's GSM8K reward and EasyR1's math reward read.
ANSWERS = (r"\boxed{1} #### 1", r"\boxed{2} #### 2")


class Responder:
    """Answers each prompt with 1 and 2 in turn, so that every group has something to learn from."""

    def __init__(self, model_path):
        self.tokenizer = Tokenizer.from_file(str(Path(model_path, "tokenizer.json")))
        self.asked = Counter()

    def respond(self, prompt_ids):
        wait_while_paused()
        prompt = tuple(prompt_ids)
        answer = ANSWERS[self.asked[prompt] % len(ANSWERS)]
        self.asked[prompt] += 1
        return self.tokenizer.encode(f"{answer}<|im_end|>").ids


def wait_while_paused():
    """Lets a test hold a run between two steps, for as long as a path exists."""
    while Path(os.environ["CPU_STAGE_PAUSE"]).exists():
        time.sleep(0.2)
