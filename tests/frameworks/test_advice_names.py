"""Holds the option names in role tables and remedies against the packages' current files.

A name that is gone must have a current one beside it, in a list of alternatives, or stand in a
sentence that says so. One that the error's own message quotes needs neither.
"""

import re
from functools import cache

import pytest
from support.releases import pins_in, release_file
from support.wheel_names import names_in

from trainmedic.launcher.frameworks.resolver import known_options, resolve
from trainmedic.launcher.settings import Settings
from trainmedic.triage.core.framework_facts import framework_facts
from trainmedic.triage.core.roles import Role
from trainmedic.triage.engines.signatures.catalogue import Remedy, built_in

PINS = pins_in("advice-files.txt")

TRAINER = ("transformers", "accelerate", "peft", "datasets", "huggingface_hub")
# The packages in which a framework declares its options. EasyR1 and DeepSpeed have no wheel.
FRAMEWORKS = {
    "verl": ("verl",),
    "openrlhf": ("openrlhf",),
    "sglang": ("sglang",),
    "transformers": TRAINER,
    "trl": ("trl", *TRAINER),
    "swift": ("ms_swift", *TRAINER),
    "llamafactory": ("llamafactory", *TRAINER),
    "lightning": ("lightning",),
}
# The packages that a library's advice speaks of. Others' advice may speak of any program.
LIBRARIES = {
    **FRAMEWORKS,
    "verl": ("verl", "vllm", "ray"),
    "huggingface": (*TRAINER, "trl", "ms_swift", "llamafactory", "verl"),
    "trl": (*FRAMEWORKS["trl"], "vllm"),
    "vllm": ("vllm", "sglang", "verl", "trl", "ms_swift", "llamafactory", *TRAINER),
    "sglang": ("sglang", "verl"),
    "megatron": ("megatron_core", "verl", "ms_swift"),
    "agent_lightning": ("agentlightning", "verl", "vllm"),
    "ray": ("ray", "verl"),
    "rllib": ("ray",),
}
# Names that no wheel above declares, by whose they are.
OTHERS = {
    "EasyR1": "worker.reward.reward_function trainer.max_try_make_batch filter_high "
    "algorithm.filter_low algorithm.online_filtering",
    "Ray's C++ code": "RAY_memory_monitor_refresh_ms RAY_memory_usage_threshold "
    "RAY_health_check_timeout_ms RAY_health_check_failure_threshold "
    "RAY_worker_register_timeout_seconds RAY_raylet_start_wait_time_s",
    "HTTP and LLM clients": "http_proxy no_proxy api_base OPENAI_BASE_URL insufficient_quota",
    "agent-lightning's examples": "--llm-proxy",
    "jsonargparse": "--help --print_config",
    "Apex, Docker, Slurm and json.tool": "--cuda_ext --gpus --mem --json-lines",
    "pyarrow and ModelScope": "row_group_size MODELSCOPE_CACHE",
    "torchrun": "--node_rank",
    "Unsloth": "load_in_16bit",
    "LLaMA-Factory, in advice on ModelScope": "USE_MODELSCOPE_HUB",
    "functions that projects copy": "apply_rotary_pos_emb_flashatt",
    "modules": "ale_py my_package model_merger",
}
# These roles are played by a launcher's options, or by a script's own.
OTHERS_ROLES = {
    "transformers": {Role.MODEL, Role.TRAIN_FILES, Role.VAL_FILES, Role.ATTENTION},
    "trl": {Role.NODE_COUNT},
}

OPTION = re.compile(r"--[a-z][\w.-]*\w|\+?[A-Za-z]\w*(?:\.\w+)*(?<!_)")
VERL_PATH = re.compile(r"\+?(?:actor_rollout_ref|critic|reward|reward_model|ray_kwargs)\.")
SAYS_OLDER = re.compile(
    r"(?i)\b(?:older|forks?|(?:before|up to|until) (?:\w+ )?\d|removed|renamed|is now|are gone|called it)"
)
# A text that only one framework is given, in a branch or in a table.
FOR_FRAMEWORK = re.compile(r"framework == '(\w+)' %\}(.*?)(?=\{%)|'(\w+)':\s+'([^']*)'", re.DOTALL)


@pytest.fixture(scope="module", autouse=True)
def wheels():
    for pin in PINS:
        release_file(*pin)


@cache
def names_of(package):
    return names_in(release_file(*pin) for pin in PINS if pin[0] == package)


def exists(name, packages):
    if any(name in names.split() for names in OTHERS.values()):
        return True
    if VERL_PATH.match(name):
        verl = names_of("verl")
        return verl.can_add_path(name[1:]) if name.startswith("+") else verl.has_path(name)
    name = name.removeprefix("+")
    if name.startswith(("VLLM_", "SGLANG_")):  # other packages still set those that are gone
        packages = [name.partition("_")[0].lower()]
    declared = map(names_of, packages)
    if name.startswith("--"):
        return any(names.has_flag(name) for names in declared)
    return any(
        name.rpartition(".")[2] in names.identifiers or names.has_flag(f"--{name}")
        for names in declared
    )


def is_like_an_option(word):
    return "_" in word and not word.endswith((".py", ".json", ".yaml", ".txt", ".pt", ".bin"))


