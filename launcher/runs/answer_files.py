"""Names the files in which a run keeps the answers of language models."""

from pathlib import Path


def answer_file(folder: Path, created: float) -> Path:
    return folder / f"answer-{round(created * 1e6):017}.json"


def newest_answer_file(folder: Path) -> Path | None:
    return max(folder.glob("answer-*.json"), default=None)
