import math

import pytest
from pyqtgraph import PlotWidget
from PySide6.QtGui import QPainter
from support.clicking import open_run, visible, wait_until
from support.stand_in_driver import compile_driver

from trainmedic.app.window import theme
from trainmedic.app.window.axes import round_up
from trainmedic.app.window.plots import Plot
from trainmedic.launcher.gpus import find_cards

DRIVER_NOT_LOADED = "9"


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    for name, value in compile_driver(tmp_path).items():
        monkeypatch.setenv(name, value)


def latest(plot):
    wait_until(lambda: plot.xs)
    return [curve[-1] for curve in plot.curves]


def test_without_a_driver_it_says_so_and_plots_cpu_and_ram(window, start_python):
    if "No NVIDIA driver" not in (find_cards()[1] or ""):
        pytest.skip("this machine has an NVIDIA driver")
    start_python("held = b'x' * (256 << 20)\nwhile True: pass")
    open_run(window, "small")
    plots = window.run_page.plots

    wait_until(lambda: latest(plots.ram)[0] >= 0.25 and latest(plots.cpu)[0] > 0)

    assert visible(plots, Plot) == [plots.cpu, plots.ram]
    assert plots.note.isVisible()
    assert plots.note.text().startswith("No NVIDIA driver is installed")


def test_a_driver_that_does_not_start_gives_its_reason(window, start_python, stand_in, monkeypatch):
    monkeypatch.setenv("STAND_IN_INIT_ERROR", DRIVER_NOT_LOADED)
    start_python("wait_for('never')")
    open_run(window, "small")
    plots = window.run_page.plots

    assert latest(plots.ram)[0] > 0
    assert visible(plots, Plot) == [plots.cpu, plots.ram]
    assert "installed but not loaded" in plots.note.text()


def test_the_chosen_gpus_are_plotted_with_gaps_for_no_reading(
    window, start_python, stand_in, monkeypatch
):
    monkeypatch.setenv("STAND_IN_GPUS", "4")
    monkeypatch.setenv("STAND_IN_UNSUPPORTED", "3")
    start_python("wait_for('never')", gpus=(1, 3))
    open_run(window, "small")
    plots = window.run_page.plots

    wait_until(lambda: len(plots.gpu_use.xs) >= 2)

    assert visible(plots, Plot) == [plots.gpu_use, plots.gpu_memory]
    assert latest(plots.gpu_use) == pytest.approx([41, math.nan], nan_ok=True)
    assert latest(plots.gpu_memory) == [11, 13]
    assert not plots.note.isVisible()


def test_rewards_fit_their_plot_which_follows_the_theme(window, start_python, prepared_app):
    start_python(
        "for n, r in enumerate([-0.45, 'nan', 0.93]): print(f'step:{n} - reward/mean:{r}')"
    )
    open_run(window, "small")
    plot = window.run_page.plots.reward
    wait_until(lambda: plot.xs == [0, 1, 2])
    canvas = plot.findChild(PlotWidget)
    assert canvas.viewRange()[1] == [-0.5, 1]

    for colours in (theme.DARK, theme.LIGHT):
        theme.apply_theme(prepared_app, colours)
        prepared_app.processEvents()
        assert canvas.grab().toImage().pixelColor(1, 1).name() == colours.panel


@pytest.mark.parametrize(
    ("height", "value", "labels"),
    [
        (70, 79.6, ["0", "80"]),
        (200, 79.6, ["0", "40", "80"]),
        (200, -0.00155, ["-0.0016", "-0.0008", "0"]),
    ],
)
def test_both_ends_are_labelled_and_the_middle_where_it_fits(
    prepared_app, qtbot, height, value, labels
):
    plot = Plot("Memory", " GiB")
    qtbot.addWidget(plot)
    plot.reset(1)
    plot.extend([(0, [value])])
    plot.resize(300, height)
    plot.show()
    image = plot.grab()

    with QPainter(image) as painter:
        _, _, drawn = plot.findChild(PlotWidget).getAxis("left").generateDrawSpecs(painter)

    assert [text for _, _, text in drawn] == labels


@pytest.mark.parametrize(
    ("value", "rounded"), [(0, 0), (0.3, 0.3), (0.93, 1), (79.6, 80), (100, 100), (139, 160)]
)
def test_an_axis_ends_at_a_round_figure(value, rounded):
    assert round_up(value) == rounded


def test_a_plot_that_grew_can_be_emptied_and_drawn_again(prepared_app, qtbot):
    plot = Plot("Use", "%")
    qtbot.addWidget(plot)
    plot.resize(300, 200)
    plot.show()
    plot.reset(2, 100)
    plot.extend([(0, [None, None])])
    prepared_app.processEvents()
    empty = plot.grab().toImage()

    for _ in range(3):
        for second in range(1, 12):
            plot.extend([(second * 4, [second * 9, 100 - second * 9])])
            prepared_app.processEvents()
        assert plot.grab().toImage() != empty
        plot.reset(2, 100)
        plot.extend([(0, [None, None])])
        prepared_app.processEvents()
        assert plot.grab().toImage() == empty
