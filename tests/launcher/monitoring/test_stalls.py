"""Tests what counts as progress and as a stall, on real logs with a clock that the test turns."""

import pytest

from trainmedic.launcher.host.gpus import Reading
from trainmedic.launcher.monitoring.log_steps import LogSteps
from trainmedic.launcher.monitoring.stalls import StallWatch, by_readings
from trainmedic.launcher.runs.samples import Sample

TRAINING, SPINNING, IDLE = [(95, 600)] * 2, [(100, 110)] * 2, [(0, 60)] * 2
STEPS = {
    "verl": "\x1b[36m(TaskRunner pid=71)\x1b[0m step:{n} - actor/pg_loss:0.1 - perf/mfu:0.3\n",
    "trainer": "{{'loss': '0.{n}', 'grad_norm': '1.2', 'epoch': '0.01'}}\n",
    "easyr1": "(Runner pid=71) Step {n}\n",
    "own": "[epoch 1] global_step={n} accuracy 0.5\n",
    "bar": "\r 10%|█         | {n}/900 [00:10<01:30,  1.00it/s]",
}
HEARTBEATS = (
    'INFO:     127.0.0.1:5{n} - "GET /health HTTP/1.1" 200 OK\n',
    "2026/03/04 10:{n}:00 watchdog: alive at step 9, request 4f{n}e, memory {n}/8000 MB\n",
    "[rank0]: waiting at step 9\n[rank1]: waiting at step 10\n",
)


def sample(time, gpus, cpu=1, written=0):
    readings = [Reading(use, 1, watts) for use, watts in gpus]
    return Sample(time, 0, cpu, 0, readings, written_per_second=written)


class Watched:
    def __init__(self, folder, **options):
        self.log, self.now, self.samples = folder / "output.log", 0, []
        self.steps = LogSteps(self.log)
        self.watch = StallWatch(folder, self.steps, 300, **options)

    def minutes(self, minutes, line, gpus=IDLE, **readings):
        """Prints the line once a minute, and returns the verdicts that this time brought."""
        verdicts = set()
        for _ in range(minutes):
            self.now += 60
            with self.log.open("a") as log:
                log.write(line.format(n=self.now // 60))
            self.samples = [*self.samples[-30:], sample(self.now, gpus, **readings)]
            is_progress = self.steps.read(self.now).is_progress
            self.watch.look(self.samples, self.now, is_progress=is_progress)
            verdicts.add(self.watch.stall and self.watch.stall.reason)
        return verdicts - {None}


@pytest.mark.parametrize("heartbeat", HEARTBEATS)
@pytest.mark.parametrize("step", STEPS)
def test_a_line_a_minute_does_not_hide_that_the_steps_have_ended(tmp_path, step, heartbeat):
    run = Watched(tmp_path)
    assert run.minutes(20, STEPS[step]) == set()
    assert run.minutes(8, "\n" + heartbeat) == {"idle"}
    assert (run.watch.stall.is_printing, run.watch.stall.since <= 21 * 60) == (True, True)
    run.minutes(1, STEPS[step])
    assert run.watch.stall is None


def test_a_stuck_collective_stays_one_for_eight_hours(tmp_path):
    run = Watched(tmp_path)
    run.minutes(20, STEPS["verl"], TRAINING)
    assert run.minutes(480, HEARTBEATS[1], SPINNING, cpu=200) == {"collective"}


@pytest.mark.parametrize(
    ("line", "gpus", "readings", "expected"),
    [
        ("validation generation end\n", TRAINING, {}, {"working"}),
        ("asked the judge about sample {n} of 500\n", IDLE, {}, set()),
        ("\rEvaluating: 40%|████      | {n}/500 [00:10<01:30,  1.00it/s]", IDLE, {}, set()),
        (HEARTBEATS[0], SPINNING, {"written": 50 << 20}, {"working"}),
    ],
)
def test_a_long_validation_or_save_is_no_stall(tmp_path, line, gpus, readings, expected):
    run = Watched(tmp_path)
    run.minutes(20, STEPS["verl"], TRAINING)
    assert run.minutes(120, line, gpus, **readings) == expected


@pytest.mark.parametrize("has_readings", [True, False])
def test_where_the_readings_are_unclear_a_step_is_overdue_after_an_hour(tmp_path, has_readings):
    run = Watched(tmp_path, has_readings=has_readings)
    run.minutes(20, STEPS["verl"], TRAINING)
    assert run.minutes(60, HEARTBEATS[0], cpu=80) == {"working"}
    assert run.minutes(5, HEARTBEATS[0], cpu=80) == {"overdue"}


def test_without_steps_any_line_but_a_health_check_is_progress(tmp_path):
    run = Watched(tmp_path)
    run.minutes(1, "max_steps: 100\nsave_step: 10\nwarmup_step: 20\n")
    assert run.minutes(60, "tokenised another shard\n") == set()
    assert run.minutes(7, HEARTBEATS[0]) == {"idle"}


def test_quiet_is_measured_against_the_runs_own_pace(tmp_path):
    run = Watched(tmp_path)
    run.minutes(1, STEPS["verl"])
    run.minutes(19, "")
    run.minutes(1, STEPS["verl"])
    assert run.minutes(60, "") == set()
    run.minutes(1, "")
    assert (run.watch.stall.since, run.watch.stall.pace_seconds) == (21 * 60, 20 * 60)


@pytest.mark.parametrize(
    ("quiet", "cpu", "expected"),
    [
        ([(100, 110), (100, 115)], 200, "collective"),
        ([(100, 110), (0, 60)], 100, "collective"),
        ([(98, 590), (97, 570)], 200, "working"),
        (IDLE, 100, "working"),
        (IDLE, 1, "idle"),
    ],
)
def test_use_power_and_cpu_tell_a_stuck_collective_from_a_long_step(quiet, cpu, expected):
    samples = [sample(n, TRAINING if n <= 50 else quiet, cpu) for n in range(100)]
    assert by_readings(samples, 50)[0] == expected
