"""Turns a launch script into settings, without running any of it."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...triage.core.errors import UserError
from ...triage.core.numbers import count
from ..host.patches import checkout_top
from ..settings import Settings
from ..settings.script_inputs import ScriptInputs
from . import activation, background_servers, cluster_jobs, import_notes, unset_variables
from .choices import Candidate, Likelihood, as_choices, candidates
from .grammar import first_error, parse_script
from .imported import Imported
from .interpreter import ScriptInterpreter
from .script_files import cleaned, read_script
from .shell_state import State
from .sweeps import Sweep, as_sweep
from .trace import Call, Trace
from .unknowns import Unknowns


class _Option(NamedTuple):
    """Holds a command that can be picked."""

    candidate: Candidate
    sweep: Sweep | None

    @property
    def call(self) -> Call:
        return self.candidate.calls[0]


class _Reading(NamedTuple):
    """Holds the result of following a script once."""

    trace: Trace
    unknowns: Unknowns
    options: list[_Option]

    def number(self, pick: int | None) -> int:
        if pick is None:
            ranks = [option.candidate.rank for option in self.options]
            return ranks.index(max(ranks)) + 1
        if not 1 <= pick <= len(self.options):
            raise UserError(
                f"The script has {count(len(self.options), 'command')} to pick from, so there "
                f"cannot be a number {pick}."
            )
        return pick


def import_file(path: Path, inputs: ScriptInputs) -> Imported:
    return import_text(read_script(path), inputs, path.absolute())


def usual_folder(script: Path) -> str:
    """Launch scripts are written to be started from their checkout's top."""
    return checkout_top(script)


def import_text(text: str, inputs: ScriptInputs, path: Path | None = None) -> Imported:
    text, inputs = cleaned(text), replace(inputs, folder=str(Path(inputs.folder).absolute()))
    trace, unknowns, options = reading = _settled(text, inputs, path)
    number = reading.number(inputs.pick)
    chosen = options[number - 1]
    call, sweep = chosen.call, chosen.sweep
    if call.refusal:
        raise UserError(call.refusal)
    settings = sweep.settings if sweep else _settings(call)
    settings, about_the_job = cluster_jobs.imported_job(settings, trace.calls)
    needed = unset_variables.used(call, unknowns) | unset_variables.demanded(call, trace, unknowns)
    unset = [name for name in unknowns.unset if name in needed]
    # The mark is what holds up a launch, so a variable that no option uses needs one too.
    unmarked = set(unset) - unset_variables.used(call, unknowns)
    env = {name: unknowns.unset[name] for name in unmarked if name.isidentifier()}
    own = {item.identity for item in chosen.candidate.calls}
    servers = background_servers.servers_before(call, trace)
    own |= {server.identity for server in servers}
    skipped = [other for other in trace.calls if other.identity not in own]
    if call.environment:
        skipped = [other for other in skipped if not activation.is_hook(other.command)]
    sourced = [item for item in skipped if item.changes_environment and item.order <= call.order]
    imported = Imported(
        replace(
            settings,
            env=dict(sorted({**env, **settings.env}.items())),
            script=path and str(path),
            script_inputs=inputs if path else None,
        ),
        inputs,
        (),
        tuple(dict.fromkeys(other.text for other in sourced)),
        text,
        call,
        tuple(trace.written),
        tuple(filter(str.isidentifier, unset)),
        tuple(sorted(map(int, filter(str.isdecimal, unset)))),
        {name: source for name, source in unknowns.computed.items() if name in needed},
        as_choices([option.candidate for option in options]),
        number,
        sweep.grid if sweep else {},
        companions=background_servers.as_companions(servers, call, trace, _settings),
    )
    rivals = [item for item in options if item.candidate.likelihood >= chosen.candidate.likelihood]
    rivals = [item for item in rivals if item.call not in servers]
    findings = (
        *import_notes.about_unset(imported),
        *import_notes.about_choices(imported, has_rival=len(rivals) > 1),
        *about_the_job,
        *import_notes.about_sweep(imported, sweep.renamed if sweep else ()),
        *background_servers.about_companions(imported.companions),
        *import_notes.about_skipped(skipped, sourced),
        *import_notes.about_the_way(imported, trace, first_error(parse_script(text))),
        *import_notes.about_this_machine(imported, unknowns),
    )
    return replace(imported, findings=findings)


def variables_after(snippet: str, inputs: ScriptInputs) -> Mapping[str, str]:
    """Returns the variables that a command gets after the snippet, or none if it never starts."""
    calls = trace_of(f"{snippet}\ntrainmedic-command", inputs).calls
    return calls[-1].env if calls and calls[-1].command == ("trainmedic-command",) else {}


def trace_of(text: str, inputs: ScriptInputs) -> Trace:
    """Returns what a script does, taking unset variables as empty."""
    return _trace(cleaned(text), inputs, None, Unknowns())


def _settled(text: str, inputs: ScriptInputs, path: Path | None) -> _Reading:
    """Follows the script, and does so again if that shows some of its marks to be needless."""

    def follow(*, decides: bool, empty: Collection[str] = ()) -> _Reading:
        unknowns = Unknowns(asks=inputs.asks_for_unset, empty=empty, decides=decides)
        trace = _trace(text, inputs, path, unknowns)
        return _Reading(trace, unknowns, _options(trace))

    reading, decides = follow(decides=True), True
    if _is_unlikely(reading) and reading.unknowns.unset:  # as with `case $1 in train) …`
        undecided = follow(decides=False)
        if undecided.options and not (reading.options and _is_unlikely(undecided)):
            reading, decides = undecided, False
    trace, unknowns, options = reading
    if not options:
        broken = first_error(parse_script(text))
        hint = f" Line {broken} is not valid bash." if broken else ""
        raise UserError(f"The script has no command to run.{hint}")
    call = options[reading.number(inputs.pick) - 1].call
    texts = [text, *(other for other, _ in trace.texts.values())]
    empty = unset_variables.optional(call, texts, unknowns)
    empty -= unset_variables.demanded(call, trace, unknowns)
    if empty.isdisjoint(unset_variables.used(call, unknowns)):
        return reading
    again = follow(decides=decides, empty=empty)
    return again if again.options else reading


def _is_unlikely(reading: _Reading) -> bool:
    return all(item.candidate.likelihood < Likelihood.PYTHON for item in reading.options)


def _trace(text: str, inputs: ScriptInputs, path: Path | None, unknowns: Unknowns) -> Trace:
    environment = {**os.environ, **inputs.variables}
    state = State(
        str(path or "bash"),
        inputs.folder,
        {name: {"0": value} for name, value in environment.items()},
        set(environment),
        list(inputs.arguments),
        time=inputs.time,
        unknowns=unknowns,
    )
    trace = Trace()
    try:
        ScriptInterpreter(state, inputs.variables, trace).script(parse_script(text))
    except RecursionError:
        raise UserError("The script nests too deeply to be followed.") from None
    return trace


def _options(trace: Trace) -> list[_Option]:
    """Makes a loop one sweep if it can be, and otherwise each of its rounds a command to pick."""
    options: list[_Option] = []
    for candidate in candidates(trace):
        if sweep := as_sweep(list(map(_settings, candidate.calls))):
            options.append(_Option(candidate, sweep))
        else:
            options += [_Option(candidate._replace(calls=(c,)), None) for c in candidate.calls]
    return options


def _settings(call: Call) -> Settings:
    env = {name: text for name, text in sorted(call.env.items()) if os.environ.get(name) != text}
    settings = Settings(call.command, call.folder, env=env, trusted="none")
    return activation.with_environment(settings, call.environment) if call.environment else settings
