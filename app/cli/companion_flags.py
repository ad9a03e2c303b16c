"""Defines the flags that give a run companions."""

import argparse


def add_companion_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("companions", "processes that run beside the trainer")

    def add(flag: str, metavar: str, about: str) -> None:
        group.add_argument(flag, action="append", default=[], metavar=metavar, help=about)

    add("--companion", "NAME=COMMAND", "start this first, such as a rollout server")
    add("--companion-gpus", "NAME=0,1", "its own GPUs")
    add("--companion-ready", "NAME=CHECK", "wait for this port, URL or log:TEXT")
    add("--companion-timeout", "NAME=SECONDS", "wait that long at most; the default is 600")
    add("--companion-interpreter", "NAME=PYTHON", "run it in this interpreter's environment")
    add("--companion-folder", "NAME=FOLDER", "its working folder")
    add("--companion-optional", "NAME", "let the run go on without it")
    add("--no-companion", "NAME", "leave out this one of the copied settings")
    group.add_argument(
        "--with-companions", action="store_true", help="take a script's background servers"
    )
