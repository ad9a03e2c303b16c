"""Exports metrics as CSV."""

import csv
import io
import math

from .collector import Metrics


def as_csv(metrics: Metrics) -> str:
    """Writes a row for each value. A name that looks like a formula gets a quote first."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["metric", "step", "time", "value"])
    for name, series in sorted(metrics.items()):
        label = f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name
        for step, moment, value in zip(
            series.steps.tolist(), series.times.tolist(), series.values.tolist(), strict=True
        ):
            writer.writerow(
                [label, f"{step:.15g}", "" if math.isnan(moment) else f"{moment:.3f}", repr(value)]
            )
    return text.getvalue()
