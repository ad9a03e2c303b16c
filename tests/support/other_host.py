"""Runs commands as on a second machine that shares this one's files."""

import subprocess
from functools import cache

NAME = "second-host"
BOOT_ID = "0b007000-0000-4000-8000-000000000002"

_SCRIPT = f"""
set -e
file=$(mktemp)
echo {BOOT_ID} > $file
mount --bind $file /proc/sys/kernel/random/boot_id
rm $file
hostname {NAME}
exec "$@"
"""
ON_OTHER_HOST = ("unshare", "--uts", "--mount", "sh", "-c", _SCRIPT, "-")


@cache
def can_make_other_host():
    """It needs the right to make namespaces, as root has."""
    tried = subprocess.run([*ON_OTHER_HOST, "true"], capture_output=True, check=False)
    return tried.returncode == 0
