"""Tests that the card names what was empty, with the tracebacks of the real torch and NumPy."""

import json
import subprocess
import sys

import pytest
from support.command_line import trainmedic
from support.logs import findings_of

from trainmedic.triage.parsing.reductions import operands

# Each statement, and how the explanation goes on after the place.
STATEMENTS = {
    "best = scores[labels == 1].max().item()": (
        "`scores[labels == 1]` is empty, because `labels == 1` selects nothing."
    ),
    "n, m = len(scores), torch.min(nothing.float())": "`nothing` is empty.",
    "torch.max(torch.masked_select(scores, mask))": (
        "`torch.masked_select(scores, mask)` is empty, because `mask` selects nothing."
    ),
    "scores[5:].argmax(0)": "`scores[5:]` is empty, because the slice takes nothing from `scores`.",
    "grid[~mask].max(1)": "`grid[~mask]` is empty.",
    "torch.stack([row for row in scores if row < 0])": (
        "`[row for row in scores if row < 0]` is empty, because no item of `scores` meets `row < 0`."
    ),
    "torch.quantile(nothing, 0.9)": "`nothing` is empty.",
    "low, high = nothing.aminmax()": "`nothing` is empty.",
    "torch.cat(rows, dim=0).sum()": "`rows` is empty.",
    "nothing.view(0, -1)": "`nothing` is empty.",
    "np.max(np.array(rows))": "`rows` is empty.",
    "np.array(rows).min()": "`rows` is empty.",
    "np.stack(rows)": "`rows` is empty.",
    "np.concatenate(rows)": "`rows` is empty.",
    "max(1, max(len(row) for row in rows))": "`rows` is empty.",
    "min(glob.glob('none/*.pt'), key=len)": (
        "`glob.glob('none/*.pt')` is empty, because no file was found there."
    ),
    "max(scores.max(), nothing.max())": "one of `scores` and `nothing` is empty.",
}
START = """\
import glob, json, traceback
import numpy as np, torch
scores, labels, nothing, rows = torch.ones(3), torch.zeros(3), torch.ones(0), []
mask, grid, logs = labels.bool(), torch.ones(3, 0), []
"""
METRICS = """\
import sys, torch
def compute_data_metrics(attention_mask, advantages):
    prompt_mask = attention_mask[:, :-2].bool()
    response_mask = attention_mask[:, -2:].bool()
    valid_adv = torch.masked_select(advantages, response_mask)
    return torch.max(valid_adv)
compute_data_metrics(torch.tensor([[1, 1, 1, 0, 0]]), torch.ones(1, 2))
"""


@pytest.fixture(scope="module")
def tracebacks(tmp_path_factory):
    script = tmp_path_factory.mktemp("empty") / "train.py"
    attempt = "try:\n    {}\nexcept Exception:\n    logs.append(traceback.format_exc())\n"
    script.write_text(f"{START}{''.join(map(attempt.format, STATEMENTS))}print(json.dumps(logs))")
    logs = json.loads(subprocess.check_output([sys.executable, script]))
    return dict(zip(STATEMENTS, logs, strict=True))


@pytest.mark.parametrize("statement", STATEMENTS)
def test_the_empty_value_is_named_with_the_reason_that_its_form_gives(statement, tracebacks):
    finding = findings_of(tracebacks[statement])[0]
    assert finding.kind == "empty-reduction"
    assert finding.explanation.partition("\n")[0].endswith(f"`<module>`, {STATEMENTS[statement]}")


def test_a_part_of_a_statement_is_enough():
    (operand,) = operands('"adv/max" + suffix: torch.max(valid_adv).detach().item(),', {"max"})
    assert operand.code == "valid_adv"


def test_a_modules_name_is_not_taken_for_the_operand():
    assert [item.code for item in operands("pd.concat(tables)", {"concat"})] == ["tables"]


@pytest.mark.parametrize(
    ("place", "first_fix"),
    [
        ('dataset.py", line 9, in build', "Check that the data was found"),
        ('main.py", line 9, in evaluate', "Give evaluation at least one batch"),
        ('main.py", line 9, in generate', "If every response or candidate was discarded"),
    ],
)
def test_the_stage_that_failed_decides_which_cause_comes_first(place, first_fix):
    log = f'  File "/data/me/{place}\nRuntimeError: stack expects a non-empty TensorList'
    assert findings_of(log)[0].fixes[0].title.startswith(first_fix)


@pytest.mark.parametrize(
    "line", ["torch.max(", "x = argmax_of(y)", ").max()", "(" * 5000 + ".max()"]
)
def test_a_line_that_shows_no_operand_gives_none(line):
    assert operands(line, {"max"}) == []


def test_agent_lightnings_dropped_batch_is_not_taken_for_lost_token_ids():
    frames = ("agentlightning/verl/trainer.py", "_train_step"), ("verl/ray_trainer.py", "{}")
    log = "".join(f'  File "/env/{path}", line 9, in {name}\n' for path, name in frames)
    log += "RuntimeError: cannot reshape tensor of 0 elements into shape [0, -1]"
    assert findings_of(log.format("_balance_batch"))[0].id == "agent-lightning-all-dropped"
    assert findings_of(log.format("fit"))[0].id == "agent-lightning-no-response-tokens"


@pytest.mark.slow
def test_the_recorded_prompt_mask_settles_why_the_advantages_are_empty(tmp_path):
    script = tmp_path / "agentlightning/verl/trainer.py"
    script.parent.mkdir(parents=True)
    script.write_text(METRICS)
    words = ("run", "--json", "--wait", "--", sys.executable, str(script))
    finding = trainmedic(*words, cwd=tmp_path).json["findings"][0]
    assert "the batch had 3 prompt tokens" in finding["explanation"]
    assert [fix["title"] for fix in finding["fixes"]] == ["Use the tested versions"]
