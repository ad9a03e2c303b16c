"""Counts the `assert` and `raise` statements of an installed framework that the source explains.

raising_source.py FRAMEWORK PYTHON [--list]

Each statement is taken as a traceback of one frame, with the framework's first preset. So it
has no callers, no recorded values and no message, which a real crash adds.
"""

import argparse
import ast
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from trainmedic.launcher.diagnosis.source import SourceContext, SourceFiles
from trainmedic.launcher.diagnosis.source.condition_text import condition_sentences
from trainmedic.launcher.diagnosis.source.excerpt import raising_source
from trainmedic.launcher.diagnosis.source.failure import Failure
from trainmedic.launcher.diagnosis.source.points import point_at
from trainmedic.launcher.diagnosis.source.unwritten import unwritten_method
from trainmedic.launcher.frameworks import frameworks
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.host.probes import package_folder
from trainmedic.launcher.options.program_source import last_name, read_module
from trainmedic.launcher.settings import with_interpreter
from trainmedic.triage.parsing.frames import Frame
from trainmedic.triage.parsing.log import Log
from trainmedic.triage.parsing.tracebacks import Raised
from trainmedic.triage.reading.files import read_text


def exception_of(node: ast.AST) -> str:
    """Returns nothing for a statement that only raises a caught exception again."""
    match node:
        case ast.Assert():
            return "AssertionError"
        case ast.Raise(exc=ast.Call(func=kind)) | ast.Raise(exc=ast.Name() as kind):
            return last_name(kind) if last_name(kind)[:1].isupper() else ""
        case _:
            return ""


def sites(package: Path) -> Iterator[Raised]:
    header = Log(read_text("Error")).lines[0]
    for path in sorted(package.rglob("*.py")):
        module = read_module(path)
        lines = module.text.split("\n")
        for node in ast.walk(module.tree):
            if isinstance(node, ast.stmt) and (exception := exception_of(node)):
                point = point_at(module, node.lineno, 0)
                function = getattr(point and point.scope.owner, "name", "<module>")
                frame = Frame(str(path), node.lineno, function, lines[node.lineno - 1].strip())
                yield Raised(exception, [header._replace(text=exception)], [frame])


def facts_of(failure: Failure) -> tuple[list[str], str]:
    """Returns what is known of the statement, and the sentences that say it."""
    if not (place := failure.place):
        return [], ""
    guard, facts = failure.guard, ["source is shown"]
    facts += ["has a comment"] if raising_source(place, guard).comment else []
    if unwritten := unwritten_method(failure, place):
        return [*facts, "is a method without code"], unwritten.sentence
    if not guard:
        return facts, ""
    terms = [failure.tracer.term(*test) for test in guard.needed]
    facts += ["has a condition"]
    facts += ["lists the accepted values"] if guard.handled else []
    facts += ["is traced to an option"] if any(term.options for term in terms) else []
    is_decided = all(term.truth({}) is not None and term.options for term in terms)
    facts += ["is evaluated from the settings alone"] if is_decided else []
    return facts, " ".join(condition_sentences(failure, guard))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=frameworks())
    parser.add_argument("python", type=Path)
    parser.add_argument("--list", action="store_true", help="print each statement's sentences")
    arguments = parser.parse_args()
    framework = frameworks()[arguments.framework]
    settings = framework.new_settings()
    settings = with_interpreter(settings, str(arguments.python.absolute()))
    package = package_folder(settings, framework.spec.package or "")
    if not package:
        raise SystemExit(f"{arguments.python} does not have {framework.title}.")
    config = resolve(settings)
    context = SourceContext(SourceFiles.of_run(config), config)
    counts, seconds = Counter[str](), list[float]()
    for raised in sites(package):
        started = time.process_time()
        facts, sentences = facts_of(Failure(raised, context))
        seconds.append(time.process_time() - started)
        counts.update(facts)
        if arguments.list:
            frame = raised.frames[0]
            print(f"{Path(frame.path).relative_to(package)}:{frame.line}: {sentences}")
    print(f"{framework.title} {config.schema.version}: {len(seconds)} statements")
    for fact, number in counts.most_common():
        print(f"{number:6} {number / len(seconds):4.0%}  {fact}")
    median = sorted(seconds)[len(seconds) // 2]
    print(f"CPU time for one: median {median * 1000:.0f} ms, most {max(seconds) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
