import pytest
from support.shell_runs import eventually, start_script

from trainmedic.launcher.host.app_log import LARGEST_LOG, LOG_NAME, logged, logger
from trainmedic.launcher.host.preferences import Preferences
from trainmedic.launcher.supervision.attendance import attended_runs
from trainmedic.triage.core.secrets import MASK


def test_what_is_suppressed_is_logged_without_its_secrets(home):
    with logged("reach the hub", OSError):
        raise OSError(f"hf_{'a' * 34} is refused")
    with pytest.raises(KeyError), logged("do something else", OSError):
        raise KeyError
    (line,) = (home / LOG_NAME).read_text().splitlines()
    assert line.endswith(f"Could not reach the hub: OSError: {MASK} is refused")


def test_the_log_is_bounded_and_keeps_its_newest_lines(home):
    for number in range(100):
        logger().warning("%s %d", "word " * 10_000, number)
    files = sorted(home.glob(f"{LOG_NAME}*"))
    assert [file.stat().st_size <= LARGEST_LOG for file in files] == [True, True]
    assert files[0].read_text().endswith(" 99\n")


def test_a_failure_in_a_supervisors_task_can_be_found(home, tmp_path):
    Preferences(notify_command="exit 7").save()
    start_script("true", tmp_path)
    eventually(lambda: not attended_runs())
    assert "Could not notify" in (home / LOG_NAME).read_text()
