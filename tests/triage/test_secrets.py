import json
import random
from urllib.parse import quote

import pytest
from support.made_up_keys import made_up_key, made_up_token

from trainmedic.triage.core.secrets import MASK, Masker, is_secret, remember

# `@@` stands for the key.
NAMED = [
    'os.environ["WANDB_API_KEY"] = "@@"',
    "os.environ['WANDB_API_KEY']='@@'",
    'os.environ.setdefault("WANDB_API_KEY", "@@")',
    'key = os.getenv("OPENAI_API_KEY", "@@")',
    'api_key: str = "@@"',
    'client = OpenAI(api_key="@@", base_url=url)',
    'parser.add_argument("--wandb_key", type=str, default="@@")',
    'subprocess.run(["vllm", "--api-key", "@@"])',
    'wandb.login(key="@@")',
    "wandb.login(relogin=True, key='@@')",
    '+wandb.login(\n+    key="@@",\n+)',
    'login("@@")',
    'swanlab.login(api_key="@@")',
    "wandb login @@",
    "wandb login --relogin --host=https://w.example @@ && echo in",
    "swanlab login -k @@",
    "docker login -u me -p @@ registry.example",
    "hf auth login --token @@",
    "vllm serve m --api-key @@ --port 1",
    "--api-key=@@",
    "+  --swanlab_token \\\n+    @@ \\",
    "swift sft --swanlab_token '@@'",
    "export SERPER_KEY=@@",
    "export WANDB_API_KEY=${WANDB_API_KEY:-@@}",
    'export WANDB_API_KEY="${1:-@@}"',
    ": ${HF_TOKEN:=@@}",
    "sbatch --export=ALL,HF_TOKEN=@@,N=1 job.sh",
    "ENV WANDB_API_KEY @@",
    """--runtime-env-json='{"env_vars": {"WANDB_API_KEY": "@@", "N": "1"}}'""",
    r'--runtime-env-json="{\"env_vars\": {\"WANDB_API_KEY\": \"@@\"}}"',
    """bash -c 'HF_TOKEN='"'"'@@'"'"' python t.py'""",
    "+ray_kwargs.ray_init.runtime_env.env_vars={N:1,WANDB_API_KEY:@@}",
    "+env_vars={WANDB_API_KEY: '@@'}",
    "  swanlab_api_key: @@\r",
    "{'apiKey': '@@'}",
    "password = @@",
    "  wandb_key ........................ @@",
    "GET https://judge.example/v1?api_key=@@&n=1",
    "redis://:@@@cache.example:6379",
    'curl -H "Authorization: Bearer @@"',
]
ORDINARY = [
    "--eos_token '<|im_end|>' --pad_token </s> --stop_token Observation1 --max_tokens 4096",
    "data.prompt_key=question_v2 data.reward_fn_key=data_source metric_key=val_accuracy_top1",
    "export PROMPT_KEY=question_v2 MAX_TOKEN=32768 EOS_TOKEN='</s>' TOKENIZERS_PARALLELISM=true",
    f"--revision {made_up_key()} commit={made_up_key()} git checkout {made_up_key()}",
    "actor.ppo_max_token_len_per_gpu=16384 - timing_per_token:0.123456789 - token:12.3456789",
    "KeyError: key='input_ids'; Missing key: model.layers.0.self_attn.q_proj.weight",
    "client = OpenAI(api_key=args.api_key); token = tokenizer.eos_token; f(api_key=api_key)",
    'api_key = os.environ["OPENAI_API_KEY"]; password = getpass("Again")',
    'for name in ("HF_TOKEN", "HF_HOME", "api_key", "password"): print("API_KEY=", name)',
    'export HF_TOKEN="$MINE" WANDB_API_KEY=$(cat ~/.key) OPENAI_API_KEY=EMPTY X_TOKEN= python',
    "api_key: ${oc.env:OPENAI_API_KEY} hub_token=None 'hub_token': '<HUB_TOKEN>'",
    "usage: serve [--api-key API_KEY]; pass --token or run wandb login first",
    "wandb login $WANDB_API_KEY; --api-key <secret:API_KEY> ?api_key={key}",
    "/models/my-sk-learn-baseline-for-the-ablation http://127.0.0.1:8265/api",
]


@pytest.mark.parametrize("form", NAMED)
def test_a_named_key_is_masked_and_nothing_else(form):
    for key in (made_up_key(), made_up_token(length=21), "swordfish-1234"):
        assert Masker()(form.replace("@@", key, 1)) == form.replace("@@", MASK, 1)


@pytest.mark.parametrize(
    "prefix",
    ["hf_", "sk-proj-", "ghp_", "wandb_v1_", "glpat-", "xoxb-", "sk_live_", "123456789:AA"],
)
def test_a_key_without_a_name_is_known_by_its_shape(prefix):
    assert Masker()(f"Client('{made_up_token(prefix)}')") == f"Client('{MASK}')"


def test_a_private_key_is_masked_line_by_line():
    def added(*lines):
        rows = ["-----BEGIN RSA PRIVATE KEY-----", *lines, "-----END RSA PRIVATE KEY-----"]
        return "".join(f"+{row}\n" for row in rows)

    text = added(made_up_token(length=64), made_up_token(length=20))
    assert Masker()(text) == added(MASK, MASK)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_training_text_stays(text):
    assert Masker()(text) == text


def test_the_less_a_name_says_the_more_its_value_must():
    values = ("word", "swordfish-1234", made_up_key())

    def verdicts(name, is_variable=False):
        return [is_secret(name, value, is_variable=is_variable) for value in values]

    assert verdicts("swanlab_token") == verdicts("MY_TOKEN", True) == [True, True, True]
    assert verdicts("judge_token") == verdicts("MY_KEY", True) == [False, True, True]
    assert verdicts("judge.key") == [False, False, True]
    assert verdicts("eos_token") == verdicts("prompt_key") == [False, False, False]


def test_a_remembered_value_is_masked_escaped_truncated_and_wrapped():
    mask, password, key = Masker(), f'p"{made_up_key(8)}/ é', made_up_key()
    texts = [password, json.dumps(password)[1:-1], quote(password, safe=""), key[:15], key[15:]]
    assert list(map(mask, texts)) == texts
    remember([password, key, "local"])
    assert [mask(f"local {text}…") for text in texts] == [f"local {MASK}…"] * len(texts)


def test_a_long_block_is_masked_as_its_text_is():
    mask, known, order = Masker(), made_up_key(), random.Random(1)
    remember([known])
    lines = [form.replace("@@", made_up_key(), 1) for form in (*NAMED, "sk-@@", "hf_@@")]
    lines += [*ORDINARY, f"caf\udce9 {known}", f"cut {known[:12]}", "api_key=12345678"]
    order.shuffle(lines)
    text = ("\nstep 1 loss 0.5" * 60 + "\n").join(lines)
    block = text.encode(errors="surrogateescape")
    assert mask.in_bytes(block) == mask(text).encode(errors="surrogateescape")
    assert len(block) > 1 << 15
    assert mask(text).count(MASK) == len(NAMED) + 5
