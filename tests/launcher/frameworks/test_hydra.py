"""A Hydra program's own config gives its options, its checks and their fixes."""

import subprocess
from dataclasses import replace

import pytest
from support.checking import found, ids, write_files
from support.command_line import trainmedic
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
        tags: [dev]
        """,
    "conf/optim/sgd.yaml": "{name: SGD, lr: 0.1}",
    "conf/optim/adamw.yaml": "{name: AdamW, lr: 0.001, decay: 0}",
    "conf/optim/old/rmsprop.yaml": "{name: RMSprop, lr: 0.01}",
    "conf/sweep.yaml": "{resume: null, hydra: {mode: MULTIRUN}}",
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
        ("optim.lr 1", "bad-override", "optim.lr=1"),
        ("optim.lr = -1 batch=2", "bad-override", "optim.lr=-1 batch=2"),
        ("tags=[a, b]", "bad-override", "'tags=[a, b]'"),
        ("tags=a,b", "bad-override", "'tags=[a,b]'"),
        ("optim.lr=0,01", "bad-override", "optim.lr=0.01"),
        ("optim=sgd,adamw", "bad-override", "optim=sgd,adamw --multirun"),
        ("optim=conf/optim/adamw.yaml", "unknown-group", "optim=adamw"),
        ("optim=old/rmsprp", "unknown-group", "optim=old/rmsprop"),
        ("--config-path elsewhere", "unknown-config", ""),
        ("data.path=${data.batchsize}", "bad-reference", "'data.path=${data.batch_size}'"),
    ],
)
def test_a_mistake_is_found_and_fixed(project, words, check, fixed):
    assert first_fix(program(project, words)) == (check, fixed)


@pytest.mark.parametrize(
    "words",
    [
        "optim=adamw.yaml",
        "optim=old/rmsprop",
        "-m optim=adamw,adamw optim.decay=1,2 ~tags",
        "-cn sweep resume=a,b",
    ],
)
def test_what_hydra_accepts_is_accepted(project, words):
    assert found(program(project, words)) == []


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
    for target in ("nets.Linaer", "net.Linear"):
        fixed = first_fix(program(tmp_path, f"net._target_={target}"))
        assert fixed == ("unknown-target", "net._target_=nets.Linear")


@pytest.mark.parametrize(
    ("version", "read", "config", "added"),
    [
        ("None", "cfg.run.epochs", "run: {epoch: 2}", "+run.epochs=${run.epoch}"),
        ("None", "range(cfg.epochs)", "epochs: '2'", "epochs=2"),
        ("None", "instantiate(cfg)", "{_target_: train.pick, name: gleu}", "name=gelu"),
        ("'1.1'", "open(cfg.data + '/config.yaml')", "data: conf", "data=FOLDER/conf"),
    ],
)
@pytest.mark.slow
def test_a_crash_is_fixed_from_the_config(tmp_path, version, read, config, added):
    script = f"""
        import hydra
        from hydra.utils import instantiate
        def pick(name):
            return dict(relu=1, gelu=2)[name]
        @hydra.main("conf", "config", {version})
        def main(cfg):
            {read}
        if __name__ == "__main__":
            main()
        """
    write_files(tmp_path, {"train.py": script, "conf/config.yaml": config})
    command = ("run", "--json", "--wait", "--", *program(tmp_path).command)
    fix = trainmedic(*command, cwd=tmp_path).json["findings"][0]["fixes"][0]
    assert fix["command"][2:] == [added.replace("FOLDER", str(tmp_path))]
    subprocess.run(fix["command"], cwd=tmp_path, check=True, capture_output=True)


def test_deepspeeds_own_flag_is_turned_off(project):
    settings = replace(program(project), command=("deepspeed", "train.py"))
    config = resolve(settings)
    (finding,) = framework_of(settings).findings(config)
    fixed = framework_of(settings).edited(settings, finding.fixes[0].changes)
    assert fixed.command == ("deepspeed", "--no_local_rank", "train.py")
