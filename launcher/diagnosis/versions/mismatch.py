"""Explains a missing name or a changed signature by the two packages that disagree about it."""

from dataclasses import replace

from ....triage.core.findings import Finding, Fix
from ....triage.core.version_ranges import Direction
from ....triage.parsing.frames import place
from ...checks.version_fixes import install_or_advice
from .failure import Failure, with_first_paragraph
from .missing import Missing, missing_in
from .parties import MODEL_CODE, Parties, Party
from .verdict import Move, Verdict, verdict_on

# These signatures know only the shape of the message, so what is found here replaces their words.
_GENERAL = frozenset(
    {"python-missing-submodule", "python-cannot-import-name", "python-import-failed"}
    | {"python-module-attribute", "python-library-attribute", "python-own-attribute"}
    | {"python-call-mismatch", "python-own-call", "torch-api-version"}
)
_OPPOSITE: dict[Direction | None, str] = {"upgrade": "downgrade", "downgrade": "upgrade"}


def with_mismatch(failure: Failure) -> Finding | None:
    """Returns the finding with what is known of the two sides, or None if nothing is."""
    finding = failure.finding
    is_general = finding.id in _GENERAL or finding.source != "signature"
    is_about_packages = finding.kind == "dependency" or "architecture" in failure.message
    missing = missing_in(failure.message, failure.raised.source if failure.raised else "")
    if not missing or not (is_general or is_about_packages):
        return None
    return _Mismatch(failure, missing, is_general=is_general).finding()


