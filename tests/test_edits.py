"""Edited code never reuses an earlier result, and its results are never recorded under the run id of other code."""

import ast
import json
import sys

import nbformat
import pytest
from conftest import run_process
from jupyter_client.manager import start_new_kernel

TRAIN_ARGUMENTS = ["train", "01_idr", "-p", "preset", "smoke", "-p", "quality_samples", "0"]
PRINT_RUN_ID_CODE = """
from sonarnb.tracking.runs import Experiment
from sonarnb.tracking.settings import RunSettings
print(Experiment("toy", RunSettings(), {}, print).run.directory.name)
"""
RUN_ID_LENGTH = 16


def replace_required(text, old, new):
    """Return `text` with `old` replaced by `new`, and fail if `old` does not occur."""
    assert old in text
    return text.replace(old, new)


def replace_in_file(path, old, new):
    path.write_text(replace_required(path.read_text(), old, new))


class IdrKernel:
    """A live kernel that has run 01_idr at the smoke preset up to its experiment cell, driven as JupyterLab drives it."""

    def __init__(self, client, notebook_path):
        self.client = client
        sources = [cell.source for cell in nbformat.read(notebook_path, 4).cells if cell.cell_type == "code"]
        smoke_parameters = replace_required(sources[0], '"quick"', '"smoke"')
        self.parameters_cell = replace_required(smoke_parameters, "samples: int = None", "samples: int = 0")
        self.loss_cell = next(source for source in sources if "def compute_l1_losses" in source)
        self.experiment_cell = next(source for source in sources if "run_experiments(plan_idr_experiments" in source)
        self.execute_cells(self.parameters_cell, *sources[1 : sources.index(self.experiment_cell)])

    def send_request(self, source, **options):
        """Execute `source` and return the content of the kernel's reply."""
        return self.client.execute_interactive(source, output_hook=lambda _: None, timeout=120, **options)["content"]

    def execute_cells(self, *sources):
        for source in sources:
            reply = self.send_request(source)
            assert reply["status"] == "ok", reply.get("evalue")

    def run_experiment(self, *preceding_sources):
        """Execute `preceding_sources` and the experiment cell.

        Returns `(run_id, is_reused, first_loss)`, or the lines of the traceback if the experiment cell raises.
        """
        self.execute_cells(*preceding_sources)
        expression = "run.directory.name, run.is_reused, float(run.history.D_rec[0])"
        reply = self.send_request(self.experiment_cell, user_expressions={"result": expression})
        if reply["status"] != "ok":
            return reply["traceback"]
        return ast.literal_eval(reply["user_expressions"]["result"]["data"]["text/plain"])


@pytest.fixture
def kernel(checkout, fresh_outputs, monkeypatch):
    fresh_outputs("outputs")
    monkeypatch.setenv("PYTHONPATH", str(checkout))
    manager, client = start_new_kernel(cwd=checkout / "nbs")
    try:
        yield IdrKernel(client, checkout / "nbs/01_idr.ipynb")
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_cell_edits_in_a_live_kernel_change_the_run_id(kernel, checkout, sonarnb):
    cli_run_directory = sonarnb(*TRAIN_ARGUMENTS)[1].strip()
    original_id, is_reused, original_loss = kernel.run_experiment()
    assert cli_run_directory.endswith(original_id) and is_reused
    rerun_parameters = replace_required(kernel.parameters_cell, "rerun: bool = False", "rerun: bool = True")
    assert kernel.run_experiment(rerun_parameters) == (original_id, False, original_loss)

    (error_line,) = kernel.run_experiment(replace_required(kernel.parameters_cell, "alpha:", "alpa:"))
    assert error_line.startswith("SonarError: Unknown parameter alpa. Did you mean alpha?")
    assert "Unknown parameter epoch." in kernel.run_experiment("epoch = 5\n" + kernel.parameters_cell)[0]
    assert kernel.run_experiment(kernel.parameters_cell, kernel.loss_cell) == (original_id, True, original_loss)

    scaled_loss_cell = replace_required(kernel.loss_cell, '"D_rec": ', '"D_rec": 100 * ')
    edited_id, is_reused, edited_loss = kernel.run_experiment(scaled_loss_cell)
    assert (is_reused, edited_loss) == (False, pytest.approx(100 * original_loss, rel=1e-4))
    assert kernel.run_experiment() == (edited_id, True, edited_loss)
    reverted_id, is_reused, reverted_loss = kernel.run_experiment(kernel.loss_cell)
    assert (is_reused, reverted_loss) == (False, original_loss)
    patched_id, is_reused, patched_loss = kernel.run_experiment("F.l1_loss = lambda output, target: 0 * output.mean()")
    assert (is_reused, patched_loss) == (False, 0)
    assert len({original_id, edited_id, reverted_id, patched_id}) == 4

    with (checkout / "sonarnb/training/loop.py").open("a") as module_file:
        module_file.write("\nIS_EDITED = True\n")
    assert "Restart the kernel" in kernel.run_experiment()[0]


def test_notebook_and_user_module_edits_change_the_run_id(checkout):
    def get_run_id(preamble=""):
        """Return the run id in a new process that executes `preamble` first, or its standard error if it fails."""
        process = run_process(sys.executable, "-c", preamble + PRINT_RUN_ID_CODE, cwd=checkout, check=False)
        return process.stdout.strip() or process.stderr

    notebook_path = checkout / "nbs/lib/core/device.ipynb"
    original_id = get_run_id()
    replace_in_file(notebook_path, "# Small batches fit", "# An edited comment: small batches fit")
    assert get_run_id() == original_id

    # A change of indentation alone moves the statement into a loop.
    replace_in_file(notebook_path, json.dumps("    return outputs"), json.dumps("        return outputs"))
    assert "device.ipynb has edits that are not exported" in get_run_id()
    run_process("nbdev_export", cwd=checkout)
    run_ids = {original_id, get_run_id()}

    for user_source in ["RATE = 1", "RATE = 20"]:
        (checkout / "user_module.py").write_text(user_source)
        run_ids.add(get_run_id("import user_module"))
    assert len(run_ids) == 4 and {len(run_id) for run_id in run_ids} == {RUN_ID_LENGTH}


def test_module_saved_after_import_gets_a_unique_run_id(tmp_path):
    (tmp_path / "user_module.py").write_text("RATE = 1")
    code = (
        "import pathlib, user_module, sonarnb.tracking.code_hash\n"
        "pathlib.Path('user_module.py').write_text('RATE = 20')" + PRINT_RUN_ID_CODE
    )
    first_id, second_id = (run_process(sys.executable, "-c", code, cwd=tmp_path).stdout for _ in range(2))
    assert first_id != second_id


def test_precision_changes_the_environment_hash(monkeypatch):
    from sonarnb.tracking.code_hash import hash_environment

    monkeypatch.setattr("sonarnb.tracking.code_hash.is_bfloat16_enabled", lambda: False)
    float32_hash = hash_environment()
    monkeypatch.setattr("sonarnb.tracking.code_hash.is_bfloat16_enabled", lambda: True)
    assert hash_environment() != float32_hash
