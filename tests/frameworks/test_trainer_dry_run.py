"""Dry runs of real Trainer scripts, TRL, ms-swift and LLaMA-Factory."""

import json
import shutil

import pytest
from support.trainer_dry_runs import DryRunProject, write_jsonl
from support.trainer_runs import write_model

# Its weights are an empty file, so any attempt to load them fails.
LARGE_MODEL = {
    "architectures": ["Qwen2ForCausalLM"],
    "model_type": "qwen2",
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "max_position_embeddings": 32768,
    "vocab_size": 152064,
    "torch_dtype": "bfloat16",
}
REWARDS = """\
def exact(prompts, completions, completion_ids, answer, trainer_state, **others):
    assert len(prompts) == len(completions) == len(completion_ids) == 8
    return [float(turns[0]["content"] == truth) for turns, truth in zip(completions, answer)]
async def waits(completions, **others):
    return [len(turns[0]["content"]) for turns in completions]
def raises(completions, **others):
    return [int(turns[0]["content"]) for turns in completions]
def too_few(completions, **others):
    return [1.0]
def one_number(completions, **others):
    return 1.0
def texts(completions, **others):
    return ["1" for _ in completions]
def knows_one_source(completions, data_source, **others):
    return [{"sums": len(turns[0]["content"])}[name] for turns, name in zip(completions, data_source)]
"""
SCRIPT = """\
from datasets import load_dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorForLanguageModeling
from transformers import Trainer, TrainingArguments
tokenizer = AutoTokenizer.from_pretrained("large")
model = AutoModelForCausalLM.from_pretrained("large", device_map="auto").to("cuda")
collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)
options = dict(output_dir="out", bf16=True, report_to="none")
more = {{}}
{change}
data = load_dataset("json", data_files="text.jsonl")["train"]
data = data.map(lambda row: tokenizer(row["text"], truncation=True, max_length=400), num_proc=8)
parts = data.select(range(2900)).train_test_split(test_size=1500)
trainer = Trainer(
    model, TrainingArguments(**options), collator, parts["train"], parts["test"], **more
)
trainer.train()
trainer.save_model()
"""
ARCHITECTURES = """\
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText
for name in "qwen3_moe mixtral deepseek_v3 phi phi3 opt gpt_oss qwen3_vl gemma3".split():
    config = AutoConfig.for_model(name)
    maker = AutoModelForImageTextToText if hasattr(config, "vision_config") else AutoModelForCausalLM
    model, ids = maker.from_config(config), torch.arange(6)[None]
    assert model.num_parameters() < 1e8
    assert model.get_input_embeddings().num_embeddings == config.get_text_config().vocab_size
    model(input_ids=ids, labels=ids).loss.backward()
    print(name, "has a gradient" if model.get_input_embeddings().weight.grad.any() else "")
"""
PLUGIN = """\
from swift.rewards import ORM, orms
class Exact(ORM):
    def __call__(self, completions, solution, messages, trainer_state, **others):
        assert [turns[-1]["content"] for turns in messages] == completions
        return [float(text == truth) for text, truth in zip(completions, solution)]
class Hinted(ORM):
    def __call__(self, completions, hint, **others):
        return [0.0 for _ in completions]
orms.update(exact=Exact, hinted=Hinted)
"""
SFT = "trl sft --model_name_or_path large --output_dir out --dataset_name"
GRPO = "trl grpo --model_name_or_path large --output_dir out --dataset_name"
SWIFT = "--model large --model_type qwen2 --template qwen --output_dir out"


def user(text):
    return {"role": "user", "content": text}


def chat(question, answer):
    return [user(question), {"role": "assistant", "content": answer}]


@pytest.fixture(scope="module")
def template(framework_python, tmp_path_factory):
    folder = write_model(framework_python("trl"), tmp_path_factory.mktemp("template"))
    large = shutil.copytree(folder / "model", folder / "large")
    (large / "config.json").write_text(json.dumps(LARGE_MODEL))
    (large / "model.safetensors").write_bytes(b"")
    sums = [(f"{n}+1", str(n + 1)) for n in range(1000, 4000)]
    prompts = [{"prompt": [user(q)], "answer": a, "data_source": "sums"} for q, a in sums]
    prompts[2998]["data_source"] = "late"
    tables = {
        "chats/train": [{"messages": chat(q, a)} for q, a in sums],
        "prompts/train": prompts,
        "long/train": [{"prompt": q * 50, "completion": a} for q, a in sums[:20]],
        "pairs/train": [{"prompt": q, "chosen": a, "rejected": "0"} for q, a in sums[:20]],
        "text": [{"text": f"{q}=" * (100 if n % 20 == 0 else 5)} for n, (q, _) in enumerate(sums)],
        "questions": [{"messages": [user(q)], "solution": a} for q, a in sums[:40]],
        "data/sums": [{"instruction": q, "input": "", "output": a} for q, a in sums],
    }
    for name, rows in tables.items():
        write_jsonl(folder / f"{name}.jsonl", rows)
    (folder / "data/dataset_info.json").write_text('{"sums": {"file_name": "sums.jsonl"}}')
    (folder / "rewards.py").write_text(REWARDS)
    (folder / "plugin.py").write_text(PLUGIN)
    return folder


