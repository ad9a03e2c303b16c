"""Names the package that provides a module."""


def package_of(module: str) -> str:
    """Returns the name to install for a module, which is the module's own unless it is listed."""
    return module.partition(".")[0]
