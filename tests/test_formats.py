"""Models, run records and reviews saved by released versions load without loss.

`format-1` is a run of 03_3matr on synthetic data, saved by 0.1.0. `format-1/0.2` holds what 0.2.0 saved, from synthetic data:

- `recognizer`: a shallow classifier from `Recognizer.fit` on rendered frames, with the bundled zero-shot detector
- `generator`: a small untrained IDR generator
- `run`: a smoke run of 09_teach, without its model
- `reviewed.csv`: the scan of `frame.png` by `recognizer`, in the format that the report's "Save decisions" writes

The expected values for `format-1/0.2` were computed by 0.2.0, in float32.
"""

import json
import shutil
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import ROOT
from PIL import Image

from sonarnb import Recognizer, SonarError
from sonarnb.core.tensor_files import load_tensors, save_tensors
from sonarnb.datasets.labeled_sources import read_labeled_dataset
from sonarnb.experiments.results.summaries import summarize_fine_tuning_run, summarize_supervised_run
from sonarnb.models.classifier import ClassifierConfig
from sonarnb.models.idr_networks import Generator
from sonarnb.tracking.runs import Run

VERSION_0_1_DIRECTORY = ROOT / "tests/format-1"
VERSION_0_2_DIRECTORY = ROOT / "tests/format-1/0.2"
FRAME_PATH = VERSION_0_2_DIRECTORY / "frame.png"
BOX_COLUMNS = ["left", "top", "right", "bottom"]
STRIPED_IMAGE = np.sin(np.arange(60) / 3) * np.arange(40)[:, None]


def read_json(path):
    return json.loads(path.read_text())


def edit_json(path, edit):
    """Rewrite the JSON file at `path` after `edit` has modified its document in place."""
    document = read_json(path)
    edit(document)
    path.write_text(json.dumps(document))


def get_saved_formats(directory):
    """Return the format version of each JSON file in `directory`, by file name."""
    return {path.name: read_json(path)["format"] for path in directory.glob("*.json")}


def test_0_1_model_predictions_are_unchanged():
    (probabilities,) = (
        Recognizer.load(VERSION_0_1_DIRECTORY).predict(STRIPED_IMAGE).filter(like="p_").to_dict("records")
    )
    assert probabilities == pytest.approx({"p_plane": 0.2119, "p_seafloor": 0.3852, "p_ship": 0.4028}, abs=0.02)


def test_0_1_model_is_resaved_in_format_2_with_equal_predictions(tmp_path):
    recognizer = Recognizer.load(VERSION_0_1_DIRECTORY)
    recognizer.save(tmp_path / "resaved")
    assert get_saved_formats(tmp_path / "resaved") == {"model.json": 2}
    predictions = Recognizer.load(tmp_path / "resaved").predict(STRIPED_IMAGE)
    pd.testing.assert_frame_equal(predictions, recognizer.predict(STRIPED_IMAGE), check_exact=True)


def test_0_1_model_scans_with_default_detector(synthetic):
    recognizer = Recognizer.load(VERSION_0_1_DIRECTORY)
    contacts = recognizer.scan(synthetic / "xtf/example.xtf")
    assert recognizer.detector is None and len(contacts) and set(contacts.label) <= {"plane", "ship"}


def test_0_1_run_record_loads():
    run = Run(VERSION_0_1_DIRECTORY)
    assert run.config["settings"]["backbone"] == "shallow" and len(run.history) == 30
    assert (run.predictions.truth == run.predictions.label).sum() == 7
    assert summarize_supervised_run(run).table.iloc[0, 1].startswith("53.85")


@pytest.fixture
def float32(monkeypatch):
    """Disables bfloat16, which would change the results on some processors."""
    monkeypatch.setattr(torch, "autocast", lambda device_type, *_, **__: torch.amp.autocast(device_type, enabled=False))


@pytest.fixture(params=["original", "resaved"])
def recognizer_0_2(request, float32, tmp_path):
    """The recognizer of 0.2, loaded from its original files or after saving it again in format 2."""
    recognizer = Recognizer.load(VERSION_0_2_DIRECTORY / "recognizer")
    if request.param == "original":
        return recognizer
    recognizer.save(tmp_path / "resaved")
    assert get_saved_formats(tmp_path / "resaved") == {"model.json": 2, "detector.json": 2}
    return Recognizer.load(tmp_path / "resaved")


