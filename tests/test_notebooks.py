"""End-to-end tests of the notebooks: under papermill, in sweeps and in the demo."""

import json
import re
import shlex
import shutil

import nbformat
import pytest
from conftest import ROOT, run_process

from sonarnb.core.tensor_files import load_tensors
from sonarnb.experiments.sweeps import Job, Sweep, SweepRow
from sonarnb.tracking.runs import list_finished_runs

ZSL_NOTEBOOK = ROOT / "nbs/02_zsl.ipynb"


def extract_html_outputs(notebook):
    """Return the HTML outputs of `notebook`, a parsed .ipynb document, in cell order."""
    return [
        "".join(output["data"]["text/html"])
        for cell in notebook["cells"]
        for output in cell.get("outputs", [])
        if "text/html" in output.get("data", {})
    ]


def patch_sweeps(monkeypatch, jobs):
    """Replace the declared sweeps with one named "toy", whose only row has `jobs`."""
    sweeps = {"toy": Sweep("", "", [SweepRow("", jobs, None, "", "")])}
    monkeypatch.setattr("sonarnb.experiments.sweeps.load_sweeps", lambda preset: sweeps)


def test_papermill_without_output_path_prints_report_for_selected_backbone(fresh_outputs, tmp_path):
    fresh_outputs("outputs")
    result = run_process(
        "papermill", ZSL_NOTEBOOK, "-p", "backbone", "googlenet", "-p", "preset", "smoke", cwd=tmp_path
    )
    summary_html, *_, table_html = extract_html_outputs(json.loads(result.stdout))
    for expected_text in ["googlenet", "synthetic", "87.92 / 72.01", "always predicting ship", "run just now"]:
        assert expected_text in summary_html
    assert "always ship" in table_html
    assert "87.92 / 72.01" in table_html

    (finished_run,) = list_finished_runs("02_zsl")
    assert finished_run.config["settings"]["backbone"] == "googlenet"
    assert list(finished_run.predictions)[:5] == ["dataset", "path", "truth", "label", "split"]
    assert finished_run.get_figure_path("confusion").read_bytes().startswith(b"%PDF")


def test_unknown_parameter_fails_and_lists_valid_parameters(tmp_path):
    result = run_process(
        "papermill", ZSL_NOTEBOOK, tmp_path / "report.ipynb", "-p", "backbon", "googlenet", check=False
    )
    assert result.returncode != 0
    assert "Unknown parameter backbon. Did you mean backbone? The parameters are: preset" in result.stderr


def test_sweep_continues_after_failure_and_skips_finished_jobs(sonarnb, fresh_outputs, monkeypatch):
    output_directory = fresh_outputs("outputs")
    valid_job = Job("03_3matr", {"preset": "smoke", "tune": "scratch", "backbone": "shallow"})
    failing_job = Job("03_3matr", {"preset": "smoke", "weights": "absent"})
    patch_sweeps(monkeypatch, [failing_job, valid_job])
    exit_code, _, stderr = sonarnb("sweep", "toy")
    assert exit_code != 0
    assert "1 of 2 runs failed" in stderr
    assert "Unknown weights 'absent'" in stderr
    assert valid_job.is_finished()
    assert not failing_job.is_finished()

    patch_sweeps(monkeypatch, [valid_job])
    _, _, stderr = sonarnb("sweep", "toy")
    assert "already finished" in stderr
    next(output_directory.glob("runs/03_3matr/*/metrics.json")).unlink()
    assert not valid_job.is_finished()


def test_sweep_dry_run_prints_one_command_per_line(sonarnb):
    exit_code, stdout, _ = sonarnb("sweep", "idr-table6", "--preset", "paper", "--dry-run")
    commands = [shlex.split(line) for line in stdout.splitlines()]
    output_paths = {command[2] for command in commands}
    assert exit_code == 0
    assert len(output_paths) == 18  # 16 rows, one with three seeds
    assert commands[0][:2] == ["papermill", str(ZSL_NOTEBOOK)]
    assert commands[0][3:] == shlex.split("-p preset paper -p backbone resnet34 -p source idr")