@pytest.fixture
def project_of(framework_python, template, offline, tmp_path):
    def make(name, *gpu_packages):
        """The packages that need a GPU get empty stand-ins."""
        stand_ins = tmp_path / "stand_ins"
        stand_ins.mkdir()
        for package in gpu_packages:
            (stand_ins / f"{package}.py").touch()
        env = offline | {"PYTHONPATH": str(stand_ins)}
        return DryRunProject(framework_python(name), template, tmp_path / "project", env)

    return make


def test_sft_for_gpus_takes_a_step_on_a_sample_and_uploads_nothing(project_of):
    project = project_of("trl", "deepspeed", "flash_attn", "liger_kernel")
    project.write("zero.json", '{"zero_optimization": {"stage": 3}}')
    report = project.dry_run(
        f"{SFT} chats --bf16 true --tf32 true --deepspeed zero.json --use_liger_kernel --push_to_hub"
        " --attn_implementation flash_attention_2 --optim adamw_torch_fused --packing"
        " --dataloader_num_workers 8 --dataset_num_proc 8 --per_device_train_batch_size 64"
    )
    report.assert_healthy()
    data = report.data["training"]
    assert (data["rows"], data["read"], data["kept"], data["limit"]) == (3000, 1000, 1000, 1024)
    assert "1000+11001" in data["prompt"]


def test_rows_whose_labels_are_all_truncated_get_a_longer_limit(project_of):
    error = project_of("trl").dry_run(f"{SFT} long --max_length 32").only_error()
    assert (error["id"], error["kind"]) == ("no-rows-left", "sequence-length")
    assert error["fixes"][0]["changes"] == {"max_length": "320"}


def test_chats_without_a_template_are_an_error_of_the_data(project_of):
    project = project_of("trl")
    (project.folder / "large/chat_template.jinja").unlink()
    report = project.dry_run(f"{SFT} chats")
    assert report.ending == "failed"
    assert report.checked["data"]["status"] == "failed"
    assert "chat_template" in report.log


def test_dpo_measures_the_longer_response_and_takes_a_step(project_of):
    command = "trl dpo --model_name_or_path large --output_dir out --dataset_name pairs"
    report = project_of("trl").dry_run(command)
    report.assert_healthy()
    assert report.data["training"]["prompt"] == "1000+11001<|im_end|>"


@pytest.mark.parametrize("method", ["grpo", "rloo"])
def test_rewards_are_called_as_the_trainer_would_for_each_source(project_of, method):
    report = project_of("trl").dry_run(
        f"python -m trl.scripts.{method} --model_name_or_path large --output_dir out"
        " --dataset_name prompts --reward_funcs rewards.exact rewards.waits --use_vllm"
        " --vllm_mode server --num_generations 8",
        "--no-second-stage",
    )
    assert (report.ending, report.findings) == ("complete", []), repr(report)
    assert report.data["training"]["sources"] == {"sums": 2999, "late": 1}
    exact = {item["source"]: item["scores"] for item in report.rewards if item["name"] == "exact"}
    assert exact.keys() == {"sums", "late"}
    assert (exact["late"]["ground truth"], exact["late"]["junk"]) == (1, 0)
    assert report.checked["model"]["status"] == "not-checked"


def test_each_broken_reward_is_an_error(project_of):
    names = ("raises", "too_few", "one_number", "texts", "knows_one_source")
    listed = " ".join(f"rewards.{name}" for name in names)
    report = project_of("trl").dry_run(f"{GRPO} prompts --reward_funcs {listed}")
    assert report.ending == "complete", repr(report)
    assert {error["kind"] for error in report.errors} == {"user-code"}
    explanations = " ".join(error["explanation"] for error in report.errors)
    assert [name for name in names if f"called `{name}`" not in explanations] == []
    assert "`knows_one_source` on a row of `late`" in explanations


