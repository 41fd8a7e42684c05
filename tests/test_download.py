"""Dataset downloads, from a local git repository that has the layout of every source."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from conftest import run_process
from PIL import Image

from sonarnb.public_data.download import SOURCES

NWPU_COCO = {
    "categories": [{"id": 1, "name": "airplane"}, {"id": 2, "name": "bridge"}],
    "images": [{"id": image_id, "file_name": f"00{image_id}.jpg"} for image_id in (1, 2)],
    "annotations": [{"image_id": image_id, "category_id": image_id, "bbox": [0, 0, 9, 9]} for image_id in (1, 2)],
}
# YOLO lines for a 100 x 100 image, with a longer side above and below MIN_SHIP_SIZE.
LARGE_SHIP = "0 .5 .5 .7 .1"
SMALL_SHIP = "0 .5 .5 .6 .6"
# For each source: the repository's files with their text (None for an image), and the expected files after a download.
LAYOUTS = {
    "klsg": ({"ship/ship-001.jpg": None, "ship/ship-001.txt": "0"}, ["ship/ship-001.jpg"]),
    "sctd": (
        {"images/1.jpg": None, "annotations/1.xml": "<annotation/>", "labels/1.txt": "0"},
        ["annotations/1.xml", "images/1.jpg"],
    ),
    "nwpu": (
        {
            "positive image set/001.jpg": None,
            "positive image set/002.jpg": None,
            "negative image set/001.jpg": None,
            "annotations.json": json.dumps(NWPU_COCO),
        },
        ["annotations.json", "images/001.jpg"],
    ),
    "ships": (
        {"data.yaml": "names: [boat]"}
        | {
            f"{split}/images/{stem}.jpg": None
            for split, stem in [("train", "a.rf.2"), ("valid", "a.rf.1"), ("test", "b.rf.1")]
        }
        | {
            "train/labels/a.rf.2.txt": LARGE_SHIP,
            "valid/labels/a.rf.1.txt": LARGE_SHIP,
            "test/labels/b.rf.1.txt": SMALL_SHIP,
        },
        ["data.yaml", "images/a.rf.1.jpg", "labels/a.rf.1.txt"],
    ),
    "ucmerced": (
        {"train/airplane/a0.jpg": None, "test/golfcourse/g1.jpg": None, "test/beach/b.jpg": None},
        ["airplane/a0.jpg", "golfcourse/g1.jpg"],
    ),
    "mstar": ({"T72/SN_132/a.jpeg": None, "T72/SN_812/b.jpeg": None}, ["T72/SN_132/a.jpeg"]),
    "fls": ({"can/can-0.png": None}, ["can/can-0.png"]),
    "mines": (
        {
            "2015/1.jpg": None,
            "2015/1.txt": "0 .5 .5 .1 .02   5\n1 .5 .5 .1 .0001",
            "2015/2.jpg": None,
            "2017/3.jpg": None,
        },
        ["2015/1.jpg", "2015/1.txt", "classes.txt"],
    ),
    "terrain": ({"trainning/a.jpg": None, "trainning/b.jpg": None, "other/c.jpg": None}, ["a.jpg", "c.jpg"]),
    "xtf/scotsman-iver2.xtf": ({"scotsman-iver2.xtf": "pings", "other.xtf": "pings"}, []),
    "xtf/000_1236.xtf": ({"000_1236.xtf": "pings"}, []),
    "ai4shipwrecks": (
        {
            f"{directory}/{name}.png": None
            for directory in ("train/images", "train/labels", "dataset/images/train")
            for name in ("DM_Wilson_15", "DM_Wilson_16")
        }
        | {"train/yolo_labels/DM_Wilson_15.txt": "0", "extras/terrain/images/Exploratory_A_01.png": None},
        [
            "extras/terrain/images/Exploratory_A_01.png",
            "train/images/DM_Wilson_15.png",
            "train/labels/DM_Wilson_15.png",
        ],
    ),
    "recordings/opensidescan": ({"wrecks/plane1.xtf": "pings", "wrecks/unlisted.xtf": "pings"}, ["wrecks/plane1.xtf"]),
    "recordings/pingmapper": (
        {"Test-Small-DS.DAT": "header", "Test-Small-DS/B002.SON": "pings", "Unlisted.DAT": "header"},
        ["Test-Small-DS.DAT", "Test-Small-DS/B002.SON"],
    ),
} | {
    f"recordings/{name}": ({filename: "pings"}, [filename])
    for name, filename in {
        "mbes-lib": "Line-001-0856.sidescan.xtf",
        "edgetech": "ET4125_1600kHz_Line1H.xtf",
        "sonarlight": "example_sl2_file.sl2",
        "lowrance-reader": "40MCAL3.sl3",
        "arabia": "example.sl2",
    }.items()
}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The directory of a git repository, and the commit that contains `LAYOUTS`. A later commit deletes every file."""
    root = tmp_path_factory.mktemp("public")
    for source_name, (files, _) in LAYOUTS.items():
        for relative_path, text in files.items():
            path = root / SOURCES[source_name].directory / relative_path
            path.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                Image.new("RGBA" if source_name == "fls" else "L", (100, 100)).save(path)
            else:
                path.write_text(text)
    git_command = ["git", "-C", root, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in [
        "init",
        "config uploadpack.allowFilter true",
        "config uploadpack.allowAnySHA1InWant true",
        "add .",
        "commit -m pinned",
    ]:
        run_process(*git_command, *arguments.split())
    pinned_commit = run_process(*git_command, "rev-parse", "HEAD").stdout.strip()
    run_process(*git_command, "rm", "-r", ".")
    run_process(*git_command, "commit", "-m", "later")
    return root, pinned_commit


@pytest.fixture
def data_directory(repository, tmp_path, monkeypatch):
    """An empty data directory. Git redirects every source to the local repository and allows only the file protocol."""
    repository_directory, pinned_commit = repository
    url_rewrites = "".join(f"insteadOf = {source.url}\n" for source in SOURCES.values())
    (tmp_path / "gitconfig").write_text(f'[url "file://{repository_directory}"]\n{url_rewrites}')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("SONARNB_DATA", str(tmp_path / "data"))
    for name, source in SOURCES.items():
        monkeypatch.setitem(SOURCES, name, replace(source, commit=pinned_commit))
    (tmp_path / "surveys.csv").write_text("path\nmines/2015/1.jpg\nterrain/a.jpg\nterrain/c.jpg")
    monkeypatch.setattr("sonarnb.public_data.download.ASSETS_DIRECTORY", tmp_path)
    return tmp_path / "data"


def list_relative_files(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())


def test_download_converts_every_dataset_and_prints_credits(data_directory, sonarnb):
    exit_status, _, stderr = sonarnb("download")
    assert exit_status == 0
    assert "Huo, Wu and Li" in stderr
    assert "academic use" in stderr
    for name, (_, expected_files) in LAYOUTS.items():
        assert list_relative_files(data_directory / name) == expected_files, name
    assert Image.open(data_directory / "fls/can/can-0.png").mode == "L"
    assert Image.open(data_directory / "terrain/a.jpg").size == (75, 75)
    assert (data_directory / "mines/2015/1.txt").read_text() == "0 .5 .5 .1 .02\n"
    assert list_relative_files(data_directory / "xtf") == ["000_1236.xtf", "scotsman-iver2.xtf"]


def test_failed_download_explains_manual_installation(data_directory, sonarnb, monkeypatch):
    # Without the URL rewrites, GIT_ALLOW_PROTOCOL makes git reject the HTTPS URL before it connects.
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    exit_status, _, stderr = sonarnb("download", "klsg")
    assert exit_status
    assert str(data_directory / "klsg") in stderr
    assert "SeabedObjects-KLSG--II" in stderr
    assert "SONARNB_DATA" in stderr
    assert not (data_directory / "klsg").exists()


@pytest.mark.parametrize("trigger_path", [".git", ".git/info/sparse-checkout", ".git/shallow", "SCTD"])
def test_killed_download_resumes(data_directory, sonarnb, trigger_path):
    """The downloading process is killed as soon as `trigger_path` exists in its clone."""
    script = f"""
import dataclasses
from sonarnb.public_data.download import SOURCES, download_dataset
SOURCES["sctd"] = dataclasses.replace(SOURCES["sctd"], commit="{SOURCES["sctd"].commit}")
download_dataset("sctd")
input()
"""
    clone_directory = data_directory / ".partial/sctd/clone"
    destination = data_directory / "sctd"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, start_new_session=True) as process:
        while not ((clone_directory / trigger_path).exists() or destination.exists()):
            assert process.poll() is None
            time.sleep(0.0005)
        os.killpg(process.pid, signal.SIGKILL)
    exit_status, _, _ = sonarnb("download", "sctd")
    assert exit_status == 0
    _, expected_files = LAYOUTS["sctd"]
    assert list_relative_files(destination) == expected_files