@pytest.mark.skipif(not (ROOT / ".venv/installed").exists(), reason="needs the environment of `make setup`")
def test_demo_reports_synthetic_data_when_real_data_is_unavailable(fresh_outputs, tmp_path, monkeypatch):
    report_path = fresh_outputs("outputs") / "demo.html"
    monkeypatch.setenv("SONARNB_DATA", str(tmp_path / "no data"))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    result = run_process(
        "make", "--no-print-directory", "--old-file=setup", "demo", "DEMO_OPTIONS=--preset smoke", cwd=ROOT
    )
    assert "runs on the synthetic set" in result.stdout
    assert "our recipe, synthetic data" in result.stdout
    # The contacts of the example recording are printed first.
    assert result.stdout.startswith("label,latitude,longitude,length_m,path\nship,")
    assert f"Report: {report_path}" in result.stdout
    assert "<title>Zero-shot sonar recognition on synthetic data" in report_path.read_text()


def test_recognize_notebook_needs_only_user_files_and_reports_counts(synthetic, fresh_outputs, tmp_path, monkeypatch):
    fresh_outputs("outputs")
    monkeypatch.setenv("SONARNB_DATA", str(tmp_path / "no data"))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    chip_directory = shutil.copytree(synthetic / "klsg", tmp_path / "chips")
    (chip_directory / "ship/corrupt.png").write_text("not an image")
    options = ["-p", "preset", "smoke", "-p", "data", "real", "-p", "chips", chip_directory]
    report = run_process("papermill", ROOT / "nbs/06_recognize.ipynb", *options).stdout
    assert "43 of 43 predictions" in report
    assert "1 could not be read" in report


def test_extension_guide_snippets_train_and_compare_custom_attention(fresh_outputs, tmp_path, sonarnb):
    """Insert every Python block of docs/extending.md into `03_3matr`, as user cells before the experiment cell."""
    fresh_outputs("outputs")
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)
    snippets.append("print({'wrecks': split_table('wrecks', data='synthetic').path.nunique()})")
    notebook = nbformat.read(ROOT / "nbs/03_3matr.ipynb", 4)
    experiment_index = next(
        index for index, cell in enumerate(notebook.cells) if "run_experiments(plan_matr_experiments" in cell.source
    )
    notebook.cells[experiment_index:experiment_index] = map(nbformat.v4.new_code_cell, snippets)
    nbformat.write(notebook, tmp_path / "extended.ipynb")

    parameters = {"preset": "smoke", "attention": "squeeze", "loss": "focal", "shapes": "hulls+barges", "renders": 2}
    report = run_process("papermill", tmp_path / "extended.ipynb", *Job("03_3matr", parameters).options).stdout
    (extended_run,) = list_finished_runs("03_3matr")
    assert parameters.items() <= extended_run.config["settings"].items()
    assert "includes user-defined cells" in report
    assert "'wrecks': 30" in report
    tensors, _ = load_tensors(extended_run.directory / "model/model.safetensors")
    assert tensors["stages.3.attention.branches.squeeze.gate"] != 0

    _, stdout, _ = sonarnb("train", "03_3matr", "-p", "preset", "smoke", "-p", "dataset", "klsg")
    baseline_directory = stdout.strip()
    exit_code, latex_table, _ = sonarnb("compare", baseline_directory, extended_run.directory, "--format", "latex")
    assert exit_code == 0
    assert latex_table.startswith("\\begin{tabular}")
    assert "attention both" in latex_table
    assert re.search(r"attention squeeze.* & [+-]\d+\.\d\d \[", latex_table)


@pytest.mark.parametrize("publish", [False, True])
def test_metrics_notebook_rewrites_docs_only_with_publish(publish, checkout, fresh_outputs, monkeypatch):
    fresh_outputs("outputs")
    monkeypatch.setenv("PYTHONPATH", str(checkout))
    results_path = checkout / "docs/results.md"
    published_text = results_path.read_text()
    results_path.write_text(published_text.replace("| the paper |", "| stale |"))
    options = ["-p", "publish", "true"] if publish else []
    report = run_process("papermill", "nbs/04_metrics.ipynb", *options, cwd=checkout).stdout
    is_restored = results_path.read_text() == published_text
    assert is_restored == publish
    assert "from other versions" in report
