"""A Hydra program's own config gives its options, its checks and their fixes."""

import subprocess
from dataclasses import replace

import pytest
from support.checking import found, ids, write_files
from support.own_programs import first_fix, program

from trainmedic.launcher.frameworks import framework_of
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.triage.core.roles import Role

FILES = {
    "train.py": """
        import hydra
        @hydra.main(version_base=None, config_path="conf", config_name="config")
        def main(cfg):
            print(cfg.optim.name, cfg.optim.lr, cfg.data.path, cfg.get("seed"), cfg.get("resume"))
        main()
        """,
    "conf/config.yaml": """
        defaults: [{optim: sgd}, _self_]
        data: {path: rows, batch_size: 8, val: {batch_size: 64}}
        batch: ${data.batch_size}
        resume: null
        """,
    "conf/optim/sgd.yaml": "{name: SGD, lr: 0.1}",
    "conf/optim/adamw.yaml": "{name: AdamW, lr: 0.001, decay: 0}",
    "conf/schedule/cosine.yaml": "steps: 5",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hydra")
    write_files(folder, FILES)
    return folder


@pytest.mark.parametrize(
    ("words", "check", "fixed"),
    [
        ("optim.lrr=1", "unknown-option", "optim.lr=1"),
        ("learning_rate=1", "unknown-option", "optim.lr=1"),
        ("--lr 1", "unknown-option", "optim.lr=1"),
        ("+optim.lr=1", "needless-plus", "optim.lr=1"),
        ("seed=1", "needs-plus", "+seed=1"),
        ("optm=adamw", "unknown-option", "optim=adamw"),
        ("optim=adam", "unknown-group", "optim=adamw"),
        ("+optim=adamw", "needless-plus", "optim=adamw"),
        ("schedule=cosine", "needs-plus", "+schedule=cosine"),
        ("-cn cofnig", "unknown-config", "-cn config"),
        ("resume=epoch=1.ckpt", "bad-override", """'resume='"'"'epoch=1.ckpt'"'"''"""),
        ("data.path=${data.batchsize}", "bad-reference", "'data.path=${data.batch_size}'"),
    ],
)
def test_a_mistake_is_found_and_fixed(project, words, check, fixed):
    assert first_fix(program(project, words)) == (check, fixed)


def test_hydra_takes_what_the_edits_write(project):
    settings = program(project, "optim=adamw --config-name config")
    changes = {"seed": "3", "optim.lr": "2", "batch": None, "resume": "'a=1.ckpt'"}
    edited = framework_of(settings).edited(settings, changes)
    assert ({"+seed=3", "~batch"} <= set(edited.command), found(edited)) == (True, [])
    assert subprocess.check_output(edited.command, cwd=project) == b"AdamW 2 rows 3 a=1.ckpt\n"


def test_its_groups_and_values_are_options_with_roles(project):
    config = resolve(program(project, "optim=adamw"))
    group = config.schema.fields["optim"]
    assert (group.choices, config.get("optim.decay")) == (("adamw", "sgd"), 0)
    assert [config.name(role) for role in (Role.MICRO_BATCH, Role.LEARNING_RATE, Role.RESUME)] == [
        "data.batch_size",
        "optim.lr",
        "resume",
    ]


def test_a_mandatory_value_is_an_error_only_where_the_script_reads_it(project):
    assert ids(program(project, "data.path=???")) == ["missing-value"]
    assert ids(program(project, "batch=???")) == []
    assert ids(program(project, "batch=???"), "warning") == ["missing-value"]


def test_a_plugins_config_is_not_needed_and_a_mandatory_group_is_offered(tmp_path):
    config = "defaults: [{optim: '???'}, {override hydra/job_logging: colorlog}]"
    write_files(tmp_path, FILES | {"conf/config.yaml": config})
    assert first_fix(program(tmp_path)) == ("missing-value", "optim=adamw")


def test_configs_that_the_code_registers_are_read_and_give_only_warnings(tmp_path):
    script = """
        @dataclass
        class Sgd:
            lr: float = 0.1
        @dataclass
        class Config:
            defaults: list = field(default_factory=lambda: [{"optim": "sgd"}])
            optim: Any = MISSING
        ConfigStore.instance().store(name="config", node=Config)
        ConfigStore.instance().store(group="optim", name="sgd", node=Sgd)
        @hydra.main(config_name="config")
        def main(cfg): ...
        """
    write_files(tmp_path, {"train.py": script})
    settings = program(tmp_path, "optim.lrr=1")
    assert (ids(settings), first_fix(settings, "warning")) == ([], ("unknown-option", "optim.lr=1"))


def test_a_targets_name_and_its_parameters_are_checked(tmp_path):
    files = {
        "train.py": "@hydra.main('.', 'config')\ndef main(cfg): instantiate(cfg.net)",
        "nets.py": "class Linear:\n    def __init__(self, width, depth=1): ...",
        "config.yaml": "net: {_target_: nets.Linear, widht: 2}",
    }
    write_files(tmp_path, files)
    assert first_fix(program(tmp_path), "warning")[1] == "'~net.widht' +net.width=2"
    assert first_fix(program(tmp_path, "+net.dept=2"))[1] == "+net.depth=2"
    assert first_fix(program(tmp_path, "net._target_=nets.Linaer"))[0] == "unknown-target"


def test_deepspeeds_own_flag_is_turned_off(project):
    settings = replace(program(project), command=("deepspeed", "train.py"))
    config = resolve(settings)
    (finding,) = framework_of(settings).findings(config)
    fixed = framework_of(settings).edited(settings, finding.fixes[0].changes)
    assert fixed.command == ("deepspeed", "--no_local_rank", "train.py")
