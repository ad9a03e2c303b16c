"""Helps the tests of commands that are recovered from logs."""

from trainmedic.launcher.diagnosis.of_log import diagnose_log
from trainmedic.triage.reading.files import read_text

REST = "⟨the rest of the command⟩"
OTHER_OPTIONS = "⟨any other options⟩"
LAUNCHER_OPTIONS = "⟨launcher options⟩"
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"
STEP = "step 1 loss 0.5\n"


def crash(script="train.py", error=OUT_OF_MEMORY):
    frame = f'  File "/src/{script}", line 9, in <module>\n    main()\n'
    return f"Traceback (most recent call last):\n{frame}{error}"


def report_of(log):
    return diagnose_log(read_text(log))


def command_of(log):
    settings = report_of(log).settings
    return settings and list(settings.command)


def changes_of(log):
    return [fix.changes for fix in report_of(log).findings[0].fixes if fix.changes]
