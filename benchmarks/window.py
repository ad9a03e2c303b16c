"""Measures speed and memory of the window, under Xvfb. Each part runs in a process of its own.

`window.py [SCALE]` measures all, with logs and series SCALE times the usual size.
"""

import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

from measuring import measure, report

BARE = """
import os, pyqtgraph
from PySide6.QtWidgets import QApplication
application = QApplication([])
plot = pyqtgraph.PlotWidget(); plot.plot([1, 2]); plot.resize(1360, 860); plot.show()
while not plot.windowHandle().isExposed(): application.processEvents()
plot.repaint(); os._exit(0)
"""
OURS = """
import os
from trainmedic.app.cli import main
from trainmedic.app.window.application import MainWindow, QApplication, prepare
application = QApplication([]); prepare(application)
window = MainWindow(); window.show()
while not window.windowHandle().isExposed(): application.processEvents()
window.repaint(); os._exit(0)
"""
FLOOD = """
import sys, time
rate, start = int(sys.argv[1]), time.time()
for tick in range(1000):
    numbers = range(tick * rate // 100, (tick + 1) * rate // 100)
    sys.stdout.write("".join(f"(Worker pid=7) line {n} of a busy log\\n" for n in numbers))
    time.sleep(max(0, start + (tick + 1) / 100 - time.time()))
"""
STAMPS = "import time\ntime.sleep(3)\nfor _ in range(60): print(time.time()); time.sleep(0.137)"
NEEDLE = "one in a gigabyte"
_MOST_SECONDS = 300


class Bench:
    def __init__(self) -> None:
        from PySide6.QtWidgets import QApplication

        from trainmedic.app.window.application import prepare
        from trainmedic.app.window.main_window import MainWindow

        self.application = QApplication([])
        prepare(self.application)
        self.window: Any = MainWindow()
        self.window.show()
        self.page = self.window.run_page
        self.pause(1)

    def until(self, condition: Callable[[], object], every_ms: int = 2) -> float:
        from PySide6.QtCore import QEventLoop, QTimer

        loop, start = QEventLoop(), time.perf_counter()
        timer = QTimer(interval=every_ms)
        timer.timeout.connect(
            lambda: (condition() or time.perf_counter() - start > _MOST_SECONDS) and loop.quit()
        )
        timer.start()
        loop.exec()
        if time.perf_counter() - start > _MOST_SECONDS:
            raise TimeoutError
        return time.perf_counter() - start

    def pause(self, seconds: float) -> None:
        self.until(lambda: True, round(seconds * 1000))

    def start(self, *command: str) -> Any:
        from trainmedic.launcher.actions.request import Launch
        from trainmedic.launcher.actions.start import start
        from trainmedic.launcher.settings import Settings

        return start(Launch(Settings(command, "/")))

    def ended(self) -> Any:
        run = self.start("true")
        self.pause(1.5)
        return run

    def show(self, run: Any) -> None:
        self.window.run_list.take(run)
        self.window.run_list.chosen.emit([run])


def big_log(scale: int) -> None:
    bench = Bench()
    run = bench.ended()
    block = "".join(
        f"(WorkerDict pid={n % 8}) INFO rollout {n}: generated {n * 7} tokens, and all is well\n"
        for n in range(100_000)
    ).encode()
    with run.log.open("wb") as log:
        while log.tell() < scale << 30:
            log.write(block)
        log.write(f"{NEEDLE}\n".encode() + block)
    start = time.perf_counter()
    bench.show(run)
    bench.until(lambda: bench.page.log.page.rows)
    bench.window.repaint()
    first = time.perf_counter() - start
    bench.page.pane.search.setText(NEEDLE)
    bench.page.pane.find_next()
    bench.until(lambda: (row := bench.page.log.current_row) and row.text == NEEDLE and row.number)
    searched = time.perf_counter() - start
    bench.until(lambda: bench.page.snapshot)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    report(
        f"a log of {scale} GiB",
        f"first screen {first:.2f} s; indexed and searched {searched:.1f} s; {megabytes:.0f} MB",
    )
    if scale == 1 and shutil.which("lnav"):  # its memory grows with the log
        start = time.perf_counter()
        subprocess.run(
            ["lnav", "-n", "-q", "-c", f"/{NEEDLE}", run.log],
            capture_output=True,
            check=False,
            env={**os.environ, "HOME": str(run.folder)},
        )
        report("  lnav", f"{time.perf_counter() - start:.1f} s")
    run.log.unlink()


