"""End-to-end tests of the command line and of `Recognizer`, with a small untrained backbone."""

import errno
import io
import os
import random
import re
import shutil
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from conftest import SMALL_NETWORK, run_process
from PIL import Image

from sonarnb import Recognizer
from sonarnb.cli import cli
from sonarnb.experiments.sweeps import Job

# Class names that must be escaped in CSV and in HTML.
FORMULA_LABEL = "=cmd()"
MARKUP_LABEL = "<img src=x>"
MEBIBYTE = 2**20


@pytest.fixture(scope="module")
def chips_directory(tmp_path_factory):
    """12 striped and 12 noisy chips, in train and val directories with mixed-case class names and operating system files."""
    root = tmp_path_factory.mktemp("my chips")
    rng = np.random.default_rng(0)
    for index in range(12):
        for label, pattern_shape in [(FORMULA_LABEL, (48, 1)), (MARKUP_LABEL, (48, 48))]:
            directory = root / "train" / label.upper() if index % 2 else root / "val" / label
            directory.mkdir(parents=True, exist_ok=True)
            pixels = rng.integers(200, size=pattern_shape) + rng.integers(40, size=(48, 48))
            Image.fromarray(pixels.astype(np.uint8)).save(directory / f"残骸 {index}.PNG")
            for system_filename in [".DS_Store", "Thumbs.db", f"._残骸 {index}.PNG"]:
                (directory / system_filename).write_text("not an image")
    return root


@pytest.fixture(scope="module")
def model_directory(chips_directory, tmp_path_factory):
    """A saved model that was fitted on `chips_directory`."""
    directory = tmp_path_factory.mktemp("models") / "fitted"
    Recognizer.fit(chips_directory, backbone="shallow", weights="none").save(directory)
    return directory


def parse_csv(text):
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


def test_help_lists_every_command_once_under_three_headings(sonarnb):
    status, stdout, _ = sonarnb("--help")
    sections = dict(re.findall(r"^(\w+):\n((?:  .*\n)+)", stdout, re.MULTILINE))
    assert status == 0 and list(sections) == ["Options", "Surveys", "Models", "Research"]
    surveys, models, research = (
        re.findall(r"^  (\w+)", sections[heading], re.MULTILINE) for heading in ["Surveys", "Models", "Research"]
    )
    assert surveys == ["scan", "example"]
    assert models == ["predict", "fit", "evaluate", "audit", "export"]
    assert sorted(surveys + models + research) == sorted(cli.commands)
    assert not any("..." in text for text in sections.values()), "a summary is truncated"


def test_help_does_not_import_torch():
    assert "torch" not in run_process(sys.executable, "-X", "importtime", "-m", "sonarnb", "--help").stderr


def test_successful_example_command_writes_nothing_to_stderr(tmp_path):
    assert run_process(sys.executable, "-m", "sonarnb", "example", "--out", tmp_path / "survey.xtf").stderr == ""


@pytest.mark.parametrize("user_setting, expected_size", [(None, 64 * MEBIBYTE), ("2m", 2 * MEBIBYTE)])
def test_main_sets_pillow_block_size_unless_the_user_has(user_setting, expected_size, monkeypatch):
    monkeypatch.delenv("PILLOW_BLOCK_SIZE", raising=False)
    if user_setting:
        monkeypatch.setenv("PILLOW_BLOCK_SIZE", user_setting)
    code = """
from contextlib import suppress
from sonarnb.cli import main
with suppress(SystemExit):
    main()
from PIL import Image
print(Image.core.get_block_size())
"""
    assert int(run_process(sys.executable, "-c", code, "--version").stdout.split()[-1]) == expected_size


def test_python_api_leaves_pillow_and_cudnn_settings_unchanged(chips_directory, monkeypatch):
    monkeypatch.delenv("PILLOW_BLOCK_SIZE", raising=False)
    code = """
import sys, torch
from PIL import Image
print(Image.core.get_block_size(), torch.backends.cudnn.benchmark)
from sonarnb import Recognizer
Recognizer.fit(sys.argv[1], backbone="shallow", weights="none").predict(sys.argv[1])
print(Image.core.get_block_size(), torch.backends.cudnn.benchmark)
"""
    initial_settings, final_settings = run_process(sys.executable, "-c", code, chips_directory).stdout.splitlines()
    assert final_settings == initial_settings


