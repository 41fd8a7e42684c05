import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
SMALL_NETWORK = ["--backbone", "shallow", "--weights", "none"]
BRIGHT_LEVEL = 215


@pytest.fixture(scope="session", autouse=True)
def scratch_outputs(tmp_path_factory):
    """Keep runs and caches out of outputs/. The tests are not counted as a user's code, so they share runs with their subprocesses."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SONARNB_OUTPUTS", str(tmp_path_factory.mktemp("outputs")))
        patch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
        patch.setattr("sonarnb.tracking.code_hash.hash_user_modules", dict)
        yield


@pytest.fixture(scope="session")
def synthetic(scratch_outputs):
    from sonarnb.public_data.synthetic import ensure_synthetic_data

    return ensure_synthetic_data()


@pytest.fixture
def checkout(tmp_path):
    """A copy of the project's sources."""
    for directory in ["nbs", "sonarnb", "docs"]:
        shutil.copytree(
            ROOT / directory, tmp_path / "checkout" / directory, ignore=shutil.ignore_patterns(".*", "__pycache__")
        )
    for file in ["settings.ini", "setup.py", "MANIFEST.in", "README.md", "LICENSE"]:
        shutil.copy(ROOT / file, tmp_path / "checkout")
    return tmp_path / "checkout"


@pytest.fixture
def fresh_outputs(synthetic, tmp_path, monkeypatch):
    """A function that creates an outputs directory with no runs, and switches to it."""

    def switch_outputs(name):
        shutil.copytree(synthetic, tmp_path / name / "cache" / synthetic.parent.name / synthetic.name)
        monkeypatch.setenv("SONARNB_OUTPUTS", str(tmp_path / name))
        return tmp_path / name

    return switch_outputs


@pytest.fixture
def sonarnb(monkeypatch, capfd):
    """A function that runs the command line in this process, and returns its exit status, standard output and standard error."""
    from sonarnb.cli import main

    def run_command(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["sonarnb", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        stdout, stderr = capfd.readouterr()
        code = exit_info.value.code
        return (1, stdout, stderr + code) if isinstance(code, str) else (code, stdout, stderr)

    return run_command


class BrightPatchDetector:
    """Stands in for a detector, so that what a scan should find is known exactly."""

    metadata = SimpleNamespace(min_box_size=0)

    def detect_objects(self, pixels, score_threshold):
        from sonarnb.geometry.detections import Detections

        statistics = cv2.connectedComponentsWithStats((pixels > BRIGHT_LEVEL).astype(np.uint8))[2][1:]
        origins = statistics[:, :2]
        sizes = statistics[:, 2:4]
        is_in_range = (sizes.max(1) >= 12) & (sizes.max(1) <= 112) & (sizes.min(1) > 2)
        scores = 0.5 + sizes.max(1) / 250  # higher on a finer pyramid level
        return Detections(np.hstack([origins, origins + sizes]), scores)[is_in_range]


def scan_patches(*paths, crs=None, layback_applied=False):
    """Return the contact table of the files at `paths`, with each bright patch as a ship."""
    from sonarnb.detection.scanner import Scanner
    from sonarnb.geometry.crs import parse_crs
    from sonarnb.sidescan.sources import NavigationOptions

    def classify_as_ships(proposals, chips):
        return proposals.assign(labels="ship", confidences=proposals.scores)

    navigation = NavigationOptions(crs and parse_crs(crs), layback_applied)
    return Scanner(BrightPatchDetector(), classify_as_ships, 0.3).scan_sources(list(paths), navigation)


def assert_review_crop_has_patch(contact):
    """Assert that `contact`, once accepted in a review, is cropped with a box around its bright patch."""
    from sonarnb.datasets.labeled_sources import build_dataset_from_decisions

    dataset = build_dataset_from_decisions(pd.DataFrame([contact]).assign(decided=True))
    rows, columns = np.nonzero(dataset.frames.pixels[0] > BRIGHT_LEVEL)
    expected_box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert dataset.annotations.boxes[0].tolist() == pytest.approx(expected_box, abs=3)


def run_process(*command, check=True, **options):
    """Run `command` as a subprocess and return its result. With `check`, a non-zero exit status fails the test."""
    process = subprocess.run(
        list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )
    assert not (check and process.returncode), process.stderr[-3000:]
    return process
