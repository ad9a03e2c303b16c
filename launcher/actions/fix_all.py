"""Applies all the fixes that the checks offer, as far as the user agrees to them."""

from collections.abc import Iterable

from ...triage.core.findings import Fix
from ..checks.fix_planner import as_one_fix, plan_fix_all
from ..checks.fix_search import Plan, change_key, touched
from ..checks.launch_checks import CheckResult


class FixAll:
    """Plans Fix all for checked settings. Options in `locked` stay as they are."""

    def __init__(self, checked: CheckResult, locked: Iterable[str] = ()) -> None:
        self._config, self._runner, self.locked = checked.config, checked.runner, set(locked)

    def plan(self) -> Plan:
        """Returns the fewest changes that leave no error, whether or not they are safe."""
        return plan_fix_all(self._config.settings, self._runner, set(self.locked))

    def agreed_plan(self, agreed: Iterable[Fix], refused: Iterable[Fix]) -> Plan:
        """Searches anew, since a safe change may have been needed only for one that is refused."""
        locked = self.locked.union(*map(touched, refused))
        return plan_fix_all(
            self._config.settings, self._runner, locked, set(map(change_key, agreed))
        )

    def as_one_fix(self, plan: Plan) -> Fix | None:
        """Returns the plan as one fix, with a patch if the settings came from a script."""
        fix, settings = as_one_fix(plan, self._config), self._config.settings
        if not fix or not settings.script:
            return fix
        from ..scripts.patcher import patcher_for  # slow to load

        patcher = patcher_for(settings)
        return patcher.with_patch(fix) if patcher else fix