def test_fit_prints_an_accuracy_estimate_and_never_overwrites(sonarnb, chips_directory, tmp_path):
    arguments = ["fit", chips_directory, "--out", tmp_path / "model", *SMALL_NETWORK]
    status, stdout, stderr = sonarnb(*arguments)
    assert status == 0 and f"Read class directories: 12 {MARKUP_LABEL}, 12 {FORMULA_LABEL}." in stderr
    assert "100.0% (95% interval 86 to 100)" in stdout and "24 images of 24 scenes" in stdout
    weights_path = tmp_path / "model/model.safetensors"
    modification_time = weights_path.stat().st_mtime_ns
    status, _, stderr = sonarnb(*arguments)
    assert status and "never overwrites" in stderr
    assert weights_path.stat().st_mtime_ns == modification_time


def test_predict_classifies_readable_files_and_escapes_names(
    sonarnb, chips_directory, model_directory, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(chips_directory / "val" / FORMULA_LABEL / "残骸 0.PNG", "=1+1.jpg")
    shutil.copy(chips_directory / "val" / MARKUP_LABEL / "残骸 0.PNG", "<b>bold.png")
    (tmp_path / "corrupt.png").write_text("not an image")
    status, stdout, stderr = sonarnb("predict", ".", "--model", model_directory, "--report", "report.html")
    predictions = parse_csv(stdout)
    assert status and "1 of 3 files could not be read" in stderr
    probability_columns = [f"p_{MARKUP_LABEL}", f"p_{FORMULA_LABEL}"]
    assert list(predictions) == ["path", "label", "confidence", "review", *probability_columns, "error", "reason"]
    assert predictions[["path", "label"]].to_numpy().tolist() == [
        ["<b>bold.png", MARKUP_LABEL],
        ["./=1+1.jpg", f"'{FORMULA_LABEL}"],
        ["corrupt.png", ""],
    ]
    assert "not a PNG" in predictions.error[2] and predictions.reason[2] == "unreadable"
    html = (tmp_path / "report.html").read_text()
    assert html.count("data:image/jpeg") == 2 and "&lt;b&gt;bold.png" in html and MARKUP_LABEL not in html


def test_out_of_distribution_images_are_flagged_for_review(model_directory):
    squared_coordinates = np.linspace(-2, 2, 48) ** 2
    gaussian = np.exp(-np.add.outer(squared_coordinates, squared_coordinates))
    images = [gaussian, np.zeros((48, 48)), np.tile(gaussian, 20)]
    assert Recognizer.load(model_directory).predict(images).review.all()


def test_onnx_export_matches_predict(sonarnb, chips_directory, model_directory, tmp_path):
    onnx_path = tmp_path / "model.onnx"
    assert sonarnb("export", model_directory, "--out", onnx_path)[0] == 0
    session = onnxruntime.InferenceSession(onnx_path)
    for row in Recognizer.load(model_directory).predict(chips_directory).itertuples():
        image = np.asarray(Image.open(row.path), np.float32)[..., None]
        label, probabilities, _ = session.run(None, {"image": image})
        assert label.item() == row.label and probabilities.max() == pytest.approx(row.confidence, abs=0.01)
    assert "never overwrites" in sonarnb("export", model_directory, "--out", onnx_path)[2]


@pytest.mark.parametrize(
    "dataset, classes", [("nwpu", ("airplane", "ship", "vehicle")), ("ucmerced", ("airplane", "golfcourse"))]
)
def test_fit_optical_adds_a_background_class_with_or_without_polygons(synthetic, dataset, classes):
    seabed = synthetic / "klsg/seafloor" if dataset == "nwpu" else None
    recognizer = Recognizer.fit_optical(synthetic / dataset, seabed, renders=9, backbone="shallow", weights="none")
    assert recognizer.classes == (*classes, "seafloor") and recognizer.estimate is None
    probabilities = recognizer.predict(synthetic / "klsg/ship").filter(like="p_")
    assert probabilities.sum(axis=1).tolist() == pytest.approx([1] * 18)


@pytest.mark.parametrize("notebook, overrides", [("02_zsl", {"source": "none"}), ("03_3matr", {"tune": "scratch"})])
def test_saved_model_reproduces_the_predictions_of_its_run(notebook, overrides, synthetic):
    (experiment,) = Job(notebook, {"preset": "smoke", "backbone": "shallow"} | overrides).plan_experiments()
    expected = experiment.execute().predictions.query("dataset == 'klsg'")
    actual = Recognizer.load(experiment.run.directory).predict([synthetic / path for path in expected.path])
    assert actual.label.tolist() == expected.label.tolist()


def test_audit_groups_duplicates_across_directories_and_reports_label_conflicts(sonarnb, synthetic, tmp_path):
    original_path = synthetic / "klsg/ship/ship-002.png"
    duplicate_path = tmp_path / "chips/plane/copy.jpg"
    duplicate_path.parent.mkdir(parents=True)
    Image.open(original_path).transpose(Image.Transpose.FLIP_LEFT_RIGHT).resize((150, 110)).save(duplicate_path)
    status, _, stderr = sonarnb("audit", synthetic / "klsg", tmp_path / "chips", "--out", tmp_path / "scenes.csv")
    scenes = parse_csv((tmp_path / "scenes.csv").read_text()).set_index("path").scene
    assert status == 0 and scenes[str(duplicate_path)] == scenes[str(original_path)] and scenes.nunique() == 42
    assert f"{original_path} is ship; {duplicate_path} is plane" in stderr


@pytest.mark.parametrize(
    "arguments, expected_message",
    [
        ("predict .", "contains no images"),
        ("export nowhere --out a.onnx", "No model 'nowhere'"),
        ("predict a.png --out a.csv --report a.html", "a.png: No such file or directory"),
        ("predict a.png --out a.png", "must name a .csv file"),
        ("fit --out model", "Give either LABELLED"),
        ("fit chips --optical photos --out model", "LABELLED (chips) cannot be combined with --optical photos"),
        ("fit chips --seabed sand --out model", "--seabed sand requires --optical"),
        ("fit --optical photos --from default --out model", "--from default cannot be combined with --optical photos"),
        ("fit --optical photos --background sand --out model", "--background sand cannot be combined with --optical"),
        ("fit nowhere --out model --backbone shallow --weights none", "is not a directory"),
        ("audit a.png", "No such file"),
        ("train 02_zsl -p epochs none", "epochs must be an integer"),
        ("train 03_3matr -p protocol scene -p splits 10", "at most 5"),
    ],
)
def test_invalid_arguments_print_one_line_and_write_no_files(
    sonarnb, arguments, expected_message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    status, stdout, stderr = sonarnb(*arguments.split())
    assert status and expected_message in stderr and "\n" not in stderr
    assert not stdout and not list(tmp_path.iterdir())


def test_invalid_paths_fail_before_existing_output_is_replaced(sonarnb, chips_directory, model_directory, tmp_path):
    existing_path = tmp_path / "existing.csv"
    existing_path.write_text("previous results")
    options = ["--model", model_directory, "--out", existing_path]
    assert sonarnb("predict", chips_directory, tmp_path / "missing", *options)[0] == 1
    status, _, stderr = sonarnb("predict", chips_directory, *options, "--report", existing_path / "report.html")
    assert status == 1 and "Cannot write" in stderr and existing_path.read_text() == "previous results"
    status, _, stderr = sonarnb("fit", chips_directory, "--out", existing_path / "model", *SMALL_NETWORK)
    assert status == 1 and "Cannot write" in stderr and "Read class" not in stderr


def test_unreadable_subdirectories_and_skipped_files_are_reported(
    sonarnb, chips_directory, model_directory, tmp_path, monkeypatch
):
    directory = shutil.copytree(chips_directory / "val" / FORMULA_LABEL, tmp_path / "survey")
    for filename in ["line1.xtf", "line2.XTF", "tiles.zip"]:
        (directory / filename).touch()
    unreadable_directory = directory / "unreadable"
    unreadable_directory.mkdir()
    original_scandir = os.scandir

    def scan_directory(path):
        """Simulate the error, because file permissions have no effect if the tests run as root."""
        if path == str(unreadable_directory):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return original_scandir(path)

    monkeypatch.setattr(os, "scandir", scan_directory)
    status, stdout, stderr = sonarnb("predict", directory, "--model", model_directory)
    assert status == 1 and "2 .xtf, 1 .zip" in stderr
    assert parse_csv(stdout).query("error != ''").path.tolist() == [str(unreadable_directory)]
    status, stdout, _ = sonarnb("audit", directory)
    assert status == 1 and (parse_csv(stdout).scene != "").tolist() == [True] * 6 + [False]


def test_user_images_are_not_cached_in_the_outputs_directory(
    sonarnb, chips_directory, synthetic, tmp_path, monkeypatch
):
    monkeypatch.setenv("SONARNB_OUTPUTS", str(tmp_path / "outputs"))
    assert sonarnb("fit", chips_directory, "--out", tmp_path / "model", *SMALL_NETWORK)[0] == 0
    assert sonarnb("audit", chips_directory)[0] == 0
    Recognizer.fit_optical(synthetic / "ucmerced", chips_directory, renders=6, backbone="shallow", weights="none")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_python_api_accepts_arrays_tensors_and_generators_and_preserves_rng_state(chips_directory, model_directory):
    paths = np.array(sorted(map(str, chips_directory.rglob("残骸*.PNG"))))
    batch = torch.from_numpy(np.stack([Image.open(path) for path in paths]))[:, None]
    torch_state, numpy_state, python_state = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()
    labels = Recognizer.load(model_directory).predict(paths).label
    class_indices = torch.from_numpy((labels == FORMULA_LABEL).to_numpy(int).copy())
    expected_labels = [str(index) for index in class_indices.tolist()]
    for images in (paths, batch, batch.numpy()[:, 0], (image for image in batch)):
        recognizer = Recognizer.fit(images, iter(class_indices), backbone="shallow", weights="none")
        assert recognizer.predict(image / 255 for image in batch).label.tolist() == expected_labels
    assert torch.equal(torch.get_rng_state(), torch_state)
    assert np.array_equal(np.random.get_state()[1], numpy_state) and random.getstate() == python_state


def test_fitted_model_predicts_in_float32_on_bfloat16_hardware(chips_directory, model_directory, monkeypatch):
    expected_confidence = Recognizer.load(model_directory).predict(chips_directory).confidence
    monkeypatch.setattr("sonarnb.core.device.is_bfloat16_enabled", lambda: True)
    assert Recognizer.load(model_directory).predict(chips_directory).confidence.equals(expected_confidence)


def test_single_scene_class_gives_no_accuracy_and_flags_every_prediction(sonarnb, synthetic, tmp_path):
    shutil.copytree(synthetic / "klsg/ship", tmp_path / "chips/ship")
    (tmp_path / "chips/plane").mkdir()
    plane_image = Image.open(synthetic / "klsg/plane/plane-001.png")
    for offset in range(5):
        plane_image.crop((offset, offset, 90 + offset, 92)).save(tmp_path / f"chips/plane/{offset}.png")
    status, stdout, _ = sonarnb("fit", tmp_path / "chips", "--out", tmp_path / "model", *SMALL_NETWORK)
    assert status == 0 and "No accuracy" in stdout and "plane" in stdout and "%" not in stdout
    recognizer = Recognizer.load(tmp_path / "model")
    assert recognizer.estimate is None and set(recognizer.predict(tmp_path / "chips").reason) == {"untested model"}


@pytest.mark.parametrize(
    "background, expected_caption", [(FORMULA_LABEL, "&lt;img src=x&gt;"), (MARKUP_LABEL, FORMULA_LABEL)]
)
def test_report_lists_the_background_class_last_and_shows_review_reasons(
    sonarnb, chips_directory, background, expected_caption, tmp_path
):
    blank_path, model_path, report_path = tmp_path / "blank.png", tmp_path / "model", tmp_path / "report.html"
    Image.new("L", (40, 40)).save(blank_path)
    status, _, _ = sonarnb(
        "fit", chips_directory, "--out", model_path, "--background", background.upper(), *SMALL_NETWORK
    )
    assert status == 0
    sonarnb("predict", chips_directory, blank_path, "--model", model_path, "--report", report_path)
    html = report_path.read_text()
    captions = html.split("<figcaption><b>")[1:]
    assert all(caption.startswith(expected_caption) for caption in captions[:12]) and "review: blank" in html