class _Mismatch:
    def __init__(self, failure: Failure, missing: Missing, *, is_general: bool) -> None:
        self._finding, self._software = failure.finding, failure.software
        self._missing, self._is_general = missing, is_general
        self._parties = Parties(failure, missing)
        self._asker, self._provider = self._parties.asker, self._parties.provider

    def finding(self) -> Finding | None:
        if self._asker and self._asker == self._provider:
            # A signature for a library's class is wrong about the project's own namesake.
            is_namesake = self._asker.module is None and self._software.installed is not None
            return self._within_one(self._asker) if self._is_general or is_namesake else None
        found = self._parties.lifetime
        if found and not found.limits and self._provider:
            return self._with_facts(self._never_removed(self._provider, found.first, found.last))
        verdict = verdict_on(self._missing, self._parties, self._software)
        if verdict.move:
            return self._with_facts(self._with_move(verdict.move))
        if self._provider and self._provider.package and self._finding.kind == "dependency":
            return self._with_facts(self._undecided(self._provider, verdict))
        return None

    def _within_one(self, party: Party) -> Finding | None:
        """Returns the finding for code that disagrees with itself, which no other package fixes."""
        finding, missing, frame = self._finding, self._missing, self._parties.frame
        # A file that an import misses may be in another copy, as the signatures say.
        is_import = missing.form == "name" and not missing.found_at
        if is_import or not frame or finding.kind == "user-code":
            return None
        if missing.form == "length" and not party.is_editable:
            return None
        who = self._words(party)
        text = (
            f"The code at {place(frame)} needs {missing.words}. Both belong to {who}, so no "
            "other package's version is the likely cause."
        )
        if missing.form == "member":
            text += " It may be set only in another mode, or have come from a base class."
        if party.is_editable:
            detail = (
                f"Compare {place(frame)} with the definition of `{missing.callee}`. In a fork, "
                "`git log -p` of the two files shows which was changed without the other."
            )
            kind, title = "user-code", f"{_capital(who)} disagrees with its own `{missing.callee}`"
            fixes = [Fix("Make the code and its definition agree", detail, "manual")]
        else:
            kind, title, fixes = finding.kind, finding.title, self._for_a_broken_release(party)
        explanation = with_first_paragraph(finding, text)
        changed = replace(finding, kind=kind, title=title, explanation=explanation)
        return self._with_facts(replace(changed, fixes=(*fixes, *self._applicable())))

    def _for_a_broken_release(self, party: Party) -> list[Fix]:
        if not party.package:
            return list(self._finding.fixes)
        detail = f"Run `pip install --force-reinstall --no-deps {party.package}`."
        reason = "If this is a bug in that release, a later one may have fixed it."
        return [
            self._beyond(party, "upgrade", reason, "Upgrade"),
            Fix("Reinstall it, in case files of two releases are mixed", detail, "manual"),
        ]

    def _applicable(self) -> list[Fix]:
        return [fix for fix in self._finding.fixes if fix.changes or fix.env]

    def _never_removed(self, provider: Party, first: str, last: str) -> Finding:
        finding, missing = self._finding, self._missing
        text = (
            f"Every release of {provider.package} from {first} to {last} has {missing.words}, so "
            "its version is not the likely cause."
        )
        if provider.is_checkout or missing.found_at == "unknown location":
            where = f"`{missing.found_at}`" if provider.is_checkout else "a folder without code"
            detail = (
                f"Python took {where} for `{provider.module}`. Rename what shadows the package, or "
                "start from another folder. In a Ray job, that is its `working_dir`."
            )
            fix = Fix("Stop another folder from hiding the package", detail, "manual")
        else:
            detail = (
                f"Run `python -c 'from {missing.owner} import {missing.name}'`. A package that it "
                "needs may fail to load, or a file of your own may hide it. Else reinstall it."
            )
            fix = Fix("Import it alone to see the error behind this one", detail, "manual")
        explanation = with_first_paragraph(finding, text)
        return replace(finding, explanation=explanation, fixes=(fix, *finding.fixes))

    def _with_move(self, move: Move) -> Finding:
        finding, missing, fix = self._finding, self._missing, self._fix_for(move)
        values = {**finding.values, "move": move.party.package or ""}
        values |= {"range": move.limits, "direction": move.direction or ""}
        text = f"{self._who_asks_whom()} {move.reason}"
        if move.party.package not in self._software.versions:
            text += f" The log does not show which {move.party.package} is installed."
        if not self._is_general:
            from .moves import packages_moved_by  # slow to load

            is_offered = any(move.party.package in packages_moved_by(old) for old in finding.fixes)
            fixes = list(finding.fixes)
            if self._software.settings or not is_offered:
                fixes.insert(0 if self._software.settings else 1, fix)
            explanation = f"{finding.explanation}\n\n{text}"
            return replace(finding, explanation=explanation, fixes=tuple(fixes), values=values)
        title = finding.title
        if finding.kind != "dependency":
            title = f"The installed {move.party.package} does not fit the use of `{missing.callee}`"
        return replace(
            finding,
            kind="dependency",
            title=title,
            explanation=with_first_paragraph(finding, text),
            fixes=(fix, *self._other_side(move), *self._applicable()),
            values=values,
        )

    def _fix_for(self, move: Move) -> Fix:
        package, verb = move.party.package, _capital(move.direction or "move")
        if not move.limits:
            detail = f"Use the {package} from when the subclass was written."
            return Fix(f"{verb} {package}", detail, "manual")
        title = f"{verb} to {package}{move.limits}"
        reason = "That is what the failing code was written for."
        if move.party.is_checkout:
            detail = (
                f"{reason} It is imported from outside `site-packages`, so check out such a "
                f"release there, or replace that copy with `pip install '{package}{move.limits}'`."
            )
            return Fix(title, detail, "manual")
        requirements = (f"{package}{move.limits}",)
        return install_or_advice(title, reason, requirements, self._software.settings)

    def _other_side(self, move: Move) -> list[Fix]:
        """Returns the fix that leaves the first package as it is."""
        other = self._asker if move.party == self._provider else self._provider
        kept = f"the installed {move.party.package}"
        if other and other.package and not other.is_checkout:
            reason = f"Another release of it may be written for {kept}."
            direction = _OPPOSITE.get(move.direction, "upgrade")
            return [self._beyond(other, direction, reason, f"Or {direction}")]
        found, frame = self._parties.lifetime, self._parties.frame
        where = f" at {place(frame)}" if frame and other == self._asker else ""
        detail = f"Change the code{where} to fit {kept}, or take a newer copy of it."
        if found and found.moved_to:
            detail = f"Import `{self._missing.name}` from `{found.moved_to}`{where}."
        return [Fix(f"Or adapt {self._words(other)}", detail, "manual")]

    def _beyond(self, party: Party, direction: str, reason: str, verb: str) -> Fix:
        """Returns a move in a direction, for which no range is known."""
        package, title = party.package, f"{verb} {party.package}"
        version = self._software.versions.get(package or "", "").partition("+")[0]
        if direction == "downgrade":
            return Fix(title, f"{reason} Which one is not known.", "manual")
        if not version:
            return Fix(title, f"{reason} Run `pip install -U {package}`.", "manual")
        return install_or_advice(title, reason, (f"{package}>{version}",), self._software.settings)

    def _undecided(self, provider: Party, verdict: Verdict) -> Finding:
        finding, package = self._finding, provider.package
        text, fixes = self._who_asks_whom(), finding.fixes
        declared = verdict.declared[0] if verdict.declared else None
        if declared and package in self._software.versions:
            text += f" {declared.by} asks for `{package}{declared.limits}`, which is met."
            if not any(sign in declared.limits for sign in ("<", "==", "~=")):
                text += (
                    f" That range has no upper limit, so {package} is more likely too new than "
                    "too old. Which release changed this is not known."
                )
                detail = f"Try releases nearer to the lower limit of `{package}{declared.limits}`."
                fixes = (Fix(f"Downgrade {package}", detail, "manual"), *fixes)
        else:
            text += f" Whether {package} is too old or too new for it is not known."
        return replace(finding, explanation=f"{finding.explanation}\n\n{text}", fixes=fixes)

    def _who_asks_whom(self) -> str:
        asker, provider = _capital(self._words(self._asker)), self._words(self._provider)
        missing = self._missing
        if self._parties.is_override:
            return f"{asker} calls `{missing.callee}()`, which {provider} has replaced."
        if missing.form == "argument":
            return f"{asker} leaves out {missing.words}, which {provider} requires."
        return f"{asker} needs {missing.words}, which {provider} does not provide."

    def _words(self, party: Party | None) -> str:
        if party is None:
            return "the code"
        if not party.package:
            return "the model's own code" if party.module == MODEL_CODE else "your code"
        if party.is_checkout:
            return f"this copy of {party.package}"
        version = self._software.versions.get(party.package)
        return f"`{party.package} {version}`" if version else f"the installed {party.package}"

    def _with_facts(self, finding: Finding) -> Finding:
        sides = {"asker": self._asker, "provider": self._provider}
        names = {side: party.package for side, party in sides.items() if party and party.package}
        known = self._software.versions
        versions = {name: known[name] for name in names.values() if name in known}
        return replace(finding, values={**finding.values, **names}, versions=versions)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