def test_0_2_model_predictions_are_unchanged(recognizer_0_2):
    predictions = recognizer_0_2.predict([STRIPED_IMAGE, np.array(Image.open(FRAME_PATH))[:, :256]])
    assert predictions.label.tolist() == ["seabed", "plane"] and predictions.reason.tolist() == ["unsure"] * 2
    expected = [[0.09998, 0.77182, 0.12820], [0.55369, 0.14690, 0.29940]]
    np.testing.assert_allclose(predictions[["p_plane", "p_seabed", "p_ship"]], expected, atol=2e-3)


def test_0_2_model_scan_is_unchanged(recognizer_0_2):
    contacts = recognizer_0_2.scan(FRAME_PATH)
    assert contacts.label.tolist() == ["plane", "plane", "ship"] and contacts.reason.tolist() == ["unsure"] * 3
    # The column `confidence` of 0.2 included the label's probability, as `Detections.confidences` does.
    detections = recognizer_0_2.create_scanner().detect_in_images([("frame", FRAME_PATH)], "Scanning")
    assert detections.confidences.tolist() == pytest.approx([0.3982, 0.3434, 0.3239], abs=5e-3)
    assert contacts.confidence.tolist() == pytest.approx(detections.scores, abs=1e-4)
    expected_boxes = [[7, 13, 201, 175], [583, 53, 670, 124], [265, 95, 519, 165]]
    np.testing.assert_allclose(contacts[BOX_COLUMNS].to_numpy(float), expected_boxes, atol=1)


def test_0_2_classifier_metadata_is_preserved(recognizer_0_2):
    estimate = read_json(VERSION_0_2_DIRECTORY / "recognizer/model.json")["notes"]["estimate"]
    assert recognizer_0_2.estimate == estimate and estimate["global"] == 63.21138211382114
    del estimate["untested_classes"]
    assert recognizer_0_2.model.config == ClassifierConfig("shallow", ("plane", "seabed", "ship"), 168)
    assert recognizer_0_2.model.weights.description == "random"
    assert recognizer_0_2.model.metadata.model_dump() == {
        "trained_on": "100 labelled sonar images",
        "background_class": "seabed",
        "calibration": {
            "temperature": 1.4791083335876465,
            "ood_thresholds": (0.3652748465538025, 0.009853005409240723),
        },
        "untested_classes": (),
        "accuracy": estimate,
        "accuracy_by_dataset": {},
        "unseen_class_rates": {},
        "detection": {
            "frame_count": 20,
            "object_count": 16,
            "false_positives_per_image": 0.1,
            "recall": 100.0,
            "recall_low": 39.76353643835253,
            "recall_high": 100.0,
        },
        "base_model_overlap_count": 0,
    }


def test_0_2_auxiliary_tensors_are_preserved(recognizer_0_2):
    tensors = [*recognizer_0_2.model.get_ood_statistics(), recognizer_0_2.model.perceptual_hashes]
    assert [tensor.shape for tensor in tensors] == [(64,), (64,), (128, 64), (128, 64), (100, 2, 128)]
    expected_sums = [3.21870578, 1.50304384, -55.01943725, 730.94513386, 3221712]
    assert [tensor.double().sum().item() for tensor in tensors] == pytest.approx(expected_sums, rel=1e-8)


def test_0_2_detector_metadata_is_preserved(recognizer_0_2):
    assert recognizer_0_2.detector.metadata.model_dump() == {
        "architecture": {
            "name": "anchor_free_fpn",
            "backbone": "mobilenetv4_conv_small.e2400_r224_in1k",
            "stage_channels": (64, 96, 128),
            "pyramid_channels": 48,
        },
        "score_threshold": 0.4,
        "min_box_size": 28,
        "drop_background_predictions": True,
        "trained_on": "renders, 251 real survey frames and 0 boxes; for research use",
    }


def test_0_2_metadata_that_fixture_leaves_at_defaults_is_preserved(tmp_path):
    directory = shutil.copytree(VERSION_0_2_DIRECTORY / "recognizer", tmp_path / "recognizer")
    notes = {
        "estimate": {"untested_classes": ["ship"]},
        "estimate_by_set": {"klsg": {"count": 9, "global": 50.5}},
        "bodies_left_out": {"count": 4},
        "repeats": 3,
    }
    edit_json(directory / "model.json", lambda document: document["notes"].update(notes))
    edit_json(directory / "finder.json", lambda document: document["notes"].update(threshold=0.15, veto=False))
    recognizer = Recognizer.load(directory)
    metadata = recognizer.model.metadata
    assert recognizer.estimate is None and metadata.untested_classes == ("ship",)
    assert metadata.accuracy_by_dataset == {"klsg": {"count": 9, "global": 50.5}}
    assert metadata.unseen_class_rates == {"count": 4} and metadata.base_model_overlap_count == 3
    assert recognizer.detector.metadata.score_threshold == 0.15
    assert not recognizer.detector.metadata.drop_background_predictions


