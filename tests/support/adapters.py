"""Provides real settings for every adapter, with a value for each of its roles."""

from trainmedic.launcher.frameworks import framework_of, frameworks
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.settings import Settings
from trainmedic.triage.core.roles import Role

SWITCHES = {
    *(Role.DYNAMIC_BATCHING, Role.PARAM_OFFLOAD, Role.OPTIMIZER_OFFLOAD, Role.ENFORCE_EAGER),
    *(Role.GRADIENT_CHECKPOINTING, Role.TRUST_REMOTE_CODE, Role.FILTER_LONG_PROMPTS),
}
TEXTS = {
    *(Role.MODEL, Role.TRAIN_FILES, Role.VAL_FILES, Role.RESUME, Role.OUTPUT_FOLDER, Role.LOGGER),
    *(Role.SCRIPT, Role.PLUGINS, Role.TRUNCATION, Role.ATTENTION, Role.ON_CPU, Role.PADDING_FREE),
    *(Role.REWARD_FILE, Role.REWARD_FUNCTION, Role.REWARD_NAME, Role.EXPERIMENT_NAME),
    *(Role.PROMPT_COLUMN, Role.ANSWER_COLUMN, Role.ACCELERATOR, Role.PRECISION),
}


def fresh_settings():
    """Returns each adapter's settings, by a name for the test's id."""
    found = {id: framework.new_settings() for id, framework in frameworks().items()}
    megatron = frameworks()["verl"].edited(found["verl"], {"model_engine": "megatron"})
    return found | {"verl-megatron": megatron, "command": Settings(("train", "--lr", "1"))}


def with_role_values(settings, number, is_dynamic=False, gpus=None):
    """Every size is `number`, and every switch is off."""
    special = {Role.ROLLOUT_MEMORY: "0.6", Role.NODE_COUNT: "1", Role.TOKEN_BUDGET: "4096"}
    special[Role.DYNAMIC_BATCHING] = str(is_dynamic).lower()
    special[Role.GPU_COUNT] = str(gpus or number)
    changes = {
        name: special.get(role, "false" if role in SWITCHES else str(number))
        for role, name in resolve(settings, "command").roles.items()
        if role not in TEXTS
    }
    return framework_of(settings).edited(settings, changes)
