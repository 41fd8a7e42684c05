"""Decoding of the image encodings that sonar and GIS software write, and of corrupt and oversized files."""

import os
import subprocess
import sys
import threading
import time
import warnings

import cv2
import numpy as np
import pytest
import rasterio
import tifffile
from hypothesis import given, settings, strategies
from matplotlib import colormaps
from PIL import Image

from sonarnb import SonarError
from sonarnb.datasets.image_set import read_images
from sonarnb.io.annotations.samples import Sample, build_sample_table
from sonarnb.io.images.chips import read_chips
from sonarnb.io.images.decoding import decode_image

ORIENTATION_TAG = 0x0112
ROTATE_CLOCKWISE = 6
ROTATED_EXIF = Image.Exif()
ROTATED_EXIF[ORIENTATION_TAG] = ROTATE_CLOCKWISE
ROTATED_TIFF_TAGS = [(ORIENTATION_TAG, "H", 1, ROTATE_CLOCKWISE, True)]


def write_gdal_tiff(path, *bands, mask=None, palette=None, descriptions=None, **options):
    profile = {"height": bands[0].shape[0], "width": bands[0].shape[1], "count": len(bands), "dtype": bands[0].dtype}
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(path, "w", "GTiff", **profile | options) as tiff,
    ):
        tiff.write(np.stack(bands))
        if mask is not None:
            tiff.write_mask(mask)
        if palette:
            tiff.write_colormap(1, palette)
        if descriptions:
            tiff.descriptions = descriptions


def build_writers(chip):
    """Return, by encoding name, functions that save the uint8 `chip` `[H, W]` losslessly to a path."""
    image = Image.fromarray(chip)
    chip_uint16 = chip.astype(np.uint16)
    chip_float32 = chip.astype(np.float32)
    padded = np.pad(chip, 3, constant_values=255)
    depth = np.linspace(20, 35, chip.size, dtype=np.float32).reshape(chip.shape)
    return {
        "BMP": lambda path: image.convert("RGB").save(path, "BMP"),
        "palette PNG": lambda path: image.convert("P").save(path, "PNG"),
        "PNG with alpha": lambda path: image.convert("LA").save(path, "PNG"),
        "TIFF with alpha": lambda path: Image.fromarray(
            np.dstack([padded, 255 * (padded < 255).astype(np.uint8)])
        ).save(path, "TIFF"),
        "CMYK": lambda path: image.convert("CMYK").save(path, "TIFF"),
        "WebP": lambda path: image.save(path, "WEBP", lossless=True),
        "rotated PNG": lambda path: image.rotate(90, expand=True).save(path, "PNG", exif=ROTATED_EXIF),
        "rotated TIFF": lambda path: tifffile.imwrite(path, np.rot90(chip_uint16), extratags=ROTATED_TIFF_TAGS),
        "rotated BigTIFF": lambda path: tifffile.imwrite(
            path, np.rot90(chip), bigtiff=True, extratags=ROTATED_TIFF_TAGS
        ),
        "16-bit PNG": lambda path: Image.fromarray(chip_uint16 * 257).save(path, "PNG"),
        "12-bit color PNG": lambda path: cv2.imencode(".png", np.dstack([chip_uint16 * 16] * 3))[1].tofile(path),
        "min-is-white": lambda path: tifffile.imwrite(path, 65535 - chip_uint16, photometric="miniswhite"),
        "planar RGB": lambda path: tifffile.imwrite(
            path, np.stack([chip_uint16] * 3), photometric="rgb", planarconfig="separate"
        ),
        "big-endian BigTIFF": lambda path: tifffile.imwrite(path, chip, bigtiff=True, byteorder=">"),
        "decibels": lambda path: tifffile.imwrite(path, chip / 255 - 40),
        "int8": lambda path: write_gdal_tiff(path, (chip_float32 - 128).astype(np.int8)),
        "complex": lambda path: write_gdal_tiff(path, (chip_float32 * np.exp(1j * depth)).astype(np.complex64)),
        "LERC": lambda path: write_gdal_tiff(path, chip, compress="lerc"),
        "WebP in TIFF": lambda path: write_gdal_tiff(path, chip, chip, chip, compress="webp", webp_lossless=True),
        "a second band that is not alpha": lambda path: write_gdal_tiff(path, chip_uint16, 0 * chip_uint16),
        "three gray bands": lambda path: write_gdal_tiff(path, chip, chip, chip, photometric="minisblack"),
        "amplitude, depth, angle": lambda path: write_gdal_tiff(path, chip_float32, depth, 2 * depth),
        "depth, amplitude": lambda path: write_gdal_tiff(
            path, depth, chip_float32, descriptions=("Depth", "Amplitude")
        ),
        "no-data value": lambda path: write_gdal_tiff(path, padded, nodata=255),
        "no-data color": lambda path: write_gdal_tiff(path, padded, padded, padded, nodata=255, photometric="rgb"),
        "no-data in a palette": lambda path: write_gdal_tiff(
            path, 255 - padded, nodata=0, palette={index: (255 - index,) * 3 for index in range(256)}
        ),
        "internal mask": lambda path: write_gdal_tiff(path, padded, mask=padded < 255),
        "untagged -9999": lambda path: write_gdal_tiff(path, np.pad(chip_float32, 3, constant_values=-9999)),
        "untagged float minimum": lambda path: write_gdal_tiff(
            path, np.pad(chip_float32, 3, constant_values=np.finfo(np.float32).min)
        ),
    }


