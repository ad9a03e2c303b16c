from support.clicking import click, find_button, shown_text, wait_until

from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.settings import Settings

SUBMIT = "ray job submit --no-wait --address http://127.0.0.1:1 --working-dir code -- python3 a.py"


def test_an_imported_job_is_submitted_or_run_here(window, tmp_path):
    (tmp_path / "go.sh").write_text(f"cd {tmp_path}\n{SUBMIT}")
    (tmp_path / "code").mkdir()
    window.open_file(tmp_path / "go.sh")
    page = window.new_run
    wait_until(lambda: "The job goes to the Ray cluster at http://127.0.0.1:1" in shown_text(page))

    click(page, "Run it on this machine")
    wait_until(lambda: page.form.launch().settings.ray_address is None)
    assert page.form.launch().settings.folder == f"{tmp_path}/code"
    assert not find_button(page, "Run it on this machine")


def test_a_typed_job_becomes_a_cluster_run_and_sbatch_waits(window, tmp_path):
    page = window.new_run
    click(window, "New run")
    page.load(Launch(Settings(tuple(SUBMIT.split()), str(tmp_path))))
    click(page, "Submit it as a cluster run")
    wait_until(lambda: page.form.launch().settings.command == ("python3", "a.py"))
    assert page.form.policy.lines["Ray dashboard"].text() == "http://127.0.0.1:1"

    page.load(Launch(Settings(("sbatch", "job.sh"), str(tmp_path))))
    wait_until(lambda: "hands the work to Slurm" in shown_text(page))
    click(page, "Apply to the form")
    wait_until(lambda: page.form.launch().settings.command == ("sbatch", "--wait", "job.sh"))