@pytest.mark.parametrize(("processes", "ending"), [(4, "complete"), (3, "failed")])
def test_the_batch_is_held_against_the_real_number_of_processes(project_of, processes, ending):
    report = project_of("trl").dry_run(
        f"torchrun --nproc_per_node {processes} -m trl.scripts.grpo --model_name_or_path large"
        " --output_dir out --dataset_name prompts --reward_funcs rewards.waits"
        " --per_device_train_batch_size 2 --num_generations 8 --fsdp full_shard"
    )
    assert report.ending == ending, repr(report)
    if ending == "complete":
        report.assert_healthy()
    else:
        assert "generation_batch_size (6) must be divisible" in report.log


def test_a_plain_script_loads_no_weights_and_its_sample_can_be_split(project_of):
    project = project_of("trl")
    project.write("train.py", SCRIPT.format(change='options["eval_strategy"] = "epoch"'))
    report = project.dry_run("python train.py")
    report.assert_healthy()
    training, validation = report.data["training"], report.data["validation"]
    assert (training["rows"], validation["rows"], training["limit"]) == (1400, 1500, 400)
    assert 0 < training["over_limit"] < 0.1 * training["read"]
    assert "and an evaluation" in report.checked["model"]["reason"]


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        ("tokenizer.pad_token = None", "config", "pad"),
        ('tokenizer.add_tokens(["+1="]); model.resize_token_embeddings(259)', "data", "embedding"),
        ('more["tokenizer"] = tokenizer', "dependency", "tokenizer"),
        ('options["deepspeed"] = {"zero_optimization": {"stage": 2}}', "dependency", "deepspeed"),
        (
            "pad = collator; collator = lambda rows: {**(b := pad(rows)), 'labels': b['labels'] * 0 - 100}",
            "data",
            "token to learn",
        ),
    ],
    ids=["no-padding", "new-token", "removed-keyword", "missing-package", "all-masked"],
)
def test_a_scripts_own_problems_are_errors(project_of, change, kind, words):
    project = project_of("trl")
    project.write("train.py", SCRIPT.format(change=change))
    error = project.dry_run("python train.py", "--no-second-stage").errors[0]
    assert error["kind"] == kind
    assert words in f"{error['title']} {error['explanation']}"


def test_code_that_needs_the_real_size_is_not_blamed(project_of):
    project = project_of("trl")
    project.write("train.py", SCRIPT.format(change="model.model.layers[20].requires_grad_(False)"))
    report = project.dry_run("python train.py")
    assert (report.errors, report.ending) == ([], "failed")
    assert report.checked["code"]["status"] == "not-checked"


def test_a_model_folder_without_weights_fails_as_it_really_would(project_of):
    project = project_of("trl")
    (project.folder / "large/model.safetensors").unlink()
    report = project.dry_run(f"{SFT} chats")
    assert (report.ending, "no file named model.safetensors" in report.log) == ("failed", True)


def test_other_architectures_shrink_and_still_learn(project_of):
    project = project_of("trl")
    project.write("train.py", ARCHITECTURES)
    report = project.dry_run("python train.py")
    assert report.log.count("has a gradient") == 9, repr(report)


def test_a_rare_row_passes_the_filter_and_exceeds_a_table_of_positions(project_of):
    project = project_of("trl")
    gpt2 = {"model_type": "gpt2", "n_positions": 64, "vocab_size": 259}
    project.write("large/config.json", json.dumps(gpt2))
    project.write(
        "train.py",
        SCRIPT.format(change="")
        .replace('["train"]\n', '["train"].filter(lambda row: row["text"].startswith("1020+"))\n')
        .replace(
            "data.select(range(2900)).train_test_split(test_size=1500)",
            "dict(train=data, test=None)",
        ),
    )
    report = project.dry_run("python train.py")
    assert (report.only_error()["id"], report.data["training"]["rows"]) == ("beyond-positions", 1)


def test_prompts_that_do_not_fill_one_generation_batch_are_an_error(project_of):
    project = project_of("trl")
    write_jsonl(project.folder / "few/train.jsonl", [{"prompt": [user("1+1")]}] * 3)
    report = project.dry_run(f"{GRPO} few --reward_funcs rewards.waits --steps_per_generation 4")
    assert (report.only_error()["id"], report.ending) == ("too-few-rows", "complete")


