"""Words the findings about an import: what it needs, what it skipped and what it worked out."""

import os
from collections.abc import Iterable, Iterator, Sequence

from ...triage.core.findings import Evidence, Finding, Fix
from ...triage.core.numbers import count
from ..settings import Settings, unknown_parts
from ..settings.ray_submit import submit_in
from .background_servers import SCRIPT_COMPANIONS
from .cluster_jobs import CLUSTER_JOB, KEPT_SUBMIT
from .grammar import ESCAPED_BLANK
from .imported import Choice, Imported
from .own_variables import OWN_TO_EACH_SHELL
from .trace import Call, Trace
from .unknowns import Unknowns

SKIPPED_SOURCE = "skipped-source"
UNSET_VARIABLES = "unset-variables"

_MOST_LISTED = 20


def _listed(lines: Iterable[str]) -> str:
    rows = list(dict.fromkeys(" ".join(line.split())[:170] for line in lines))
    more = f"\n… and {len(rows) - _MOST_LISTED} more" if len(rows) > _MOST_LISTED else ""
    return "```\n" + "\n".join(rows[:_MOST_LISTED]).replace("```", "'''") + f"{more}\n```"


def _calls(calls: Iterable[Call]) -> str:
    return _listed(f"{call.place}: {call.text}" for call in calls)


def about_unset(imported: Imported) -> Iterator[Finding]:
    variables, numbers = imported.unset, imported.missing_arguments
    if not variables and not numbers:
        return
    names = [*variables, *(f"${number}" for number in numbers)]
    flags = [f"--env {name}=…" for name in variables]
    if numbers:
        given = len(imported.inputs.arguments)
        flags.append(f"--args '{' '.join('…' for _ in range(max(*numbers, given)))}'")
    explanation = (
        f"The script uses {'them' if names[1:] else 'it'} without a default, and Trainmedic's "
        "environment has no value. What depends on that is marked, and is not checked."
    )
    detail = f"Fill in the fields above the form, or on the command line add `{' '.join(flags)}`."
    if variables:
        detail += f" For an empty one, write `--env {variables[0]}=`."
    yield Finding(
        UNSET_VARIABLES,
        "config",
        "error",
        f"The script needs a value for {', '.join(names)}",
        explanation,
        fixes=(Fix("Give the values, and import again", detail, "manual"),),
        values={"variables": " ".join(variables), "arguments": " ".join(map(str, numbers))},
    )


def choice_text(number: int, choice: Choice) -> str:
    runs = f", {choice.run_count} runs" if choice.run_count > 1 else ""
    return f"{number}. Line {choice.place}{runs}: {choice.label}"


def about_choices(imported: Imported, *, has_rival: bool) -> Iterator[Finding]:
    """`has_rival` says that another command is as likely to be the training."""
    if len(choices := imported.choices) < 2:
        return
    rows = _listed(choice_text(*item) for item in enumerate(choices, 1))
    yield Finding(
        "several-commands",
        "config",
        "warning" if has_rival and imported.inputs.pick is None else "info",
        f"The script has {len(choices)} commands, and this is number {imported.pick}",
        f"Only this one runs. On the command line, `--pick NUMBER` takes another.\n{rows}",
        values={"count": len(choices), "pick": imported.pick},
    )


def about_sweep(imported: Imported, renamed: Sequence[str]) -> Iterator[Finding]:
    if not imported.grid:
        return
    run_count = imported.choices[imported.pick - 1].run_count
    explanation = "A check, a dry run and an export take only the first run. "
    if renamed:
        explanation += (
            f"Each run gets its own {', '.join(f'`{name}`' for name in renamed)}, with a number "
            "in place of the loop's values."
        )
    rows = _listed(f"{name}: {', '.join(values)}" for name, values in imported.grid.items())
    yield Finding(
        "script-sweep",
        "config",
        "info",
        f"The script's loop is a sweep of {run_count} runs",
        f"{explanation.strip()}\n{rows}",
        values={"runs": run_count},
    )


def about_skipped(skipped: list[Call], sourced: list[Call]) -> Iterator[Finding]:
    if sourced:
        explanation = f"What they set is missing here.\n{_calls(sourced)}"
        fix = Fix(
            "Make them the set-up snippet",
            "Or pick that environment's interpreter, or run the script as it is.",
            "manual",
        )
        evidence = Evidence(sourced[0].line, sourced[0].text[:600])
        title = "Commands that change the environment were skipped"
        yield Finding(SKIPPED_SOURCE, "config", "warning", title, explanation, evidence, (fix,))
    if others := [call for call in skipped if call not in sourced]:
        title = (
            f"{count(len(others), 'other command')} of the script "
            f"{'is' if len(others) == 1 else 'are'} skipped"
        )
        yield Finding("skipped-commands", "config", "info", title, _calls(others))


