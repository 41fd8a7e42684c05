"""From frames to a model, and on through a review in a real browser to a better one."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import SMALL_NETWORK
from PIL import Image
from playwright.sync_api import sync_playwright

from sonarnb import Recognizer, SonarError
from sonarnb.datasets.labeled_sources import read_labeled_dataset

SMALL_NETWORK_OPTIONS = {"backbone": "shallow", "weights": "none"}
MARKUP_LABEL = '=</script><img src=x onerror="document.title=1">, "a"'
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


def write_frames(directory, count, seed):
    """Write speckle with a bright pot and its shadow in two frames of three, as a YOLO export of one class."""
    rng = np.random.default_rng(seed)
    directory.mkdir(parents=True)
    (directory / "classes.txt").write_text("pot\n")
    for index in range(count):
        frame = rng.gamma(12, 7, (200, 240))
        if index % 3:
            x, y = rng.integers(30, 150, 2)
            frame[y : y + 14, x : x + 12] *= 3
            frame[y : y + 14, x + 12 : x + 40] *= 0.1
            (directory / f"{index:02}.txt").write_text(f"0 {(x + 20) / 240} {(y + 7) / 200} {44 / 240} {18 / 200}")
        Image.fromarray(frame.clip(0, 255).astype(np.uint8)).save(directory / f"{index:02}.png")


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    root = tmp_path_factory.mktemp("survey")
    write_frames(root / "train", 33, 0)
    write_frames(root / "test", 9, 1)
    return root


@pytest.fixture(scope="module")
def model_directory(survey, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sonarnb.recognize.fit.MAX_DETECTOR_STEPS", 30)
        Recognizer.fit(survey, **SMALL_NETWORK_OPTIONS).save(directory := tmp_path_factory.mktemp("models") / "pots")
    return directory


@pytest.fixture
def page():
    if not BROWSER:
        pytest.skip("needs Chromium or Chrome")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


def download_review(page, directory):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(file := directory / download.value.suggested_filename)
    return file


def parse_scores(stdout):
    return pd.read_csv(io.StringIO(stdout)).set_index(["class", "measure"])


def test_fit_on_boxes_of_one_class_adds_a_background_class(model_directory, survey, sonarnb):
    recognizer = Recognizer.load(model_directory)
    sand = np.random.default_rng(5).gamma(12, 7, (6, 90, 90))
    assert recognizer.classes == ("pot", "seabed") and set(recognizer.predict(sand).label) == {"seabed"}
    assert recognizer.model.metadata.detection.object_count and recognizer.model.metadata.detection.frame_count < 11

    status, stdout, stderr = sonarnb("evaluate", survey, "--model", model_directory)
    scores = parse_scores(stdout)
    assert status == 0 and "only the 9 images of the test directory" in stderr and "repeat" not in stderr
    assert scores.loc[("pot", "found")].tolist() == pytest.approx(
        [6, 100, 54.07, 100]
    )  # Clopper-Pearson, for six of six
    assert scores.value["pot", "AP50"] > 80 and scores.value["pot", "false contacts a frame"] < 0.3


def test_masks_are_read_as_frames_with_and_without_objects(tmp_path):
    (tmp_path / "masks").mkdir()
    mask = np.zeros((200, 240), np.uint8)
    for name in ("bare", "pots"):
        Image.fromarray(np.random.default_rng(0).integers(0, 255, mask.shape, np.uint8)).save(tmp_path / f"{name}.png")
        Image.fromarray(mask).save(tmp_path / f"masks/{name}.png")
        mask[20:34, 50:90] = 1
        mask[100:120, 10:30] = 1
    (tmp_path / "classes.txt").write_text("background\npot\n")

    dataset = read_labeled_dataset(tmp_path, None, None)
    assert len(dataset.frames) == 2 and set(dataset.objects.labels) == {"pot"}
    boxes = dataset.objects.boxes.tolist()
    assert sorted(boxes) == [[10, 100, 30, 120], [50, 20, 90, 34]]


def test_evaluate_warns_of_training_overlap_and_unknown_classes(model_directory, survey, sonarnb, tmp_path):
    write_frames(tmp_path / "mixed", 4, 2)
    (tmp_path / "mixed/classes.txt").write_text("=creel\n")
    Image.open(survey / "train/00.png").resize((180, 150)).rotate(180).save(tmp_path / "mixed/again.jpg")
    _, stdout, stderr = sonarnb("evaluate", tmp_path / "mixed", "--model", model_directory)
    assert "1 of 5 images repeat scenes" in stderr and "no class =creel" in stderr
    assert parse_scores(stdout).value["'=creel", "AP50"] == 0 and parse_scores(stdout).value["(all)", "found"] == 100


def test_scan_review_survives_a_reload_and_fine_tunes_the_model(
    model_directory, survey, sonarnb, page, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sonarnb.recognize.fit.MAX_DETECTOR_STEPS", 2)
    write_frames(tmp_path / "=new", 14, 3)
    assert sonarnb("scan", "=new", "--model", model_directory, "--report", "page.html")[0] == 0
    page.goto((tmp_path / "page.html").as_uri())
    cards = page.locator("[data-card]")
    cards.nth(0).get_by_text("Accept").click()
    page.keyboard.press("ArrowRight")
    for _ in range(5):
        page.keyboard.press("l")
        page.keyboard.type(MARKUP_LABEL)  # its letters are no commands
        page.keyboard.press("Enter")
    for key in ["r", "r", "ArrowLeft", "u"]:
        page.keyboard.press(key)
    page.reload()
    assert page.inner_text("#status").startswith(f"7 of {cards.count()} decided") and page.title() == "Sonar contacts"
    for selector, value, expected_count in [
        ("#label", MARKUP_LABEL, 5),
        ("#label", "", cards.count()),
        ("#state", "reject", 1),
    ]:
        page.select_option(selector, value)
        assert page.locator("[data-card]:visible").count() == expected_count

    review_file = download_review(page, tmp_path)
    table = pd.read_csv(review_file, keep_default_na=False)
    assert sorted(table.decision) == [""] * (cards.count() - 7) + ["accept"] * 6 + ["reject"]
    assert set(table.label) == {"pot", f"'{MARKUP_LABEL}"} and set(table.predicted) == {"pot"}
    status, _, stderr = sonarnb("fit", review_file, "--from", model_directory, "--out", "better")
    assert status == 0 and "1 pot, 1 rejected. Undecided" in stderr
    assert Recognizer.load("better").classes == (MARKUP_LABEL, "pot", "seabed")
    assert "cannot score a model" in sonarnb("evaluate", review_file, "--model", model_directory)[2]


def test_chip_review_overrides_directory_labels(model_directory, synthetic, sonarnb, page, tmp_path):
    chips = shutil.copytree(synthetic / "klsg", tmp_path / "chips")
    sonarnb("predict", chips, "--model", model_directory, "--report", tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    page.locator("[data-card]", has_text="ship-001").get_by_text("Reject").click()
    page.locator("[data-card]", has_text="ship-002").get_by_label("Label").fill("Plane")
    page.fill("#min-confidence", "101")
    assert page.inner_text("#status") == "2 of 42 decided, 0 shown."
    review_file = download_review(page, tmp_path)
    before, after = (
        read_labeled_dataset(sources, None, None).labels.value_counts() for sources in (chips, [chips, review_file])
    )
    assert (after - before).to_dict() == {"plane": 1, "seafloor": 1, "ship": -2}


def test_fit_keeps_the_classes_and_detector_of_a_base_model(model_directory, synthetic, sonarnb, tmp_path):
    shutil.copytree(synthetic / "klsg/plane", tmp_path / "chips/plane")
    assert "two classes or more" in sonarnb("fit", tmp_path / "chips", "--out", tmp_path / "alone", *SMALL_NETWORK)[2]
    base = Recognizer.load(model_directory)
    extended = Recognizer.fit(tmp_path / "chips", start=model_directory)
    extended.save(tmp_path / "both")
    sand = np.random.default_rng(5).gamma(12, 7, (6, 90, 90))
    assert extended.classes == ("plane", "pot", "seabed") and extended.detector.metadata == base.detector.metadata
    assert (
        set(extended.predict(sand).label) == {"seabed"}
        and (extended.predict(tmp_path / "chips").label == "plane").mean() > 0.8
    )
    refit_summary = sonarnb("fit", tmp_path / "chips", "--from", tmp_path / "both", "--out", tmp_path / "again")[1]
    assert "too high, as the base model was trained on 12 of the images" in refit_summary
    with pytest.raises(SonarError, match="brings its own backbone"):
        Recognizer.fit(tmp_path / "chips", start=model_directory, **SMALL_NETWORK_OPTIONS)
