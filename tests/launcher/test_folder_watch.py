from trainmedic.launcher.host.appended_lines import AppendedLines
from trainmedic.launcher.host.folder_watch import FolderWatch


def test_a_write_wakes_the_watch(tmp_path):
    with FolderWatch(tmp_path) as watch:
        (tmp_path / "log").write_text("line\n")
        assert watch.wait(poll_seconds=60)


def test_reading_does_not_wake_the_reader(tmp_path):
    (tmp_path / "log").write_text("line\n")
    with FolderWatch(tmp_path) as watch:
        assert list(AppendedLines(tmp_path / "log").read_new()) == [b"line\n"]
        assert not watch.wait(poll_seconds=0.1)


def test_a_folder_that_could_not_be_watched_is_polled(tmp_path):
    folder = tmp_path / "made-later"
    with FolderWatch(folder) as watch:
        folder.mkdir()
        (folder / "log").write_text("line\n")
        assert not watch.wait()
        assert list(AppendedLines(folder / "log").read_new()) == [b"line\n"]
