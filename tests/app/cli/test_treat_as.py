import pytest

from trainmedic.app.cli import main
from trainmedic.launcher.host.presets import saved_presets


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("check --as caffe -- true", "; not 'caffe'."),
        ("run --as swift -- true", "ms-swift cannot read this command. It can be treated as: comm"),
    ],
)
def test_a_framework_that_does_not_fit_is_refused(line, message, capsys):
    assert main(line.split()) == 2
    assert message in capsys.readouterr().err


def test_the_choice_is_kept_in_a_preset_until_it_is_taken_back():
    main(["export", "--save", "one", "--as", "agent-lightning", "--", "python3", "own.py"])
    main(["export", "--save", "two", "--preset", "one"])
    main(["export", "--save", "three", "--preset", "one", "--as", ""])

    chosen = {name: settings.framework for name, settings in saved_presets().presets.items()}
    assert chosen == {"one": "agent-lightning", "two": "agent-lightning", "three": None}
