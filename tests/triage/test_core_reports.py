"""Tests the three sorts of report that Trainmedic is built around."""

import re
import subprocess
import sys
import textwrap

from support.logs import VERL_ONE_GPU, VERL_OVERRIDES, findings_of

from trainmedic.launcher.diagnosis.of_log import diagnose_log
from trainmedic.triage.reading.files import read_text

TENSOR_PARALLEL = "actor_rollout_ref.rollout.tensor_model_parallel_size"
EMPTY_ADVANTAGES = """\
Traceback (most recent call last):
File "/env/site-packages/agentlightning/verl/entrypoint.py", line
78, in run_ppo
ray.get(
ray.exceptions.RayTaskError(RuntimeError): [36mray::TaskRunner.run()\ufffd[39m (pid=5,
ip=127.0.0.1)
File
"/env/site-packages/agentlightning/verl/trainer.py", line 125,
in compute_data_metrics
torch.max(valid_adv)
^^^^^^^^^^^^^^^^^^^^
RuntimeError: max(): Expected reduction dim to be specified for
input.numel() == 0. Specify the reduction dim with the 'dim' argument.
"""
RNG_NAMES = [
    "numpy.core.multiarray._reconstruct",
    "collections.OrderedDict",
    "torch._utils._rebuild_tensor_v2",
    "torch.ByteStorage",
    "_codecs.encode",
    "numpy.ndarray",
    "numpy.dtype",
]
ARGUMENT_NAMES = [
    "transformers.trainer_utils.SchedulerType",
    "torch.device",
    "accelerate.utils.dataclasses.DeepSpeedPlugin",
]


def hub_page(*lists):
    rows = (",\n".join(f'• "{name}"' for name in names) for names in lists)
    return "".join(f"{row}\n\nHow to fix it?\n\n" for row in rows)


def test_verl_on_one_gpu_gets_the_whole_corrected_command():
    report = diagnose_log(read_text(VERL_ONE_GPU))
    (finding,) = report.findings
    command = ("python3", "-m", "verl.trainer.main_ppo", *VERL_OVERRIDES)
    assert report.settings.command == command
    assert finding.title == "Tensor parallelism 2 does not divide 1 GPU"
    assert "its default of 2 applies" in finding.explanation
    assert finding.evidence.line == 8
    assert finding.fixes[0].safety == "safe"
    assert finding.fixes[0].before == {TENSOR_PARALLEL: "2"}
    assert finding.fixes[0].command == (*command, f"{TENSOR_PARALLEL}=1")


def test_empty_advantages_name_each_cause_and_never_offer_a_dim():
    (finding,) = findings_of(EMPTY_ADVANTAGES)
    assert (finding.kind, finding.evidence.line) == ("empty-reduction", 12)
    assert finding.title == "No response tokens reached the trainer"
    assert "contains empty response" in finding.explanation
    assert len(finding.fixes) == 3
    assert not any(re.search(r"\bdim\b", fix.title + fix.detail) for fix in finding.fixes)


def test_an_earlier_line_settles_why_the_advantages_are_empty():
    (finding,) = findings_of("Failure: Error code: 400\n" + EMPTY_ADVANTAGES)
    assert "Line 1 shows that the agent's LLM calls failed" in finding.explanation
    assert [fix.title for fix in finding.fixes] == ["Fix the HTTP error"]


def test_a_limit_is_raised_only_where_filtering_emptied_the_data():
    error = "RuntimeError: max(): Expected reduction dim to be specified for input.numel() == 0."
    kept = "Prompt filter kept {} of 90 rows (max_prompt_length=4, longest prompt 31 tokens)\n"
    titles = {
        rows: [fix.title for fix in findings_of(kept.format(rows) + error)[0].fixes]
        for rows in (0, 5)
    }
    assert titles[0] == ["Raise the prompt limit to 31"]
    assert titles[5][-1] == "Find what emptied it"
    assert not any("prompt limit" in title for title in titles[5])


def test_the_hubs_lists_are_grouped_and_explained():
    (finding,) = findings_of(hub_page(RNG_NAMES, RNG_NAMES, ARGUMENT_NAMES, RNG_NAMES))
    assert finding.title == "4 pickle files flagged; inference needs none of them"
    assert "3 files with the same 7 imports: random-number state" in finding.explanation
    assert "1 file with 3 imports: the training arguments" in finding.explanation
    assert "safetensors" in finding.fixes[0].title
    assert 'DeepSpeedPlugin",  # not tried' in finding.fixes[2].detail


def test_a_dangerous_import_gets_no_allow_list():
    (finding,) = findings_of(hub_page([*RNG_NAMES, "posix.system"]))
    assert finding.severity == "error"
    assert [fix.title for fix in finding.fixes] == ["Do not load it"]


def test_the_allow_list_really_loads_rng_state_saved_by_numpy_1(tmp_path):
    detail = findings_of(hub_page(RNG_NAMES))[0].fixes[1].detail
    snippet = re.search(r"```python\n(.*)```", detail, re.DOTALL)[1]
    write_and_fail = textwrap.dedent("""
        import io, pickle, zipfile, numpy, torch
        saved = io.BytesIO()
        torch.save({"numpy": numpy.random.get_state(), "cpu": torch.get_rng_state()}, saved)
        with zipfile.ZipFile(saved) as new, zipfile.ZipFile("rng_state.pth", "w") as old:
            for name in new.namelist():
                old.writestr(name, new.read(name).replace(b"numpy._core", b"numpy.core"))
        try:
            torch.load("rng_state.pth", weights_only=True)
        except pickle.UnpicklingError:
            print("refused")
    """)
    load = 'print(len(torch.load("rng_state.pth", weights_only=True)["numpy"][1]))'
    program = [sys.executable, "-c", write_and_fail + snippet + load]
    output = subprocess.check_output(program, cwd=tmp_path, text=True)
    assert output.split() == ["refused", "624"]
