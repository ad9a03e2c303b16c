"""Defines the public JSON of a dry run. Fields may be added, never removed or changed."""

from ...triage.core.secrets import Masker
from ..dry_run.events import Data, Reward
from ..dry_run.histogram import histogram
from ..dry_run.result import DryRun
from .public_json import Json

_mask = Masker()


def dry_run_json(result: DryRun) -> Json:
    return {
        "ending": result.ending,
        "reason": _mask(result.reason) or None,
        "stale": result.inputs.why_stale(result.inputs.settings),
        "seconds": round(result.seconds, 2),
        "peak_bytes": result.peak_bytes,
        "data": [_data_json(data) for data in result.data],
        "rewards": [_reward_json(reward) for reward in result.rewards],
        "log": _mask(result.log),
    }


def _data_json(data: Data) -> Json:
    return {
        "name": data.name,
        "rows": data.rows,
        "sampled": data.read < data.rows,
        "read": data.read,
        "kept": data.kept,
        "dropped": data.read - data.kept,
        "limit": data.limit,
        "over_limit": data.overlong_rows,
        "overlong": data.overlong,
        "histogram": [item._asdict() for item in histogram(data)],
        "prompt": data.prompt and _mask(data.prompt),
        "sources": data.sources,
    }


def _reward_json(reward: Reward) -> Json:
    return {
        "name": reward.name,
        "source": reward.source,
        "truth": reward.truth and _mask(reward.truth),
        "scores": reward.scores,
        "seconds": reward.seconds,
    }
