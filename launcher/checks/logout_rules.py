"""Warns where a run would not outlive a logout, or would not be ours to stop."""

import getpass
import re
from collections.abc import Iterator
from pathlib import Path

from ...triage.core.findings import Finding
from ..host.small_files import read_small
from ..options.config import Config
from ..options.rules import finding, manual_fix

_CONTAINER = re.compile(r"(?:^|[\s/;&])(docker|podman) (?:container )?(?:run|exec)\b")


def logout_findings(config: Config, root: Path = Path("/")) -> Iterator[Finding]:
    drop_ins = (
        file
        for top in ("usr/lib", "etc")
        for file in sorted(root.glob(f"{top}/systemd/logind.conf.d/*.conf"))
    )
    text = "\n".join(map(read_small, [root / "etc/systemd/logind.conf", *drop_ins]))
    options = {"KillExcludeUsers": "root"} | dict(
        re.findall(r"(?m)^\s*(Kill\w+) *= *(.*?)\s*$", text)
    )
    is_killing = options.get("KillUserProcesses", "no").lower() in {"yes", "true", "on", "1"}
    if only := options.get("KillOnlyUsers", "").split():
        is_killing = getpass.getuser() in only
    is_in_session = re.search(r"/session-\w+\.scope", read_small(root / "proc/self/cgroup"))
    if (
        is_killing
        and is_in_session
        and getpass.getuser() not in options["KillExcludeUsers"].split()
    ):
        fix = manual_fix(
            "Start Trainmedic outside the login session",
            "```\nloginctl enable-linger\nsystemd-run --user --scope trainmedic\n```",
        )
        explanation = (
            "logind is set to end all of a session's processes with it (`KillUserProcesses`)."
        )
        yield finding(
            config,
            "logout-kills",
            "interrupted",
            "Logging out would end this run",
            explanation,
            fixes=[fix],
            severity="warning",
        )


def container_findings(config: Config) -> Iterator[Finding]:
    if found := _CONTAINER.search(" ".join(config.settings.command)):
        fix = manual_fix(
            "Run Trainmedic inside the container",
            f"Or add `--init --rm`, and use `{found[1]} stop` where Stop is not enough.",
        )
        explanation = (
            f"Its processes are the {found[1]} daemon's. Stop reaches only the client, and the "
            "run's GPUs, variables and stacks do not reach inside."
        )
        yield finding(
            config,
            "foreign-container",
            "interrupted",
            "Trainmedic does not own this container",
            explanation,
            fixes=[fix],
            severity="warning",
        )
