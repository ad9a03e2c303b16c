import subprocess
import sys

from support.shell_runs import start_script

from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.supervision.stop import stop_sweep

LAUNCH_AND_CLOSE = """
from PySide6.QtCore import QTimer
from trainmedic.app.window import application
from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.settings import Settings

class Closing(application.MainWindow):
    def __init__(self):
        super().__init__()
        QTimer.singleShot(0, self.launch_and_close)

    def launch_and_close(self):
        grid = {"seed": [str(number) for number in range(40)]}
        sweep = Launch(Settings(("echo", "--seed", "0")), grid=grid)
        self._starter.start(lambda: sweep, print)
        self.close()

application.MainWindow = Closing
application.run_window(None, print)
"""


def test_closing_the_window_while_a_sweep_is_being_queued_drops_none_of_it(tmp_path):
    start_script("sleep 600", tmp_path)
    subprocess.run([sys.executable, "-c", LAUNCH_AND_CLOSE], cwd=tmp_path, check=True)
    queued = [run for run in RunStore().listing().runs if run.status == "queued"]
    assert len(queued) == 40
    assert queued[0].state.supervisor.is_alive()
    stop_sweep(queued[0].policy.sweep)
