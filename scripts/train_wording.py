"""Trains the weights with which a diagnosis guesses a kind. docs/diagnosis.md has the method."""

import json
from collections import Counter
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from trainmedic.triage.core.findings import Kind
from trainmedic.triage.engines.signatures.catalogue import built_in
from trainmedic.triage.engines.wording import OWN_CODE, WEIGHT_UNIT, WEIGHTS_FILE, terms

EXAMPLES = Path(__file__).parent / "wording_examples"
# Nothing is called an unsafe pickle without the loader's own words.
KINDS = [kind for kind in get_args(Kind) if kind not in {"unknown", "unsafe-pickle"}]
FEWEST_USES = 5
SMALLEST_WEIGHT = 0.15
INVERSE_PENALTY = 5


class Example(NamedTuple):
    kinds: list[str]
    place: str
    message: str
    is_from_source: bool
    importance: float = 1

    def terms(self) -> dict[str, float]:
        # This term absorbs how the mix of kinds in source differs from that in real failures.
        return terms(self.message, self.place) | ({"from source": 1} if self.is_from_source else {})


def labelled_examples() -> list[Example]:
    examples = []
    for path in sorted(EXAMPLES.rglob("*.tsv")):
        for row in path.read_text(encoding="utf-8").splitlines():
            kinds, place, message = row.split("\t")
            examples.append(Example(kinds.split(","), place, message, path.parent.name == "source"))
    return examples


def signature_examples() -> list[Example]:
    return [
        Example([signature.kind], "", example.strip().rpartition("\n")[2], True)
        for signature in built_in().signatures
        if not signature.broad and not signature.other_kinds and signature.rank != "noise"
        for example in signature.examples
    ]


def weighted(example: Example) -> list[Example]:
    """Brings the mix nearer to that of real reports, many of which have no frames."""
    is_own = example.place.startswith(f"{OWN_CODE}/")
    importance = 0.4 if example.is_from_source else 1  # nobody ever meets most of those
    if example.kinds[0] == "user-code" and not is_own:
        importance *= 0.4
    elif "dependency" in example.kinds:
        importance *= 1.5
    copies = [example._replace(importance=importance)]
    if example.place:
        copies.append(example._replace(place="", importance=importance * (0.2 if is_own else 1)))
    return copies


def main() -> None:
    examples = [*labelled_examples(), *signature_examples()]
    examples = [copy for example in examples for copy in weighted(example)]
    rows = [example.terms() for example in examples]
    uses = Counter(term for row in rows for term in row)
    kept = [{term: row[term] for term in row if uses[term] >= FEWEST_USES} for row in rows]
    vectorizer = DictVectorizer()
    matrix = vectorizer.fit_transform(kept)
    # liblinear takes only 32-bit indices.
    matrix.indices, matrix.indptr = matrix.indices.astype("i4"), matrix.indptr.astype("i4")
    importance = [example.importance for example in examples]

    biases: list[float] = []
    weights: dict[str, list[int]] = {}
    for index, kind in enumerate(KINDS):
        model = LogisticRegression(C=INVERSE_PENALTY, solver="liblinear", random_state=0)
        model.fit(matrix, [kind in example.kinds for example in examples], importance)
        biases.append(round(float(model.intercept_[0]), 2))
        for column in np.flatnonzero(abs(model.coef_[0]) >= SMALLEST_WEIGHT):
            units = round(model.coef_[0, column] / WEIGHT_UNIT)
            weights.setdefault(vectorizer.feature_names_[column], []).extend([index, units])
    del weights["from source"]

    document = {"kinds": KINDS, "biases": biases, "terms": dict(sorted(weights.items()))}
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    WEIGHTS_FILE.write_text(text.replace('],"', '],\n"') + "\n", encoding="utf-8")
    print(f"{len(examples):,} examples gave weights for {len(weights):,} terms.")


if __name__ == "__main__":
    main()
