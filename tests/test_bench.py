"""The benchmark with a researcher's datasets, predictions and external trainer."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from sonarnb import SonarError
from sonarnb.evaluation.protocols import split_table
from sonarnb.experiments.results.summaries import summarize_zero_shot_run
from sonarnb.experiments.results.tables import tabulate_local_runs
from sonarnb.experiments.sweeps import Job
from sonarnb.io.annotations.samples import read_annotations
from sonarnb.tracking.runs import run_experiments

SMALL_MODEL_PARAMETERS = {"preset": "smoke", "tune": "scratch", "backbone": "shallow"}


def run_job(notebook, **parameters):
    """Execute the experiments of `notebook` in this process, and return the first run."""
    return run_experiments(Job(notebook, parameters).plan_experiments())[0]


@pytest.mark.parametrize("protocol", ["random", "scene"])
def test_compare_accepts_external_predictions_on_exported_splits(protocol, sonarnb, synthetic, tmp_path):
    run = run_job("03_3matr", protocol=protocol, splits=2, **SMALL_MODEL_PARAMETERS)
    test_samples = split_table("klsg", protocol, data="synthetic").query("role == 'test'")
    oracle_path = tmp_path / "=oracle.csv"
    test_samples.assign(label=test_samples.truth).to_csv(oracle_path)

    exit_code, stdout, stderr = sonarnb("compare", run.directory.name, oracle_path, "--format", "csv")

    run_row, oracle_row = pd.read_csv(io.StringIO(stdout)).to_dict("records")
    assert exit_code == 0
    assert "Skipped" in stderr  # the oracle covers more splits than the run
    assert oracle_row["method"] == "'=oracle"
    assert run_row["global"] == pytest.approx(run.metrics["scores"][0]["global"], abs=1e-3)
    assert oracle_row["global_difference"] == pytest.approx(100 - run_row["global"], abs=1e-3)
    local_runs = tabulate_local_runs("smoke", "synthetic").set_index("id")
    assert "backbone shallow" in local_runs.settings[run.directory.name]


def test_given_protocol_holds_out_the_test_directory_and_other_protocols_warn(synthetic, tmp_path, caplog):
    dataset_directory = tmp_path / "dataset"
    shutil.copytree(synthetic / "klsg", dataset_directory / "train")
    for label in ("plane", "ship"):
        class_directory = dataset_directory / "test" / label
        class_directory.mkdir(parents=True)
        shutil.copy(synthetic / f"klsg/{label}/{label}-001.png", class_directory)

    run = run_job("03_3matr", dataset=dataset_directory, protocol="given", **SMALL_MODEL_PARAMETERS)
    assert run.predictions.path.tolist() == ["test/plane/plane-001.png", "test/ship/ship-001.png"]
    assert "2 of the 2 test images share a scene" in caplog.text

    caplog.clear()
    split_table(str(dataset_directory))
    assert "mixes the test directory" in caplog.text
    with pytest.raises(SonarError, match="needs a directory named test"):
        split_table(str(dataset_directory / "train"), "given")


def test_zero_shot_accepts_user_references_and_test_set(synthetic, tmp_path, caplog):
    reference_directory = tmp_path / "seabed"
    reference_directory.mkdir()
    for index, speckle in enumerate(np.random.default_rng(0).integers(256, size=(3, 50, 50), dtype=np.uint8)):
        Image.fromarray(speckle).save(reference_directory / f"{index}.png")
    test_directory = tmp_path / "user-set"
    for klsg_label, user_label in {"plane": "Aircraft", "ship": "wreck", "seafloor": "pipe"}.items():
        shutil.copytree(synthetic / "klsg" / klsg_label, test_directory / user_label)

    generator_run = run_job("01_idr", preset="smoke", references=reference_directory, quality_samples=0)
    default_generator_run = run_job("01_idr", preset="smoke", quality_samples=0)
    assert generator_run.config["inputs"] != default_generator_run.config["inputs"]

    user_inputs = {"generator": generator_run.directory, "references": reference_directory, "test": test_directory}
    run = run_job("02_zsl", **user_inputs, **SMALL_MODEL_PARAMETERS)
    assert run.metrics["distinct_inputs"]["references"] == 3 * 3
    assert "Skipped 12 images" in caplog.text  # the model has no class `pipe`
    assert run.predictions.query("dataset == 'yours'").truth.value_counts().to_dict() == {"ship": 18, "plane": 12}
    assert "On your test set it scores" in summarize_zero_shot_run(run).sentence

    shutil.copy(reference_directory / "0.png", test_directory / "wreck")
    with pytest.raises(SonarError, match="Not zero-shot: the test image .*0.png"):
        run_job("02_zsl", **user_inputs, **SMALL_MODEL_PARAMETERS)


def test_simulate_writes_renders_as_a_yolo_dataset(sonarnb, tmp_path):
    exit_code, _, _ = sonarnb("simulate", "--out", tmp_path / "renders", "--count", 4)
    assert exit_code == 0
    annotations = read_annotations(tmp_path / "renders")
    assert annotations.formats == ["YOLO"]
    assert not annotations.skipped
    assert len(annotations.background_images) == 2
    assert annotations.table.label.value_counts().to_dict() == {"plane": 4, "ship": 4}


def test_simulate_with_a_generator_needs_seabed_and_keeps_the_photo_labels(sonarnb, synthetic, tmp_path):
    output_directory = tmp_path / "generated"
    options = ["--out", output_directory, "--generator", "bundled", "--count", 5, "--photos", synthetic / "ucmerced"]
    _, _, stderr = sonarnb("simulate", *options)
    assert "requires --photos and --seabed" in stderr
    assert not output_directory.exists()

    exit_code, _, _ = sonarnb("simulate", *options, "--seabed", synthetic / "klsg/seafloor")
    assert exit_code == 0
    assert read_annotations(output_directory).table.label.value_counts().to_dict() == {"airplane": 5, "golfcourse": 5}
