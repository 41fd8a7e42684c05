"""A short pass over the real sets with pretrained weights, when SONARNB_DATA names them."""

import os
import shutil

import numpy as np
import pytest
import tifffile
from matplotlib import colormaps
from PIL import Image

from sonarnb import Recognizer
from sonarnb.core.files import get_data_directory
from sonarnb.data import load_content_samples, load_reference_images, load_zero_shot_test_samples, sonar_table
from sonarnb.datasets.image_set import load_images
from sonarnb.io.annotations.samples import read_annotations
from sonarnb.sidescan.sources import NavigationOptions, open_raster
from sonarnb.zsl import ZslSettings, load_zero_shot_inputs, plan_zero_shot_training

pytestmark = pytest.mark.skipif("SONARNB_DATA" not in os.environ, reason="SONARNB_DATA is not set")


@pytest.fixture(scope="module")
def tune_chips():
    return sonar_table("klsg", "real").query("part == 'tune'").drop_duplicates("scene").groupby("label").head(8)


def test_datasets_have_the_papers_counts():
    test_samples = load_zero_shot_test_samples("real").query("dataset in ['klsg', 'sctd']")
    assert test_samples.groupby(["dataset", "label"]).size().tolist() == [62, 385, 90, 363]
    assert load_reference_images("real", 32, 1).table.label.value_counts().to_dict() == {
        "human": 220,
        "background": 198,
    }
    assert load_content_samples("real").query("dataset == 'ships'").shape[0] == 904


def test_dior_directory_is_read_as_content(tmp_path):
    if not (get_data_directory() / "dior-annotations").exists():
        pytest.skip("no DIOR annotations")
    shutil.copytree(get_data_directory() / "dior-annotations", tmp_path / "Annotations", copy_function=shutil.copyfile)
    (tmp_path / "Annotations").chmod(0o755)
    (tmp_path / "JPEGImages").mkdir()
    for file in tmp_path.glob("Annotations/*.xml"):
        Image.new("RGB", (800, 800)).save(tmp_path / "JPEGImages" / f"{file.stem}.jpg")
    assert read_annotations(tmp_path).table.label.value_counts().to_dict() == {
        "airplane": 7,
        "vehicle": 7,
        "ship": 2,
        "baseballfield": 4,
        "golffield": 1,
        "expressway-toll-station": 1,
    }
    assert set(load_content_samples("real", str(tmp_path)).label) == {"plane", "ship", "other"}


def test_a_short_zero_shot_run_beats_chance():
    settings = ZslSettings.resolve(
        recipe="ours",
        source="render",
        renders=200,
        size=84,
        test_views=1,
        batch_size=8,
        blocks=1,
        epochs=3,
        learning_rate=2e-4,
    )
    test_samples = load_images(
        load_zero_shot_test_samples("real").query("dataset == 'klsg' and part == 'tune'"), settings.size
    )
    assert (
        plan_zero_shot_training(settings, load_zero_shot_inputs(settings), test_samples)
        .execute()
        .metrics["scores"][0]["average"]
        > 60
    )


@pytest.mark.parametrize("name", ["default", "zero-shot"])
def test_bundled_model_classifies_klsg_chips(name, tune_chips):
    predictions = Recognizer.load(name).predict(tune_chips.path)
    assert (predictions.label.to_numpy() == tune_chips.label.to_numpy()).mean() > 0.85


def test_label_is_the_same_in_every_file_format(tune_chips, tmp_path):
    recognizer = Recognizer.load()
    paths = []
    for index, path in enumerate(tune_chips.path[::3]):
        gray = np.asarray(Image.open(path).convert("L"))
        paths += [path, float_path := tmp_path / f"{index}.tif", copper_path := tmp_path / f"{index}.jpg"]
        tifffile.imwrite(float_path, np.pad(gray * np.float32(16), 9, constant_values=np.nan))
        Image.fromarray(colormaps["copper"](gray, bytes=True)[..., :3]).save(copper_path, quality=90)
    labels = recognizer.predict(paths).label.to_numpy().reshape(-1, 3)
    assert (labels == labels[:, :1]).all()


def compute_distance_m(contact, latitude, longitude):
    east = (contact.longitude - longitude) * np.cos(np.radians(latitude))
    return 111_200 * np.hypot(contact.latitude - latitude, east)


@pytest.mark.parametrize(
    "name, pings, range_fractions, center, expected_size_m",
    [
        ("scotsman-iver2", [165, 370], (150 / 1024, 570 / 1024), (48.445718, -68.828032), (25.1, 14.1)),
        ("000_1236", [150, 605], (30 / 512, 105 / 512), (42.732178, -73.695005), (115, 3)),
    ],
)
def test_real_wreck_box_is_georeferenced(name, pings, range_fractions, center, expected_size_m):
    with open_raster(get_data_directory() / f"xtf/{name}.xtf", NavigationOptions()) as raster:
        (left, right), (top, bottom) = (
            raster.columns_per_side * (1 + np.array(range_fractions)),
            raster.row_edges[pings],
        )
        contact = raster.georeference_boxes(np.array([[left, top, right, bottom]])).iloc[0]
    assert compute_distance_m(contact, *center) < 5 and (contact.length_m, contact.width_m) == pytest.approx(
        expected_size_m, abs=2
    )


@pytest.mark.parametrize("name", ["default", "zero-shot"])
def test_bundled_model_detects_the_scotsman_and_the_example(name, synthetic):
    contacts = Recognizer.load(name).scan(
        [get_data_directory() / "xtf/scotsman-iver2.xtf", synthetic / "xtf/example.xtf"]
    )
    wrecks = contacts[contacts.label != "object"]
    assert (
        wrecks.label.tolist() == ["ship", "ship", "plane"]
        and compute_distance_m(wrecks.iloc[0], 48.445718, -68.828032) < 5
    )


def test_default_measures_the_example_ship_and_evaluates_its_outline(synthetic):
    recognizer = Recognizer.load("default")
    ship = recognizer.scan(synthetic / "xtf/example.xtf").query("label == 'ship'").iloc[0]
    assert ship.length_m == pytest.approx(28, rel=0.15) and ship.polygon.startswith("MULTIPOLYGON")
    scores = recognizer.evaluate(synthetic / "ai4shipwrecks/train").set_index(["class", "measure"])
    assert scores.value["(all)", "IoU"] > 30


def test_fit_on_the_training_images_of_default_starts_from_zero_shot(tune_chips, caplog):
    recognizer = Recognizer.fit(tune_chips.path, tune_chips.label)
    assert "bundled model zero-shot" in caplog.text and not recognizer.model.metadata.base_model_overlap_count
    assert recognizer.estimate["global"] > 85