def test_grpo_on_a_stream_takes_a_step_and_evaluates(project_of):
    project = project_of("trl")
    shutil.copy(project.folder / "prompts/train.jsonl", project.folder / "prompts/test.jsonl")
    report = project.dry_run(
        f"{GRPO} prompts --reward_funcs rewards.waits --dataset_streaming --max_steps 50"
        " --eval_strategy steps"
    )
    report.assert_healthy()
    assert "The stream's first 1,000" in report.checked["data"]["reason"]
    assert "and an evaluation" in report.checked["model"]["reason"]


def test_swift_sft_for_gpus_drops_long_rows_and_takes_a_step(project_of):
    project = project_of("swift", "flash_attn")
    project.env["NPROC_PER_NODE"] = "4"
    rows = [{"messages": chat("1+1" * (200 if n == 7 else 1), "2")} for n in range(40)]
    write_jsonl(project.folder / "mixed.jsonl", rows)
    report = project.dry_run(
        f"swift sft {SWIFT} --dataset mixed.jsonl --val_dataset chats/train.jsonl --max_length 256"
        " --torch_dtype bfloat16 --attn_impl flash_attn --padding_free true --fsdp fsdp2"
    )
    report.assert_healthy()
    training = report.data["training"]
    assert (training["rows"], training["kept"], training["over_limit"]) == (40, 39, 1)
    assert report.data["validation"]["rows"] == 3000
    assert "<|im_start|>user\n1+1<|im_end|>" in training["prompt"]


def test_swift_grpo_calls_its_plugin_without_the_vllm_server(project_of):
    project = project_of("swift")
    project.env["NPROC_PER_NODE"] = "4"
    report = project.dry_run(
        f"swift rlhf --rlhf_type grpo {SWIFT} --dataset questions.jsonl --reward_funcs exact"
        " --external_plugins plugin.py --per_device_train_batch_size 2 --num_generations 8"
        " --gradient_accumulation_steps 1 --use_vllm true --vllm_mode server"
        " --vllm_server_host 127.0.0.1 --vllm_server_port 1"
    )
    report.assert_healthy()
    scores = report.rewards[0]["scores"]
    assert (scores["ground truth"], scores["empty"]) == (1, 0)


def test_a_swift_reward_that_needs_another_column_is_an_error(project_of):
    report = project_of("swift").dry_run(
        f"swift rlhf --rlhf_type grpo {SWIFT} --dataset questions.jsonl --reward_funcs hinted"
        " --external_plugins plugin.py --per_device_train_batch_size 8"
    )
    assert (report.ending, report.checked["reward"]["status"]) == ("complete", "failed"), repr(
        report
    )
    error = report.only_error()
    assert (error["kind"], "argument: 'hint'" in error["explanation"]) == ("user-code", True)


def test_swift_says_when_it_can_read_no_row(project_of):
    project = project_of("swift")
    write_jsonl(project.folder / "odd.jsonl", [{"frage": "1+1", "antwort": "2"}] * 8)
    error = project.dry_run(f"swift sft {SWIFT} --dataset odd.jsonl").only_error()
    assert (error["kind"], "`frage`, `antwort`" in error["explanation"]) == ("data", True)


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        ("--target_modules qq_proj", ("failed", 1)),
        ("--target_regex .*20.*q_proj", ("incomplete", 0)),
    ],
)
def test_lora_targets_are_an_error_unless_they_name_a_layer(project_of, targets, expected):
    report = project_of("swift").dry_run(f"swift sft {SWIFT} --dataset questions.jsonl {targets}")
    assert (report.ending, len(report.errors)) == expected, repr(report)


def test_llamafactory_measures_rows_before_it_truncates_them(project_of):
    project = project_of("llamafactory", "torchaudio")
    project.env["FORCE_TORCHRUN"] = "1"
    report = project.dry_run(
        "llamafactory-cli train --model_name_or_path large --stage sft --do_train --dataset sums"
        " --template default --output_dir out --pure_bf16 --cutoff_len 24 --val_size 1200"
        " --eval_strategy steps --preprocessing_num_workers 16 --report_to none"
    )
    assert (report.ending, report.errors) == ("complete", []), repr(report)
    assert report.checked["model"]["status"] == "passed", repr(report)
    training = report.data["training"]
    assert (training["rows"], training["over_limit"]) == (1800, training["read"])
    assert report.findings[0]["fixes"][0]["changes"] == {"cutoff_len": "64"}