def flood(scale: int) -> None:
    bench, rate, ticks = Bench(), 50_000 * scale, list[float]()
    bench.show(bench.ended())
    bench.pause(1)
    bench.show(bench.start(sys.executable, "-c", FLOOD, str(rate)))

    def tick() -> bool:
        ticks.append(time.perf_counter())
        rows = bench.page.log.page.rows
        return bool(rows) and rows[-1].number == 10 * rate and f" {10 * rate - 1} " in rows[-1].text

    bench.until(tick, 5)
    delays = sorted(later - earlier - 0.005 for earlier, later in pairwise(ticks))
    report(
        f"{rate:,} lines per second",
        f"{bench.page.log.page.rows[-1].number:,} of {10 * rate:,} lines; delay "
        f"{delays[len(delays) * 99 // 100] * 1000:.0f} ms at the 99th percentile",
    )


def latency(_scale: int) -> None:
    bench, seen = Bench(), dict[str, float]()
    bench.show(bench.start(sys.executable, "-c", STAMPS))

    def look() -> bool:
        if (rows := bench.page.log.page.rows) and rows[-1].text not in seen:
            bench.page.log.viewport().repaint()
            seen[rows[-1].text] = time.time() - float(rows[-1].text)
        return len(rows) == 60

    bench.until(look)
    report(
        "a written line reaches the screen",
        f"{statistics.median(seen.values()) * 1000:.0f} ms, at worst "
        f"{max(seen.values()) * 1000:.0f} ms",
    )


def plots(scale: int) -> None:
    bench, seconds, points = Bench(), 86_400 * scale, 1_000_000 * scale
    run = bench.ended()
    with run.log.open("w") as log:
        log.writelines(
            f"step:{step} - reward/mean:{random.random():.3f}\n" for step in range(points)
        )
    described = [
        {"index": n, "uuid": str(n), "name": "card", "memory_bytes": 80 << 30} for n in range(8)
    ]
    with (run.folder / "samples.jsonl").open("w") as samples:
        print(json.dumps({"format": 1, "cards": described, "why_no_gpus": None}), file=samples)
        size = run.log.stat().st_size
        for second in range(seconds):
            gpus = [
                {
                    "use_percent": random.randint(0, 100),
                    "memory_bytes": random.randint(30, 70) << 30,
                    "power_watts": random.randint(100, 600),
                    "celsius": random.randint(50, 70),
                }
                for _ in described
            ]
            print(
                json.dumps(
                    {
                        "time": run.started + second,
                        "log_bytes": size * second // seconds,
                        "cpu_percent": 1,
                        "ram_bytes": 1,
                        "gpus": gpus,
                    }
                ),
                file=samples,
            )
    bench.show(run)
    loaded = bench.until(lambda: bench.page.snapshot, 50)
    bench.pause(1)
    stack, start = bench.page.plots.stack, time.perf_counter()
    for frame in range(120):  # it zooms in from the full range, and pans meanwhile
        width = seconds * 0.97**frame
        stack.zoom((low := (seconds - width) * frame / 120, low + width))
        for _ in range(3):  # the scene's update, the widget's, and the painting
            bench.application.processEvents()
    report(
        f"8 GPUs for {24 * scale} hours, {points:,} points",
        f"{120 / (time.perf_counter() - start):.0f} frames per second; read in {loaded:.0f} s",
    )


def idle(_scale: int) -> None:
    from trainmedic.launcher.supervision.stop import stop

    bench = Bench()
    bench.show(run := bench.start("bash", "-c", "echo 'step:1 - reward/mean:1'; sleep 600"))
    bench.pause(33)
    start = time.process_time()
    bench.pause(20)
    report(
        "an idle window on a quiet run, 8 stand-in GPUs",
        f"{(time.process_time() - start) / 20:.1%} of a core",
    )
    stop(run)


def start_up(_scale: int) -> None:
    ours, bare = (measure([sys.executable, "-c", code], 9).seconds for code in (OURS, BARE))
    report("a visible window", f"{ours:.2f} s; a bare one with a plot {bare:.2f} s")


PARTS = {part.__name__: part for part in (start_up, big_log, flood, latency, plots, idle)}

if __name__ == "__main__":
    scale, *names = sys.argv[1:] or ["1"]
    if os.environ.get("BENCH_PART"):
        PARTS[os.environ["BENCH_PART"]](int(scale))
        os._exit(0)
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from support.stand_in_driver import compile_driver

    for name in names or PARTS:
        with tempfile.TemporaryDirectory() as home:
            env = {
                **os.environ,
                **compile_driver(home),
                "STAND_IN_GPUS": "8",
                "TRAINMEDIC_HOME": home,
                "BENCH_PART": name,
            }
            subprocess.run([sys.executable, __file__, scale], env=env, check=True)
