"""Tests the card of an EasyR1 run that has crashed."""

import sys

from support.checking import ids, words, write_files
from support.shell_runs import ended

from trainmedic.launcher.actions.fix import choose_fix, fix_launch
from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.settings import Settings

UNEQUAL_CHUNKS = """\
Traceback (most recent call last):
  File "/src/EasyR1/verl/trainer/main.py", line 128, in main
    ray.get(runner.run.remote(ppo_config))
ray.exceptions.RayTaskError(AssertionError): ray::Runner.run() (pid=41, ip=127.0.0.1)
  File "/src/EasyR1/verl/single_controller/base/decorator.py", line 52, in _split_args_kwargs_data_proto
    splitted_args.append(arg.chunk(chunks=chunks))
                         ^^^^^^^^^^^^^^^^^^^^^^^^
  File "/src/EasyR1/verl/protocol.py", line 555, in chunk
    assert len(self) % chunks == 0, (
           ^^^^^^^^^^^^^^^^^^^^^^^
AssertionError: only support equal chunk. Got size of DataProto 128 and chunk 3.
"""


def test_unequal_chunks_get_the_fix_of_the_checks(tmp_path):
    write_files(tmp_path, {"verl/trainer/main.py": f"raise SystemExit({UNEQUAL_CHUNKS!r})"})
    command = words("""-m verl.trainer.main config=examples/config.yaml trainer.n_gpus_per_node=3
        data.rollout_batch_size=128 worker.rollout.tensor_parallel_size=1""")
    run = ended(start(Launch(Settings((sys.executable, *command), str(tmp_path)))))
    finding, fix = choose_fix(run)
    assert (finding.id, fix.changes["data.rollout_batch_size"]) == ("verl-unequal-chunks", "384")
    assert "prompts-by-gpus" in ids(run.settings)
    assert "prompts-by-gpus" not in ids(fix_launch(run, finding, fix).settings)
