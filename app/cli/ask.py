"""Implements `ask`."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from ...launcher.actions.answer_json import answer_json
from ...launcher.actions.ask import Question, about_log, about_run, has_something_to_ask
from ...launcher.actions.history import find_run
from ...launcher.actions.public_json import SCHEMA
from ...launcher.actions.report import run_report
from ...launcher.diagnosis.model.endpoint import Endpoint, entered_endpoint
from ...launcher.diagnosis.of_log import diagnose_log
from ...launcher.diagnosis.picked import pick
from ...launcher.host.small_files import exists
from ...launcher.runs.record import Run
from ...triage.core.errors import UserError
from ..text import answer_wording, wording
from .answer_text import AnswerPrinter, after_the_answer
from .as_text import CommandOf
from .diagnose import read_given_log
from .output import ALL_IS_WELL, FOUND_A_PROBLEM, Output

_IS_OFF = (
    "Asking a model is off until you enter an endpoint, for example: trainmedic config "
    "model_endpoint localhost:8000. --brief prints the text to paste into a chat instead."
)


def ask(arguments: Namespace, output: Output) -> int:
    endpoint = entered_endpoint()
    if not endpoint and not arguments.brief:
        raise UserError(_IS_OFF)
    run = _run_named(arguments.subject)
    question, command_of = (_about_run(run, arguments), None) if run else _about_log(arguments)
    if arguments.brief or not endpoint:
        if output.as_json:
            output.json({"schema": SCHEMA, "brief": question.brief})
        else:
            output.verbatim(f"{question.brief}\n")
        return ALL_IS_WELL
    _require_approval(endpoint, question, arguments, output)
    output.note(f"Asking {endpoint.base_url}. Ctrl+C cancels.\n")
    printer = AnswerPrinter(output)
    answer = question.ask(endpoint, printer.grow)
    printer.finish(answer.text)
    try:
        question.keep(answer)
    except UserError as error:
        output.note(str(error))
        run = None  # so `fix --suggested` would not find this answer
    reviewed = question.review(answer)
    output.text(f"\n{after_the_answer(reviewed, run and run.id, command_of)}")
    if output.as_json:
        output.json({"schema": SCHEMA, "run": run and run.id, "answer": answer_json(reviewed)})
    return FOUND_A_PROBLEM if answer.truncated else ALL_IS_WELL


def _run_named(subject: str) -> Run | None:
    """A run wins over a file, since a run's output folder often has its name."""
    if subject == "-":
        return None
    try:
        return find_run(subject)
    except UserError as error:
        if exists(Path(subject)):
            return None
        raise UserError(f"No file is called {subject!r}. {error}") from None


def _about_run(run: Run, arguments: Namespace) -> Question:
    if arguments.project is not None or arguments.interpreter is not None:
        raise UserError("--project and --interpreter are for a log. A run knows its own.")
    report = run_report(run)
    if not has_something_to_ask(report.run, report.findings):
        raise UserError(
            f"{run.name} has not failed ({run.status}). To ask about its log anyway: "
            f"trainmedic ask {run.log}"
        )
    return about_run(report.run, report.findings)


def _about_log(arguments: Namespace) -> tuple[Question, CommandOf | None]:
    picked = pick(arguments.project, arguments.interpreter)
    excerpts = read_given_log(arguments.subject)
    report = diagnose_log(*excerpts, picked=picked)
    command_of = report.settings and partial(wording.fixed_command_text, report.settings)
    return about_log(report, excerpts, picked), command_of


def _require_approval(
    endpoint: Endpoint, question: Question, arguments: Namespace, output: Output
) -> None:
    endpoint.key()  # a missing key is said before the user reads the brief
    if endpoint.is_approved():
        return
    output.note(f"{question.brief}\n\n{'-' * 20}\n{answer_wording.before_sending(endpoint)}")
    if not arguments.yes and not output.confirms("Send it?"):
        raise UserError("Nothing was sent. Add --yes to send this brief.")
    endpoint.approve()
