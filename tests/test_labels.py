"""`read_annotations` on the layouts that annotation tools export. Every image is 100 x 60, and every valid box is `BOX`."""

import json
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sonarnb import SonarError
from sonarnb.io.annotations.samples import read_annotations

BOX = (10, 12, 40, 30)  # xyxy
YOLO_LINE = "0 .25 .35 .3 .3"  # BOX with class ID 0
DATA_YAML = "names: [mine, rock]"
NOISE_IMAGE = Image.fromarray(np.random.default_rng(0).integers(256, size=(60, 100), dtype=np.uint8))


def make_voc_xml(label="mine", box=BOX, size=(100, 60), extra_xml=""):
    """Return a Pascal VOC document with one object, followed by `extra_xml`. Its `<filename>` names no image."""
    width, height = size
    box_tags = ["xmin", "ymin", "xmax", "ymax"]
    box_xml = "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip(box_tags, box, strict=True))
    return (
        f"<annotation><filename>stale.jpg</filename><size><width>{width}</width><height>{height}</height></size>"
        f"<object><name>{label}</name><bndbox>{box_xml}</bndbox></object>{extra_xml}</annotation>"
    )


def make_coco_json(*entries, **overrides):
    """Return a COCO document with one image and one object per (image name, label) pair in `entries`.

    The keyword `image` overrides fields of every image, and `mine` and `rock` override fields of that class's objects.
    """
    categories = [{"id": name, "name": name} for name in ("mine", "rock")]
    images = []
    annotations = []
    for image_id, (image_name, label) in enumerate(entries):
        images.append({"id": image_id, "file_name": image_name} | overrides.get("image", {}))
        annotation = {"image_id": image_id, "category_id": label, "bbox": [10, 12, 30, 18]}
        annotations.append(annotation | overrides.get(label, {}))
    return json.dumps({"categories": categories, "images": images, "annotations": annotations})


def make_labelme_json(label, points):
    return json.dumps({"shapes": [{"label": label, "points": points}]})


def make_mask(value):
    """Return a mask image in which `BOX` is filled with `value`, a gray level or an RGB tuple."""
    pixels = np.zeros((60, 100, *np.shape(value)), np.uint8)
    pixels[12:30, 10:40] = value
    return Image.fromarray(pixels)


@pytest.fixture
def root(tmp_path):
    """The dataset directory. Its parent has the name of a split, which must not affect the result."""
    return tmp_path / "test" / "set"


def write_dataset(root, image_names, files):
    """Write `NOISE_IMAGE` at each space-separated path in `image_names`, and `files`, a map of paths to images, bytes or text."""
    for name, content in (dict.fromkeys(image_names.split(), NOISE_IMAGE) | files).items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Image.Image):
            content.save(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())


