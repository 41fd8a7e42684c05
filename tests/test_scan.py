"""`scan` as a user runs it: the bundled detector, with a small classifier that is fitted here."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from xtf_writer import write_xtf

from sonarnb import Recognizer, SonarError
from sonarnb.core.files import ASSETS_DIRECTORY
from sonarnb.models.detector import Detector

COLUMNS = (
    "path,contact,label,confidence,review,reason,left,top,right,bottom,latitude,longitude,x,y,length_m,width_m,time,error,"
    "orientation_deg,height_m,polygon"
)
FORMULA = "=cmd()"
MARKUP = "=<img src=x>"


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    """It has no class for seabed, so it labels whatever the detector proposes."""
    chips = np.random.default_rng(0).integers(256, size=(10, 32, 32), dtype=np.uint8)
    recognizer = Recognizer.fit(chips, [FORMULA, MARKUP] * 5, backbone="shallow", weights="none")
    recognizer.save(directory := tmp_path_factory.mktemp("models") / "mine")
    return directory


@pytest.fixture
def example_recording(synthetic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copy(synthetic / "xtf/example.xtf", "=line.xtf")


def test_example_targets_are_located_with_the_default_detector(sonarnb, model_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, stdout, _ = sonarnb("example", "--out", "example.xtf")
    assert status == 0 and "never overwrites" in sonarnb("example", "--out", "example.xtf")[2]
    (tmp_path / "targets.csv").write_text(stdout)
    assert sonarnb("scan", "example.xtf", "--model", model_directory, "--out", "contacts.csv")[0] == 0
    assert (tmp_path / "contacts.csv").read_text().splitlines()[0] == COLUMNS
    targets, contacts = pd.read_csv("targets.csv"), pd.read_csv("contacts.csv").query("length_m > 8")
    for column, tolerance in {"latitude": 2e-5, "longitude": 3e-5, "length_m": 4}.items():
        assert contacts[column].tolist() == pytest.approx(targets[column].tolist(), abs=tolerance)
    assert (
        contacts.time.iloc[0].startswith("2020-06-01T12:00:") and contacts.contact.dtype == contacts.left.dtype == int
    )


def test_unreadable_files_get_error_rows_and_user_text_is_escaped(
    sonarnb, model_directory, example_recording, tmp_path
):
    (survey := tmp_path / "survey").mkdir()
    (survey / "<b>.jsf").write_bytes(b"\x01\x16" * 50)
    (survey / "cut.XTF").write_bytes((tmp_path / example_recording).read_bytes()[:2_000_000])
    (survey / "notes.txt").write_text("calm")
    Image.new("L", (300, 200)).save(survey / "blank.png")
    write_xtf(survey / "metres.xtf")
    status, stdout, stderr = sonarnb(
        "scan", example_recording, "survey", "--model", model_directory, "--report", "page.html"
    )
    assert status == 1 and "3 of 5 files could not be read" in stderr and "1 .txt" in stderr
    (tmp_path / "printed.csv").write_text(stdout)
    table = pd.read_csv("printed.csv")
    jsf_error, blank_error, truncated_error = table.error.dropna()
    assert "EdgeTech JSF" in jsf_error and "blank" in blank_error and "truncated" in truncated_error
    assert table.path[0] == "./=line.xtf" and table.label.dropna().str.startswith("'=").all()
    wreck = table[table.length_m > 22]
    assert wreck.path.tolist() == ["./=line.xtf", "survey/cut.XTF"] and wreck.contact.nunique() == 1
    page = (tmp_path / "page.html").read_text()
    assert "<img src=x>" not in page and "<b>.jsf" not in page and "&lt;b&gt;.jsf" in page and "http" not in page
    assert (
        page.count('<figure id="contact-') == table.contact.nunique() and page.count("<rect") == table.contact.count()
    )


def test_geojson_has_points_in_longitude_and_latitude(sonarnb, model_directory, example_recording, tmp_path):
    assert sonarnb("scan", example_recording, "--model", model_directory, "--out", "contacts.geojson")[0] == 0
    features = json.loads((tmp_path / "contacts.geojson").read_text())["features"]
    longest = max(features, key=lambda feature: feature["properties"]["length_m"])
    assert longest["geometry"]["coordinates"] == pytest.approx([-4.999669, 49.500405], abs=3e-5)
    assert ",".join(longest["properties"]) == COLUMNS


def test_threshold_is_on_the_scale_of_confidence(model_directory, example_recording):
    recognizer = Recognizer.load(model_directory)
    confidences = recognizer.scan(example_recording, threshold=0.12).confidence
    second, first = confidences.sort_values()[-2:]
    assert recognizer.scan(example_recording, threshold=(first + second) / 2).confidence.tolist() == [first]
    with pytest.raises(SonarError, match="threshold must lie between 0 and 1, not 40"):
        recognizer.scan(example_recording, threshold=40)


def test_invalid_arguments_fail_before_scanning(sonarnb, model_directory, example_recording, tmp_path):
    for options, message in [
        (["gone.xtf"], "No such file"),
        ([example_recording, "--crs", "EPSG:999999"], "Unknown CRS"),
        ([example_recording, "--crs", "EPSG:4326"], "not a projected CRS"),
        ([example_recording, "--report", example_recording], "must name a .html file"),
    ]:
        status, _, stderr = sonarnb("scan", *options, "--model", model_directory, "--out", "contacts.csv")
        assert status == 1 and message in stderr and not (tmp_path / "contacts.csv").exists()


def test_arrays_without_contacts_give_an_empty_table(model_directory, tmp_path):
    sand = np.random.default_rng(0).gamma(20, 5, (300, 400))
    table = Recognizer.load(model_directory).scan(iter([sand, sand[:5, :5]]), report=tmp_path / "page.html")
    assert table.empty and ",".join(table) == COLUMNS and "no contacts" in (tmp_path / "page.html").read_text()


def test_detector_is_saved_with_its_model_and_mismatched_files_are_rejected(model_directory, tmp_path):
    detector = Detector.load(ASSETS_DIRECTORY / "zero-shot")
    Recognizer(Recognizer.load(model_directory).model, detector).save(tmp_path / "both")
    assert Recognizer.load(tmp_path / "both").detector.metadata == detector.metadata
    shutil.copy(ASSETS_DIRECTORY / "default/detector.safetensors", tmp_path / "both")
    with pytest.raises(SonarError, match="not the file that was saved"):
        Recognizer.load(tmp_path / "both")
