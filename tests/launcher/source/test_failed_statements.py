"""Tests the sentence on the values that explain an error, with the real recorder."""

import pytest
from support.crashing import explained


@pytest.mark.parametrize(
    ("code", "start"),
    [
        (
            "import numpy as np\ndef metrics(advantages, response_mask):\n"
            " valid_adv = advantages[response_mask]\n"
            " return {\n'mean': np.mean(advantages),\n'max': np.max(valid_adv),\n}\n"
            "metrics(np.ones((32, 128)), np.zeros((32, 128), bool))",
            "`response_mask` is bool[32, 128] with 0 true, so `valid_adv` is empty.",
        ),
        (
            "import numpy as np\nx = np.ones(6)\ndone = x > 0\nkept = x[~done]\nkept.max()",
            "`done` is bool[6] with 6 true, which is all of it, so `kept` is empty.",
        ),
        (
            "rows = [9, 8]\nshort = [row for row in rows if row < args.micro]\nmax(short)",
            "`rows` has length 2, and no item passes `row < args.micro`, so `short` is empty.",
        ),
        (
            "rows, good = [1, 2, 3], []\nfor row in rows:\n if row > 5:\n  good.append(row)\n"
            "def mean(items):\n return sum(items) / len(items)\nmean(good)",
            "`rows` has length 3, and no item passes `row > 5`, so `items` is empty.",
        ),
        (
            "rows = [1]\nlong = [r for r in rows if r > 1]\ntwice = [r * 2 for r in long]\ntwice[0]",
            "`rows` has length 1, and no item passes `r > 1`, which leaves nothing in `long`, so",
        ),
        (
            "import glob\nfiles = glob.glob('*.none')\nassert len(files) > 0",
            "`files` is empty. It is the result of `glob.glob('*.none')`, on line 11.",
        ),
        (
            "row = dict(question=1, answers=2)\nrow['question'] + row['answer']",
            "`row` has no key `answer`. Its keys are `question`, `answers`. The nearest is `answers`.",
        ),
        (
            "ranks = list(range(3))\nranks[0] + ranks[args.micro]",
            "`ranks` is a list of length 3 and `args.micro` is 4. `args.micro` is the option `micro`.",
        ),
        (
            "import re\nfound = re.match('a', 'b')\nargs.schedule + found.group(0)",
            "`found` is None. It got that from `re.match('a', 'b')`, on line 11.",
        ),
        (
            "def pad(ids, filler=None):\n return ids + filler\npad(1)",
            "`filler` is None. That is the default on line 10, and the caller passes no other value.",
        ),
        (
            "steps = args.micro // args.batch\n100 % steps",
            "The divisor `steps` is 0. `steps` comes from `micro` (4) and `batch` (32).",
        ),
        (
            "import numpy as np\nleft, right = np.ones((2, 3)), np.ones((4, 5))\nleft + right",
            "`left` is float64[2, 3] and `right` is float64[4, 5].",
        ),
        ("parts = 'a b c'.split()\nfirst, second = parts", "`parts` is a list of length 3."),
    ],
)
def test_the_explanation_starts_with_the_values(tmp_path, code, start):
    assert explained(tmp_path, code, recorded=True).explanation.startswith(start)


def test_without_values_the_source_still_says_what_was_empty(tmp_path):
    code = "def best(rows):\n kept = [row for row in rows if row.isdigit()]\n return max(kept)\nbest('ab')"
    assert explained(tmp_path, code).explanation.startswith(
        "No item of `rows` passes `row.isdigit()`, so `kept` is empty."
    )


def test_a_value_that_has_no_part_in_the_error_is_not_blamed(tmp_path):
    finding = explained(
        tmp_path, "rows, nothing = [], None\nint('x', 10) + len(rows)", recorded=True
    )
    assert finding.raising_source
    assert not finding.explanation.startswith("`")