# Each case has the image names, the other files, the expected samples as "image=label", and the expected skipped count.
VALID_DATASETS = {
    "one YOLO class list per directory": (
        "day1/a.jpg day2/a.jpg",
        {
            "day1/a.txt": YOLO_LINE,
            "day1/classes.txt": "mine\nrock",
            "day2/a.txt": YOLO_LINE,
            "day2/classes.txt": "rock\nmine",
        },
        "day1/a.jpg=mine day2/a.jpg=rock",
        0,
    ),
    "data.yaml overrides other YAML files": (
        "images/a.jpg",
        {"labels/a.txt": YOLO_LINE, "coco8.yaml": "names: [person]", "data.yaml": DATA_YAML},
        "images/a.jpg=mine",
        0,
    ),
    "keypoints": (
        "a.jpg",
        {"a.txt": YOLO_LINE + " .9 .9 .1 .1", "data.yaml": "kpt_shape: [2, 2]\n" + DATA_YAML},
        "a.jpg=mine",
        0,
    ),
    "YOLO confidence and float class ID": (
        "a.jpg",
        {"a.txt": "1.0 .25 .35 .3 .3 .91", "data.yaml": DATA_YAML},
        "a.jpg=rock",
        0,
    ),
    "Darknet class list": (
        "train/a.jpg",
        {"train/a.txt": YOLO_LINE, "train/_darknet.labels": "mine"},
        "train/a.jpg=mine",
        0,
    ),
    "same stem in two splits": (
        "images/test/a.jpg images/train/a.jpg",
        {"labels/test/a.txt": "1" + YOLO_LINE[1:], "labels/train/a.txt": YOLO_LINE, "data.yaml": DATA_YAML},
        "images/test/a.jpg=rock images/train/a.jpg=mine",
        0,
    ),
    "invalid YOLO lines": (
        "a.jpg",
        {"a.txt": f"0 25 21 30 18\n{YOLO_LINE}\n7 .5 .5 .1 .1", "data.yaml": DATA_YAML},
        "a.jpg=mine",
        2,
    ),
    "LabelMe": (
        "day1/a.jpg day2/b.jpg",
        {
            "day1/a.json": make_labelme_json("mine", [[40, 30], [10, 12]]),
            "day2/b.json": make_labelme_json("rock", [[10, 12], [40, 12], [20, 30]]),
        },
        "day1/a.jpg=mine day2/b.jpg=rock",
        0,
    ),
    "COCO path in a missing directory": (
        "day1/1.jpg",
        {"ann.json": make_coco_json(("day1/1.jpg", "mine"), ("day2/1.jpg", "rock"))},
        "day1/1.jpg=mine",
        1,
    ),
    "COCO file of a missing split": (
        "train2017/1.jpg",
        {
            "annotations/instances_train2017.json": make_coco_json(("1.jpg", "mine")),
            "annotations/instances_val2017.json": make_coco_json(("1.jpg", "rock")),
        },
        "train2017/1.jpg=mine",
        1,
    ),
    "COCO with an absolute Windows path": (
        "chips/a.jpg",
        {"ann.json": make_coco_json((r"C:\Users\me\Desktop\a.jpg", "mine"))},
        "chips/a.jpg=mine",
        0,
    ),
    "different case and Unicode normalization": (
        "IMG.JPG épave.jpg",
        {"ann.json": make_coco_json(("img.jpg", "mine"), (unicodedata.normalize("NFD", "épave.jpg"), "rock"))},
        "IMG.JPG=mine épave.jpg=rock",
        0,
    ),
    "rotated COCO box": (
        "a.jpg",
        {"a.json": make_coco_json(("a.jpg", "mine"), mine={"bbox": [16, 6, 18, 30], "attributes": {"rotation": 90}})},
        "a.jpg=mine",
        0,
    ),
    "COCO of a resized image": (
        "a.jpg",
        {
            "a.json": make_coco_json(
                ("a.jpg", "mine"), mine={"bbox": [20, 24, 60, 36]}, image={"width": 200, "height": 120}
            )
        },
        "a.jpg=mine",
        0,
    ),
    "empty COCO box": (
        "a.jpg b.jpg",
        {"ann.json": make_coco_json(("a.jpg", "mine"), ("b.jpg", "rock"), rock={"bbox": []})},
        "a.jpg=mine",
        1,
    ),
    "duplicate annotation file": (
        "a.jpg",
        {"ann.json": make_coco_json(("a.jpg", "mine")), "ann - Copy.json": make_coco_json(("a.jpg", "mine"))},
        "a.jpg=mine",
        1,
    ),
    "missing VOC image": (
        "day1/1.jpg day2/2.jpg",
        {"day1/1.xml": make_voc_xml(), "day2/1.xml": make_voc_xml("rock"), "day2/2.xml": make_voc_xml("rock")},
        "day1/1.jpg=mine day2/2.jpg=rock",
        1,
    ),
    "VOC of a resized image": (
        "a.jpg",
        {"a.xml": make_voc_xml(box=(20, 24, 80, 60), size=(200, 120))},
        "a.jpg=mine",
        0,
    ),
    "swapped corners": ("a.jpg", {"a.xml": make_voc_xml(box=(40, 30, 10, 12))}, "a.jpg=mine", 0),
    "incomplete rotated box": (
        "a.jpg",
        {"a.xml": make_voc_xml(extra_xml="<object><name>rock</name><robndbox><cx>5</cx></robndbox></object>")},
        "a.jpg=mine",
        1,
    ),
    "zero-area box, swapped size and truncated file": (
        "a.jpg b.jpg c.jpg d.jpg",
        {
            "a.xml": make_voc_xml(),
            "b.xml": make_voc_xml(box=(5, 5, 5, 9)),
            "c.xml": make_voc_xml(size=(60, 100)),
            "d.xml": make_voc_xml()[:-5],
        },
        "a.jpg=mine",
        3,
    ),
    "GB2312 and UTF-16": (
        "a.jpg b.jpg",
        {
            "a.xml": ('<?xml version="1.0" encoding="gb2312"?>' + make_voc_xml("沉船")).encode("gb2312"),
            "b.xml": make_voc_xml("rock").encode("utf-16"),
        },
        "a.jpg=沉船 b.jpg=rock",
        0,
    ),
    "CVAT VOC export with masks": (
        "JPEGImages/a.jpg",
        {"Annotations/a.xml": make_voc_xml(), "SegmentationClass/a.png": make_mask(1)},
        "JPEGImages/a.jpg=mine",
        1,
    ),
    "CVAT XML": (
        "images/a.jpg",
        {
            "annotations.xml": '<annotations><image name="a.jpg">'
            '<box label="mine" xtl="10" ytl="12" xbr="40" ybr="30"/></image></annotations>'
        },
        "images/a.jpg=mine",
        0,
    ),
    "mixed VOC and YOLO": (
        "a.jpg b.jpg",
        {"a.xml": make_voc_xml("rock"), "b.txt": YOLO_LINE, "classes.txt": "mine"},
        "a.jpg=rock b.jpg=mine",
        0,
    ),
    "binary mask": ("images/a.jpg", {"masks/a_mask.png": make_mask(255)}, "images/a.jpg=object", 0),
    "masks with a class list": (
        "images/a.jpg images/b.jpg",
        {"masks/a.png": make_mask(1), "masks/b.png": make_mask(2), "classes.txt": "background\nmine\nrock"},
        "images/a.jpg=mine images/b.jpg=rock",
        0,
    ),
    "color mask with a CVAT label map": (
        "JPEGImages/a.jpg",
        {
            "SegmentationClass/a.png": make_mask((250, 50, 83)),
            "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\nmine:250,50,83::",
        },
        "JPEGImages/a.jpg=mine",
        0,
    ),
}


