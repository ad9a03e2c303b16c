"""Settings for property tests. SEEDS=N runs N random examples in place of the few fixed ones."""

import os

from hypothesis import HealthCheck, Phase, settings


def seeded(examples):
    many = int(os.environ.get("SEEDS", 0))
    return settings(
        max_examples=many or examples,
        derandomize=not many,
        phases=[Phase.generate],  # shrinking a check that fails takes minutes
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