def names_in_advice(text):
    """Yields the option names in code spans, apart from those in sentences about older releases."""
    text = re.sub(
        r"\([^()]*\)", lambda aside: "" if SAYS_OLDER.search(aside[0]) else aside[0], text
    )
    for sentence in re.split(r"(?<=[.;])\s+(?=[A-Z`{])|\{% e(?:lif|lse).*?%\}", text):
        if SAYS_OLDER.search(sentence):
            continue
        for span in re.findall(r"`([^`]+)`", sentence):
            span = re.sub(r"\S*\{[{%].*[}%]\}[^\s=]*", "", span)
            if span.startswith("--"):
                yield from (word for word in OPTION.findall(span) if word.startswith("--"))
            elif OPTION.fullmatch(name := re.split("[=:]", span)[0]) and is_like_an_option(name):
                yield name


def gone_from_advice(remedy, library):
    text, gone = f"{remedy.title}. {remedy.detail}", set()
    for found in FOR_FRAMEWORK.finditer(text):
        framework, part = filter(lambda group: group is not None, found.groups())
        if framework in FRAMEWORKS:
            packages = (*FRAMEWORKS[framework], *LIBRARIES[framework])
            gone |= {name for name in names_in_advice(part) if not exists(name, packages)}
        if framework in framework_facts():
            text = text.replace(found[0], "")
    for name in names_in_advice(text):
        is_checked = library in LIBRARIES or VERL_PATH.match(name)
        if is_checked and not exists(name, LIBRARIES.get(library, ())):
            gone.add(name)
    return gone


def gone_from_changes(remedy, library):
    gone = set()
    for template in (*remedy.options, *remedy.rename.values()):
        if template.startswith(("launcher:", "deepspeed:")):
            continue
        quoted = re.findall(r"(?<!== )'(\+?[\w.-]*\w)'(?! in |:)", template)
        plain = re.sub(r"\S*\{[{%].*[}%]\}\S*", "", template).split()
        for alternatives in (quoted, *([name] for name in plain)):
            if library not in LIBRARIES:
                alternatives = list(filter(VERL_PATH.match, alternatives))
            if library == "openrlhf":  # its code still has the old names, as parameters
                alternatives = [f"--{name.lstrip('+-')}" for name in alternatives]
            if not any(exists(name, LIBRARIES.get(library, ())) for name in alternatives):
                gone.update(alternatives)
    return {name for name in gone if f"has_option('{name}')" not in (remedy.when or "")}


@pytest.mark.parametrize("library", sorted({item.library for item in built_in().signatures}))
def test_remedies_name_options_that_exist(library):
    gone = [
        f"{signature.id}: {name}"
        for signature in built_in().signatures
        if signature.library == library
        for remedy in signature.remedies
        for name in gone_from_advice(remedy, library) | gone_from_changes(remedy, library)
        if not any(name in example for example in signature.examples)
    ]
    assert sorted(set(gone)) == []


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_every_role_has_a_current_name(framework):
    facts, packages = framework_facts()[framework], FRAMEWORKS[framework]
    tables = [facts.role_candidates(variant) for variant in (None, *facts.variants)]
    others = OTHERS_ROLES.get(framework, ())
    roles = [names for table in tables for role, names in table.items() if role not in others]

    def is_current(name):
        if framework == "verl":
            return names_of("verl").has_path(name)
        if framework == "lightning" or name.isupper():  # its flags are functions' parameters
            return exists(name, packages)
        return exists(f"--{name.lstrip('-')}", packages)

    assert [names for names in roles if not any(map(is_current, names))] == []


@pytest.mark.parametrize(
    ("library", "name", "advice"),
    [
        ("openrlhf", "--vllm_num_engines", "Set `--vllm_num_engines 2`."),
        ("openrlhf", "--packing_samples", "Add `--packing_samples`."),
        ("sglang", "--disable-cuda-graph", "`--disable-cuda-graph` skips the capture."),
        ("vllm", "VLLM_USE_V1", "Set `VLLM_USE_V1=0`."),
        (
            "cuda",
            "--zero_stage",
            "{% if framework == 'openrlhf' %}Pass `--zero_stage 3`.{% endif %}",
        ),
        ("torch", "critic.model.fsdp_config", "Look under `critic.model.fsdp_config`."),
    ],
)
def test_a_name_that_is_gone_is_noticed_unless_the_advice_says_so(library, name, advice):
    worded = advice.replace(".{", " in older releases.{").rstrip(".") + " in older releases."
    assert gone_from_advice(Remedy("Fix it", advice), library) == {name}
    assert gone_from_advice(Remedy("Fix it", worded), library) == set()


def test_a_change_needs_one_current_name():
    old, new = "'vllm_num_engines'", "'vllm.num_engines'"
    alone = Remedy("Fix it", options={f"{{{{ first_option({old}) }}}}": "1"})
    both = Remedy("Fix it", options={f"{{{{ first_option({new}, {old}) }}}}": "1"})
    assert gone_from_changes(alone, "openrlhf") == {"--vllm_num_engines"}
    assert gone_from_changes(both, "openrlhf") == set()


def test_a_key_that_only_verls_classes_have_is_added_with_a_plus(framework_python):
    command = (str(framework_python("verl-files")), "-m", "verl.trainer.main_ppo")
    program = known_options(resolve(Settings(command))).program
    rollout = "actor_rollout_ref.rollout"
    assert program.option(f"+{rollout}.limit_images").name == f"++{rollout}.limit_images"
    assert program.option(f"+{rollout}.top_k").name == f"{rollout}.top_k"
