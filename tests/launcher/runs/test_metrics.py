import math

from trainmedic.launcher.runs.metrics import MetricReader, Step


def test_metrics_are_read_through_rays_prefix_and_numpys_spelling(tmp_path):
    log = tmp_path / "log"
    log.write_text(
        "step: not a metric\n"
        "\x1b[36m(TaskRunner pid=7)\x1b[0m step:3 - critic/score/mean:np.float64(0.5)"
        " - note:text - timing_s/step:12 - actor/lr:1e-06\x1b[0m\n"
        "step:4 - loss:nan\n"
    )
    first, second = MetricReader(log).read_new()
    assert first == Step(3, {"critic/score/mean": 0.5, "timing_s/step": 12, "actor/lr": 1e-6})
    assert (first.reward, second.reward) == (0.5, None)
    assert math.isnan(second.values["loss"])


def test_a_half_written_line_waits_and_no_step_comes_twice(tmp_path):
    log = tmp_path / "log"
    reader = MetricReader(log)
    assert reader.read_new() == []
    with log.open("wb", buffering=0) as file:
        file.write(b"step:1 - loss:2\nstep:2 - loss:0.")
        assert reader.read_new() == [Step(1, {"loss": 2})]
        file.write(b"25\n")
        assert reader.read_new() == [Step(2, {"loss": 0.25})]
    log.write_text("step:1 - loss:9\n")
    assert reader.read_new() == [Step(1, {"loss": 9})]
