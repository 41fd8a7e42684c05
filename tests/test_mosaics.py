"""GeoTIFF mosaics and waterfall images. Each holds a bright patch in columns 300 to 360 and rows 100 to 130."""

import math

import numpy as np
import pytest
import rasterio
from conftest import assert_review_crop_has_patch, scan_patches
from matplotlib import colormaps
from PIL import ExifTags, Image
from rasterio import Affine

PIXELS = np.random.default_rng(0).integers(60, 100, (400, 500), np.uint8)
PIXELS[100:130, 300:360] = 250
PATCH_BOX = [300, 100, 360, 130]
UTM_TRANSFORM = Affine(0.5, 0, 499_835, 0, -0.5, 57.5)  # centers the patch on the equator and the central meridian
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def write_geotiff(path, bands=PIXELS[None], transform=UTM_TRANSFORM, crs="EPSG:32631", mask=None, **profile):
    """Write `bands` `[count, H, W]` and an optional internal `mask` to `path`, and return it."""
    count, height, width = bands.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, crs, transform, bands.dtype, **profile) as dataset:
        dataset.write(bands)
        if mask is not None:
            dataset.write_mask(mask)
    return path


def scan_single_contact(path, **options):
    """Scan `path`, assert that its only row is a contact at `PATCH_BOX`, and return that row."""
    table = scan_patches(path, **options)
    assert table.error.tolist() == [""]
    assert table.loc[0, ["left", "top", "right", "bottom"]].tolist() == pytest.approx(PATCH_BOX, abs=2)
    return table.iloc[0]


@pytest.mark.parametrize(
    "transform, crs, expected",
    [
        (
            UTM_TRANSFORM,
            "EPSG:32631",
            {"x": 500_000, "y": 0, "longitude": 3, "latitude": 0, "length_m": 30, "width_m": 15},
        ),
        # Rotated: a column steps (0.3, 0.4) and a row (0.4, -0.3).
        (
            Affine(0.3, 0.4, 500_000, 0.4, -0.3, 0),
            "EPSG:32631",
            {"x": 500_145, "y": 97.5, "length_m": 30, "width_m": 15},
        ),
        (Affine(0.25, 0, 500_000, 0, -1, 0), "EPSG:32631", {"x": 500_082.5, "y": -115, "length_m": 30, "width_m": 15}),
        # Long Island in US survey feet, whose false origin is 984,250 feet east at 74 west and 40 degrees 10 north.
        (Affine(1, 0, 983_920, 0, -1, 115), "EPSG:2263", {"longitude": -74, "latitude": 40 + 1 / 6, "length_m": 18.3}),
        # At 60 south a degree is 55,800 m wide and 111,412 m high.
        (
            Affine(1e-5, 0, 179.998, 0, -1e-5, -60),
            "EPSG:4326",
            {"longitude": -179.9987, "latitude": -60.00115, "length_m": 33.5, "width_m": 33.4},
        ),
    ],
    ids=["utm", "rotated", "non-square pixels", "feet", "degrees across the antimeridian"],
)
def test_positions_and_sizes(transform, crs, expected, tmp_path):
    contact = scan_single_contact(write_geotiff(tmp_path / "mosaic.tif", transform=transform, crs=crs))
    for column, expected_value in expected.items():
        tolerance = 1e-5 if column in ("longitude", "latitude") else 0.9
        assert contact[column] == pytest.approx(expected_value, abs=tolerance), column


def test_reviewed_contact_is_cropped_from_non_square_pixels(tmp_path):
    assert_review_crop_has_patch(
        scan_single_contact(write_geotiff(tmp_path / "a.tif", transform=Affine(0.25, 0, 500_000, 0, -1, 0)))
    )


def test_crs_option_applies_only_to_a_mosaic_without_a_crs(tmp_path):
    path = write_geotiff(tmp_path / "mosaic.tif", crs=None)
    contact = scan_single_contact(path)
    assert (
        contact.x == pytest.approx(500_000, abs=0.5) and math.isnan(contact.latitude) and math.isnan(contact.length_m)
    )
    assert scan_single_contact(path, crs="EPSG:32632").longitude == pytest.approx(9, abs=1e-5)
    assert scan_single_contact(write_geotiff(path), crs="EPSG:32632").longitude == pytest.approx(3, abs=1e-5)


@pytest.mark.parametrize("encoding", ["value", "untagged", "alpha", "mask"])
def test_bright_nodata_region_is_not_detected(encoding, tmp_path):
    is_nodata = np.zeros(PIXELS.shape, bool)
    is_nodata[250:290, 50:120] = True
    filled_pixels = np.where(is_nodata, 255, PIXELS).astype(np.uint8)
    valid_mask = np.where(is_nodata, 0, 255).astype(np.uint8)
    options = {
        "value": {"bands": filled_pixels[None], "nodata": 255},
        "untagged": {"bands": np.where(is_nodata, 9999, PIXELS.astype(np.float32))[None]},
        "alpha": {"bands": np.stack([filled_pixels] * 3 + [valid_mask]), "photometric": "RGB", "alpha": "YES"},
        "mask": {"bands": filled_pixels[None], "mask": valid_mask},
    }
    assert scan_single_contact(write_geotiff(tmp_path / "mosaic.tif", **options[encoding])).length_m == pytest.approx(
        30, abs=0.5
    )
    assert len(scan_patches(write_geotiff(tmp_path / "plain.tif", filled_pixels[None]))) == 2


def test_mosaic_above_the_image_size_limit_is_read_in_windows(tmp_path):
    profile = {
        "tiled": True,
        "sparse_ok": True,
        "nodata": 0,
        "transform": UTM_TRANSFORM,
        "crs": "EPSG:32631",
        "dtype": "uint8",
    }
    with rasterio.open(tmp_path / "large.tif", "w", "GTiff", 8100, 8100, 1, **profile) as dataset:
        dataset.write(
            PIXELS, 1, window=((7565, 7965), (950, 1450))
        )  # the patch is on the corner of four detector tiles
    top_left_corners = scan_patches(tmp_path / "large.tif")[["left", "top"]].to_numpy(int)
    assert top_left_corners == pytest.approx(np.array([[1250, 7665]]), abs=1)
    with rasterio.open(tmp_path / "oversized.tif", "w", "GTiff", 70_000, 70_000, 1, **profile):
        pass
    assert "exceeds the limit of 4000 million" in scan_patches(tmp_path / "oversized.tif").error.item()


@pytest.mark.parametrize("filename", ["gray.png", "jet.png", "plain.tif", "rotated.tif"])
def test_image_has_boxes_but_no_position(filename, tmp_path):
    pixels = colormaps["jet"](PIXELS, bytes=True)[..., :3] if "jet" in filename else PIXELS
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3 if "rotated" in filename else 1  # 3 is a rotation of 180 degrees
    Image.fromarray(pixels[::-1, ::-1] if "rotated" in filename else pixels).save(tmp_path / filename, exif=exif)
    assert scan_single_contact(tmp_path / filename)[["x", "latitude", "length_m", "time"]].isna().all()