@pytest.mark.parametrize(
    "image_names, files, expected_samples, expected_skipped_count", VALID_DATASETS.values(), ids=VALID_DATASETS
)
def test_annotations_are_matched_to_their_images(root, image_names, files, expected_samples, expected_skipped_count):
    write_dataset(root, image_names, files)
    parsed = read_annotations(root)
    samples = [(Path(row.path).relative_to(root).as_posix(), row.label, row.box) for row in parsed.table.itertuples()]
    assert samples == [(*pair.split("="), BOX) for pair in expected_samples.split()]
    assert len(parsed.skipped) == expected_skipped_count


@pytest.mark.parametrize(
    "layout", ["survey2023/{}/a.jpg survey2024/{}/a.jpg", "train/{}/a.jpg eval/{}/a.jpg", "{}/day1/a.jpg {}/day2/a.jpg"]
)
def test_class_directories_are_found_above_or_below_other_directories(root, layout):
    image_names = " ".join(layout.replace("{}", label) for label in ("mine", "mask"))
    corrupt_image_name = layout.split()[0].format("mine") + "2.jpg"
    write_dataset(root, image_names, {corrupt_image_name: b""})
    parsed = read_annotations(root)
    assert sorted(parsed.table.label) == ["mask", "mask", "mine", "mine"]
    assert "Skipped 1 (not a PNG" in parsed.format_summary()


# Each case has the image names, the other files, and a pattern that the error message must match.
INVALID_DATASETS = {
    "YOLO without a class list": (
        "day1/a.jpg day2/b.jpg",
        {"day1/a.txt": YOLO_LINE, "day2/b.txt": YOLO_LINE},
        "a.txt is a YOLO annotation file with no class list",
    ),
    "class list only in a sibling survey": (
        "day1/a.jpg day2/b.jpg",
        {"day1/a.txt": YOLO_LINE, "day1/classes.txt": "mine", "day2/b.txt": YOLO_LINE},
        "b.txt is a YOLO annotation file",
    ),
    "conflicting class lists": (
        "a.jpg",
        {"a.txt": YOLO_LINE, "data.yaml": DATA_YAML, "classes.txt": "rock\nmine"},
        "classes.txt and .*data.yaml define different class names",
    ),
    "conflicting annotation files": (
        "a.jpg",
        {"ann.json": make_coco_json(("a.jpg", "mine")), "old.json": make_coco_json(("a.jpg", "rock"))},
        "mine in .*ann.json and rock in",
    ),
    "one VOC file in class directories": (
        "mine/a.jpg mine/b.jpg rock/c.jpg",
        {"mine/a.xml": make_voc_xml()},
        "Pascal VOC, but .* class directories",
    ),
    "only a truncated file": (
        "day1/a.jpg day2/b.jpg",
        {"ann.json": make_coco_json(("a.jpg", "mine"))[:-9]},
        "cannot be parsed as COCO.*ann.json",
    ),
    "unsupported format": (
        "day1/a.jpg day2/b.jpg",
        {"_annotations.csv": "filename,class"},
        "_annotations.csv has an unsupported annotation format",
    ),
}


@pytest.mark.parametrize("image_names, files, message_pattern", INVALID_DATASETS.values(), ids=INVALID_DATASETS)
def test_invalid_dataset_raises_single_line_error(root, image_names, files, message_pattern):
    write_dataset(root, image_names, files)
    with pytest.raises(SonarError, match=message_pattern) as error_info:
        read_annotations(root)
    assert "\n" not in str(error_info.value)


@pytest.mark.parametrize("stem", ["b (1)", "survey (copy)/b"])
def test_image_with_corrupt_annotation_file_and_parentheses_in_path_is_not_background(root, stem):
    write_dataset(
        root, "a.jpg c.jpg", {"a.txt": YOLO_LINE, f"{stem}.xml": "<annotation><object>", "data.yaml": DATA_YAML}
    )
    (root / f"{stem}.jpg").write_bytes((root / "a.jpg").read_bytes())
    assert [path.name for path in read_annotations(root).background_images] == ["c.jpg"]


def test_background_images_exclude_images_with_skipped_annotations(root):
    files = {"a.txt": YOLO_LINE, "b.txt": "", "d.txt": "9 .5 .5 .1 .1", "data.yaml": DATA_YAML}
    write_dataset(root, "a.jpg b.jpg c.jpg d.jpg", files)
    parsed = read_annotations(root)
    assert [path.name for path in parsed.background_images] == ["b.jpg", "c.jpg"]
    assert "Not used: 2 images with no boxes" in parsed.format_summary()
