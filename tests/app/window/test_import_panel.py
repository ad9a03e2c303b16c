from PySide6.QtCore import Qt
from support.clicking import click, find_button, press, shown_text, type_into, wait_until

SCRIPT = """\
python3 prepare.py --out $DATA
for lr in 1e-5 2e-5; do
    swift sft --model $MODEL --dataset $DATA/$1$TAG --learning_rate $lr
done
"""


def test_the_panel_asks_for_what_a_script_needs_and_shows_its_sweep(window, tmp_path):
    (tmp_path / "go.sh").write_text(SCRIPT)
    window.open_file(tmp_path / "go.sh")
    page, questions = window.new_run, window.new_run.importer.questions
    wait_until(lambda: "The script needs a value for DATA, MODEL, TAG, $1" in shown_text(page))

    type_into(questions.fields["MODEL"].line, "m")
    type_into(questions.fields["DATA"].line, "d")
    press(Qt.Key.Key_Space, questions.fields["TAG"].empty)
    type_into(questions.arguments, "'a")
    click(page, "Import again")
    assert "unclosed '" in shown_text(page)
    type_into(questions.arguments, "a")
    click(page, "Import again")

    wait_until(lambda: page.form.fields.lines["dataset"].text() == "d/a")
    wait_until(lambda: find_button(page, "Queue 2 runs"))
    assert page.form.entered().launch.grid == {"learning_rate": ["1e-5", "2e-5"]}
    wait_until(lambda: page.checked and "needs a value" not in shown_text(page))

    press(Qt.Key.Key_Up, questions.commands)
    wait_until(lambda: page.form.launch().settings.command[1:] == ("prepare.py", "--out", "d"))
    click(page, "Run it as it is")
    settings = page.form.launch().settings
    assert (settings.command[2:], settings.env["MODEL"]) == (("a",), "m")
