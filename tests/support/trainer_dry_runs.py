"""Dry-runs real programs through the command line, and holds that their folder stays as it is."""

import json
import shlex

from .trainer_runs import Project


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


class DryRunReport:
    """The static checks' findings are left out: they know that this machine has no GPU."""

    def __init__(self, report):
        self.findings = [item for item in report["findings"] if item["source"] != "check"]
        self.errors = [item for item in self.findings if item["severity"] == "error"]
        self.checked = {item["area"]: item for item in report["checked"]}
        self.ending, self.log = report["dry_run"]["ending"], report["dry_run"]["log"]
        self.data = {item["name"]: item for item in report["dry_run"]["data"]}
        self.rewards = report["dry_run"]["rewards"]

    def __repr__(self):
        titles = [f"{item['severity']}: {item['title']}" for item in self.findings]
        return f"{self.ending} {titles} {self.checked['model']}\n{self.log[-1500:]}"

    def assert_healthy(self):
        assert (self.ending, self.findings) == ("complete", []), repr(self)
        assert self.checked["model"]["status"] == "passed", repr(self)

    def only_error(self):
        assert len(self.errors) == 1, repr(self)
        return self.errors[0]


class DryRunProject(Project):
    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def dry_run(self, command, *flags):
        before = self._files()
        report = self.call("dry-run", "--time-limit", "800", *flags, "--", *shlex.split(command))
        assert self._files() == before
        return DryRunReport(report)

    def _files(self):
        paths = (path for path in self.folder.rglob("*") if "__pycache__" not in path.parts)
        return {path: path.is_file() and path.stat().st_mtime_ns for path in paths}
