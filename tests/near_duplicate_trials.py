"""Measure near-duplicate detection on generated copies and screenshots, for which the true scenes are known."""

import io
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageOps
from sklearn.metrics import pair_confusion_matrix

from sonarnb.datasets.near_duplicates import group_near_duplicates

JPEG_QUALITY = 80
ALL_TRANSFORMS = "all five"


def resize_by_factors(image: Image.Image, factors: np.ndarray) -> Image.Image:
    return image.resize(np.multiply(image.size, factors).round().astype(int).tolist())


def crop_randomly(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Keep 55% to 85% of each side."""
    crop_size = rng.uniform(0.55, 0.85, 2) * image.size
    top_left = rng.uniform(0, image.size - crop_size)
    return image.crop(tuple(np.concatenate([top_left, top_left + crop_size]).round()))


def rescale_randomly(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Scale both sides by one log-uniform factor between 0.41 and 2."""
    return resize_by_factors(image, np.repeat(2 ** rng.uniform(-1.3, 1), 2))


def stretch_randomly(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Scale one side by a factor between 1.2 and 2."""
    return resize_by_factors(image, rng.permutation([1, rng.uniform(1.2, 2)]))


def recolor_randomly(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    colormap = colormaps[rng.choice(["copper", "afmhot", "hot", "bone", "gray_r"])]
    return Image.fromarray(colormap(np.asarray(image.convert("L")), bytes=True)[..., :3])


TRANSFORMS = {
    "cropped": crop_randomly,
    "rescaled": rescale_randomly,
    "stretched": stretch_randomly,
    "mirrored": lambda image, rng: ImageOps.mirror(image),
    "recolored": recolor_randomly,
}


def compress_as_jpeg(image: Image.Image) -> Image.Image:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=JPEG_QUALITY)
    return Image.open(buffer)


def run_copy_trial(paths: Sequence[str], seed: int) -> pd.DataFrame:
    """Group the images at `paths`, which must show distinct scenes, together with one transformed JPEG copy of each.

    Returns a table indexed by transform, with the number of `copies` and the `recall` in percent. Its last row, "overall",
    also has the `precision` in percent over all pairs of images that share a scene.
    """
    rng = np.random.default_rng(seed)
    transform_names = np.resize([*TRANSFORMS, ALL_TRANSFORMS], len(paths))
    copies = []
    for path, transform_name in zip(paths, transform_names, strict=True):
        image = Image.open(path).convert("RGB")
        for name in TRANSFORMS if transform_name == ALL_TRANSFORMS else [transform_name]:
            image = TRANSFORMS[name](image, rng)
        copies.append(compress_as_jpeg(image))
    scenes = group_near_duplicates([*paths, *copies])

    original_scenes, copy_scenes = scenes.reshape(2, -1)
    trials = pd.DataFrame({"transform": transform_names, "recall": 100.0 * (original_scenes == copy_scenes)})
    trials = pd.concat([trials, trials.assign(transform="overall")])
    scores = trials.groupby("transform", sort=False).recall.agg(copies="size", recall="mean")
    true_scenes = np.tile(np.arange(len(paths)), 2)
    (_, false_positives), (_, true_positives) = pair_confusion_matrix(true_scenes, scenes)
    scores.loc["overall", "precision"] = 100 * true_positives / max(1, true_positives + false_positives)
    return scores


def add_caption_bar(image: Image.Image, index: int) -> Image.Image:
    screenshot = Image.new("RGB", (300, 360), "navy")
    screenshot.paste(image.resize((300, 300)))
    caption = f"Target {index:03}  Depth 31.2 m  455 kHz\n48 26.743 N  68 49.682 W"
    ImageDraw.Draw(screenshot).text((6, 306), caption, font_size=18)
    return screenshot


def add_logo(image: Image.Image, index: int) -> Image.Image:
    screenshot = image.resize((400, 400))
    draw = ImageDraw.Draw(screenshot)
    draw.ellipse((10, 10, 104, 104), "white", "red", 5)
    draw.text((24, 32), "DEEP\nsonar", "black", font_size=23)
    draw.text((10, 360), "Side-scan survey, all rights reserved", "white", font_size=22)
    return screenshot


def add_application_window(image: Image.Image, index: int) -> Image.Image:
    screenshot = Image.new("RGB", (800, 600), "lightgrey")
    screenshot.paste(image.resize((520, 470)), (10, 70))
    draw = ImageDraw.Draw(screenshot)
    menu_text = "File  Edit  View  Tools  Contacts  Window  Help\nRecording: off   GPS: fix"
    draw.text((10, 8), menu_text, "black", font_size=21)
    field_names = ["Range", "Gain", "Heading", "Speed", "Altitude", "Layback", "Pitch", "Roll", "Ping"]
    panel_text = "\n\n".join(f"{name}: {len(name) * 7}" for name in field_names) + str(index)
    draw.text((550, 80), panel_text, "black", font_size=22)
    return screenshot


OVERLAYS = {"caption bar": add_caption_bar, "logo": add_logo, "application window": add_application_window}


def run_screenshot_trial(paths: Sequence[str]) -> pd.DataFrame:
    """Group screenshots of the images at `paths`, which must show distinct scenes, with a second screenshot of the first.

    Returns a table indexed by overlay, with `target_count`, the `scene_count` found (ideally the same), and `is_duplicate_matched`.
    """
    images = [Image.open(path).convert("RGB") for path in [*paths, paths[0]]]
    rows = []
    for overlay_name, add_overlay in OVERLAYS.items():
        screenshots = [compress_as_jpeg(add_overlay(image, index)) for index, image in enumerate(images)]
        scenes = group_near_duplicates(screenshots)
        rows.append(
            {
                "overlay": overlay_name,
                "target_count": len(paths),
                "scene_count": len(set(scenes)),
                "is_duplicate_matched": scenes[0] == scenes[-1],
            }
        )
    return pd.DataFrame(rows).set_index("overlay")