@settings(max_examples=5, derandomize=True, deadline=None, database=None)
@given(strategies.integers(0, 999), strategies.integers(8, 40), strategies.integers(8, 40))
def test_lossless_encodings_give_the_same_chip_regardless_of_suffix(tmp_path_factory, seed, height, width):
    chip = np.random.default_rng(seed).integers(3, 240, (height, width), np.uint8)
    directory = tmp_path_factory.mktemp("encodings")
    expected = read_chips(chip, [None], 32)
    for encoding, write_file in build_writers(chip).items():
        path = directory / f"{encoding}.JPG"
        write_file(path)
        assert np.array_equal(read_chips(path, [None], 32), expected), encoding


@pytest.mark.parametrize("colormap_name", ["jet", "turbo"])
def test_a_rainbow_colormap_is_inverted_after_jpeg_compression(colormap_name, synthetic, tmp_path):
    gray = np.asarray(Image.open(synthetic / "klsg/ship/ship-001.png").resize((300, 300)))
    Image.fromarray(colormaps[colormap_name](gray, bytes=True)[..., :3]).save(tmp_path / "chip.jpg", quality=90)
    values, unknown_colormap = decode_image(tmp_path / "chip.jpg")
    assert np.abs(values[..., 0] - gray).mean() < 4 and not unknown_colormap


def test_a_corrupt_or_oversized_file_raises_an_error_with_the_cause(tmp_path):
    path = tmp_path / "chip.png"
    Image.effect_noise((64, 64), 50).save(path)
    for content, expected_message in [
        (path.read_bytes()[:900], "truncated"),
        (b"", "not a PNG"),
        (b"P5 9000 9000 255 ", "limit"),
        (b"II*\0junk", "unreadable"),
    ]:
        path.write_bytes(content)
        with pytest.raises(SonarError, match=expected_message):
            decode_image(path)


def test_too_many_bands_are_rejected_from_the_header(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        rasterio.open(
            tmp_path / "cube.tif", "w", "GTiff", 7000, 7000, 40, dtype="float32", sparse_ok=True, bigtiff="yes"
        ).close()
    with pytest.raises(SonarError, match="40 bands exceeds the limit"):
        decode_image(tmp_path / "cube.tif")


def test_large_images_are_decoded_one_at_a_time(tmp_path, monkeypatch):
    for index in range(4):
        Image.new("1", (2100, 2000)).save(tmp_path / f"{index}.png")
    decoder_lock = threading.Lock()
    decoded_sources = []

    def decode_exclusively(source, channels):
        assert decoder_lock.acquire(blocking=False)
        time.sleep(0.05)
        decoded_sources.append(source)
        decoder_lock.release()
        return decode_image(np.eye(9))

    monkeypatch.setattr("sonarnb.io.images.chips.decode_image", decode_exclusively)
    monkeypatch.setattr("torch.get_num_threads", lambda: 4)
    images, _ = read_images(build_sample_table(Sample(path, "mine") for path in tmp_path.iterdir()), 32)
    assert len(images) == len(decoded_sources) == 4


PILLOW_STATE_SCRIPT = """
import sys
from PIL import Image

initial_state = Image.core.get_block_size(), Image.MAX_IMAGE_PIXELS
from sonarnb.io.images.chips import read_chips

read_chips(sys.argv[1], [None], 32)
final_state = Image.core.get_block_size(), Image.MAX_IMAGE_PIXELS
assert final_state == initial_state, (initial_state, final_state)
"""


def test_importing_and_reading_leave_pillow_global_state_unchanged(tmp_path):
    path = tmp_path / "large.png"
    Image.linear_gradient("L").resize((2100, 2000)).save(path)
    # The command line sets PILLOW_BLOCK_SIZE, and tests run it in this process.
    environment = {name: value for name, value in os.environ.items() if name != "PILLOW_BLOCK_SIZE"}
    subprocess.run([sys.executable, "-c", PILLOW_STATE_SCRIPT, path], env=environment, check=True)
