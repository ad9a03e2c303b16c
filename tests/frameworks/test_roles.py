"""Each role names an option that the real framework has."""

import pytest

from trainmedic.launcher.frameworks import frameworks
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.settings import with_interpreter


@pytest.mark.parametrize(
    ("environment", "framework", "name", "changes"),
    [
        ("verl-files", "verl", None, {}),
        ("verl-files", "verl", None, {"model_engine": "megatron"}),
        ("swift", "swift", "grpo-1-gpu", {}),
        ("rllib", "rllib", None, {}),
    ],
)
def test_every_role_is_an_option(framework_python, environment, framework, name, changes):
    adapter = frameworks()[framework]
    settings = with_interpreter(adapter.new_settings(name), str(framework_python(environment)))
    config = resolve(adapter.edited(settings, changes))
    assert (config.schema.is_complete, config.variant) == (True, changes.get("model_engine"))
    assert config.spec.role_candidates(config.variant).keys() - config.roles.keys() == set()