@pytest.mark.parametrize("is_resaved", [False, True])
def test_0_2_generator_is_unchanged(is_resaved, float32, tmp_path):
    generator = Generator.load(VERSION_0_2_DIRECTORY / "generator")
    if is_resaved:
        generator.save(tmp_path)
        assert get_saved_formats(tmp_path) == {"generator.json": 2}
        generator = Generator.load(tmp_path)
    assert astuple(generator.config) == (16, 1, 4, 8, 2, 2, 8)
    assert generator.metadata.model_dump() == {"variant": "idr", "preset": "smoke", "data": "synthetic", "steps": 0}
    assert generator.compute_hash() == "25221a3f3c3413bd"
    gradient = torch.arange(256, dtype=torch.uint8).view(1, 1, 16, 16)
    generated = generator.swap_textures(gradient, gradient.flip(2), torch.zeros(1, 2, dtype=torch.long))
    expected = [[89, 111, 90, 97], [102, 88, 101, 98], [90, 104, 122, 100], [81, 87, 95, 94]]
    np.testing.assert_allclose(generated[0, 0, ::5, ::5].int(), expected, atol=1)


def test_0_2_run_record_loads():
    run = Run(VERSION_0_2_DIRECTORY / "run")
    expected_config = read_json(run.directory / "config.json") | {"format": 2}
    expected_config["metadata"] = expected_config.pop("facts")
    assert run.config == expected_config
    assert list(run.predictions) == ["path", "label", "confidence", "score", *BOX_COLUMNS, "reported", "split"]
    assert len(run.predictions) == 28 and run.predictions.score.sum() == pytest.approx(8.4705344)
    summary = summarize_fine_tuning_run(run)
    assert "100.0% of 4 objects" in summary.sentence and "AP50 of 62.9" in summary.sentence
    assert summary.table.iloc[0].tolist() == ["2018", "8; 6", "62.9", *["100.0 [100.0, 100.0]"] * 2, "0.33"]
    assert summary.table.iloc[:, -1].tolist() == ["0.33", "0.33", "0.33", "0.00"]


def test_0_2_review_gives_same_training_windows():
    dataset = read_labeled_dataset(VERSION_0_2_DIRECTORY / "reviewed.csv", None, "seabed")
    assert dataset.annotations.labels.tolist() == ["wreck", "seabed"]
    assert dataset.annotations.boxes.tolist() == [[6.5, 12.5, 201.5, 175.5], [128.5, 52.5, 216.5, 124.5]]
    assert [(pixels.shape, pixels.sum()) for pixels in dataset.frames.pixels] == [
        ((256, 330), 3025306),
        ((253, 314), 3478680),
    ]


@pytest.fixture
def model_directory(tmp_path):
    """A writable copy of the model of 0.1."""
    return shutil.copytree(VERSION_0_1_DIRECTORY / "model", tmp_path / "model")


@pytest.mark.parametrize(
    "corrupt_tensors, expected_cause",
    [
        (lambda tensors: tensors.pop("stages.1.scores.weight"), "lacks the tensor stages.1.scores.weight"),
        (lambda tensors: tensors.update(extra=torch.ones(1)), "unexpected tensor extra"),
        (lambda tensors: tensors.pop("extras.mean"), "lacks 'mean'"),
        (lambda tensors: tensors["stages.1.scores.bias"].fill_(torch.nan), "stages.1.scores.bias is not finite"),
    ],
)
def test_model_with_invalid_tensors_is_rejected(model_directory, corrupt_tensors, expected_cause):
    tensors, _ = load_tensors(model_directory / "model.safetensors")
    corrupt_tensors(tensors)
    save_tensors(model_directory / "model.safetensors", tensors)
    with pytest.raises(SonarError, match=f"is corrupt: .*{expected_cause}"):
        Recognizer.load(model_directory)


@pytest.mark.parametrize(
    "corrupt_document",
    [
        lambda document: document.pop("blueprint"),
        lambda document: document["blueprint"]["classes"].append("mine"),
        lambda document: document["blueprint"].update(size="large"),
        lambda document: document["blueprint"].update(test_views=0),
        lambda document: document["notes"].pop("calibration"),
        lambda document: document["notes"]["calibration"].update(temperature=0),
        lambda document: document.update(tensors="of another model"),
    ],
)
def test_model_with_invalid_json_raises_one_line_error(model_directory, corrupt_document):
    edit_json(model_directory / "model.json", corrupt_document)
    with pytest.raises(SonarError, match=r"^The model in .* is corrupt: [^\n]*$"):
        Recognizer.load(model_directory)
