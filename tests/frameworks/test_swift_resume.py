import subprocess

from support.checkpoint_samples import HERE, with_numpy_1_names
from support.command_line import trainmedic

SFT = """sft --model model --model_type llama --template chatml --check_model false --use_cpu true
--torch_dtype float32 --save_steps 2 --logging_steps 1 --report_to none --dataloader_num_workers 0
--gradient_accumulation_steps 1 --output_dir out --add_version false --dataset sft.jsonl"""


def test_a_checkpoint_with_numpy_1_names_fails_to_resume_and_one_fix_fixes_it(
    framework_python, offline, tmp_path
):
    python = framework_python("swift")
    subprocess.run([python, HERE / "write_tiny_model.py"], cwd=tmp_path, check=True)

    def call(*words):
        return trainmedic(*words, env=offline, cwd=tmp_path).json

    swift = ("--interpreter", python, "--", "swift", *SFT.split())
    assert call("run", "--json", "--wait", *swift, "--max_steps", "2")["status"] == "succeeded"
    state = tmp_path / "out/checkpoint-2/rng_state.pth"
    with_numpy_1_names(state, state)

    resume = (*swift, "--max_steps", "4", "--resume_from_checkpoint", "out/checkpoint-2")
    assert call("check", "--json", *resume)["findings"][0]["kind"] == "unsafe-pickle"
    failed = call("run", "--json", "--wait", *resume)
    assert (failed["status"], failed["findings"][0]["kind"]) == ("failed", "unsafe-pickle")
    fixed = call("fix", "--json", "--trust", "--wait", "last")
    assert (fixed["status"], fixed["fix_outcome"]) == ("succeeded", "worked")
    assert call("inspect", "--json", "out")["newest_complete"]["step"] == 4
