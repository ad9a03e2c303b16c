"""Makes small real git checkouts."""

import subprocess


def git(folder, *words, stdin=None):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    command = ["git", *identity, "-C", str(folder), *map(str, words)]
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout.decode()


def checkout(folder, files):
    """Returns the folder, with these files committed."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode(errors="surrogateescape"))
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Start")
    return folder
