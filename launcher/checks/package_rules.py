"""Checks the packages that options imply, as each framework's file lists them."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, Fix
from ...triage.core.package_names import normalized, package_of
from ..host.probes import packages
from ..host.small_files import read_small
from ..options.config import Config
from ..options.rules import finding, set_option
from ..options.spec import ImpliedPackage
from .interpreter import is_direct, why_uncertain


def package_findings(config: Config, settled: Collection[str]) -> Iterator[Finding]:
    """Leaves out the `settled` packages, which the launch installs."""
    implied = [item for item in config.spec.implied_packages if _applies(config, item)]
    if not implied or not is_direct(config.settings):
        return
    try:
        # All of them are asked for, so that an edit does not start the interpreter again.
        asked = (module for item in config.spec.implied_packages for module in item.modules)
        present = packages(config.settings, asked).importable
    except UserError:
        return  # another check says so
    unmet = {
        normalized(package_of(item.modules[0])): item
        for item in implied
        if present.isdisjoint(item.modules)
    }
    for package, item in unmet.items():
        if package not in settled:
            yield _no_package(config, item, package)


def _applies(config: Config, item: ImpliedPackage) -> bool:
    if item.except_in == config.variant:
        return False
    if item.in_source and not _source_has(config, item.in_source, item.value):
        return False
    if item.is_default and not config.is_set(item.option):
        return True
    return any(re.fullmatch(item.value, text) for text in config.known_texts(item.option))


def _source_has(config: Config, files: tuple[str, ...], pattern: str) -> bool:
    folder = config.schema.folder
    return any(folder and re.search(pattern, read_small(Path(folder, name))) for name in files)


def _no_package(config: Config, item: ImpliedPackage, package: str) -> Finding:
    from .install_offers import install_fix, vetted  # slow to load
    from .version_rules import advised_requirement

    settings, option = config.settings, item.option
    fixes: list[Fix] = []
    values = config.known_texts(option)
    if item.instead and option in config.schema.fields:
        fixes.append(set_option(config, option, item.instead))
    elif values and isinstance(config.maybe(option), list):
        others = [text for text in values if not re.fullmatch(item.value, text)]
        fixes += [set_option(config, option, f"[{','.join(others or ['console'])}]")]
    fixes.append(vetted(install_fix([advised_requirement(config, package)]), settings))
    cause = f"`{option}` is `{config.text(option)}`" if values else "The framework uses it"
    doubt = why_uncertain(settings)
    return finding(
        config,
        "needs-package",
        "dependency",
        f"The run needs {package}, which is not installed",
        f"{cause}, and `{settings.python}` lacks it. {doubt}".strip(),
        options=[option],
        fixes=fixes,
        severity="error" if item.is_certain and not doubt else "warning",
        values={"package": package},
    )