def about_the_way(imported: Imported, trace: Trace, broken: int | None) -> list[Finding]:
    notes = _doubts(imported, trace, broken)
    return [Finding("import-doubt", "config", "warning", title, text) for title, text in notes]


def _doubts(imported: Imported, trace: Trace, broken: int | None) -> Iterator[tuple[str, str]]:
    call = imported.call
    if broken:
        yield f"Line {broken} could not be read as bash", "See that the form has every option."
    for path, (_, root) in trace.texts.items():
        if root.has_error:
            yield f"{path.name} could not be read as bash", "See that the form has every option."
    if any(ESCAPED_BLANK in word.source for word in call.words):
        yield (
            "A blank follows a backslash in the command",
            "So bash ends the command there, and the options below it are lost. Remove the blank.",
        )
    if call.doubts:
        yield "The script may not reach this command", f"That depends on `{call.doubts[-1].text}`."
    for refusal in dict.fromkeys(other.refusal for other in trace.calls if other.refusal):
        yield "Another script was not followed", refusal
    if trace.shell_options:
        yield (
            "The script changes how bash works",
            f"The import reads it as if these were not there.\n{_listed(trace.shell_options)}",
        )
    stops = (stop for stop in trace.stops if stop.order <= call.order and not stop.causes)
    if stop := next(stops, None):
        yield (
            f"The script would stop at line {stop.place}",
            f"With these arguments and variables, {stop.why} there.",
        )
    if unset := sorted(os.environ.keys() - call.env.keys() - OWN_TO_EACH_SHELL):
        yield (
            f"The script unsets {', '.join(unset)}",
            "The run inherits that all the same, unless its set-up snippet unsets it.",
        )
    if imported.computed:
        yield (
            f"Only running the script could give {', '.join(imported.computed)}",
            "Give such a variable a value (`--env NAME=VALUE` on the command line), and what "
            "depends on it is filled in.",
        )


def about_this_machine(imported: Imported, unknowns: Unknowns) -> Iterator[Finding]:
    settings = imported.settings
    if settings.interpreter:
        explanation = (
            f"The run uses `{settings.interpreter}`. Checks start that interpreter only after you "
            "trust the script's environment, or name it with `--interpreter`."
        )
        title = "The script activates a Python environment"
        values = {"interpreter": settings.interpreter}
        yield Finding("script-environment", "dependency", "info", title, explanation, values=values)
    everything = " ".join([*settings.command, *settings.env.values(), settings.folder])
    rows = [
        f"{command}: {output}"
        for command, output in unknowns.worked_out
        if output in everything or not command.startswith("date")
    ]
    if rows:
        title = "Some values are from this machine, at the time of the import"
        yield Finding("worked-out-values", "config", "info", title, _listed(rows))


def without_repeats(findings: Iterable[Finding], notes: Sequence[Finding]) -> list[Finding]:
    """Returns the import's errors, the checks' findings and then the import's other notes.

    The checks' general warning about marks is left out while the import asks for their values.
    """
    asking = [note for note in notes if note.id == UNSET_VARIABLES]
    checked = [item for item in findings if not asking or item.id != "unknown-value"]
    return [*asking, *checked, *(note for note in notes if note not in asking)]


def still_apply(imported: Imported, settings: Settings) -> list[Finding]:
    """Returns the import's findings that hold for settings that the user has edited since."""
    settled: set[str] = set()
    if settings.pre_command.strip():
        settled.add(SKIPPED_SOURCE)
    if settings.ray_address != imported.settings.ray_address:
        settled.add(CLUSTER_JOB)
    if not submit_in(settings.command):
        settled.add(KEPT_SUBMIT)
    if settings.companions:
        settled.add(SCRIPT_COMPANIONS)
    if unknown_parts(imported.settings) and not unknown_parts(settings):
        settled.add(UNSET_VARIABLES)
    if settings.interpreter != imported.settings.interpreter or settings.trusted != "none":
        settled.add("script-environment")
    return [item for item in imported.findings if item.id not in settled]
