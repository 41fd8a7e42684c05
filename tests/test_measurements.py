"""Sizes, orientations and heights of ray-traced objects. The true outline stands in for a segmenter's."""

import numpy as np
import pytest
import rasterio
from xtf_writer import METERS, encode_uint16, pack_file_header, pack_ping, pack_trace

from sonarnb.sidescan.measurements import measure_outline
from sonarnb.sidescan.sources import NavigationOptions, open_raster

ALTITUDE_M = 10.0
RANGE_M = 60.0
SAMPLE_COUNT = 600
PING_SPACING_M = 0.15
PING_COUNT = 400
TRACK_HEADING_DEG = 30
LENGTH_M, WIDTH_M = 24.0, 7.0
HULL = np.array([[-0.5, -0.5], [-0.5, 0.5], [0.25, 0.5], [0.5, 0], [0.25, -0.5]]) * [LENGTH_M, WIDTH_M]


def trace_ping(along_m, heading_deg, height_m):
    """Return one side's intensity by slant range, with a hull at 28 m whose bow points `heading_deg` outward from ahead."""
    ground_m = np.arange(0.005, RANGE_M, 0.01)
    angle = np.radians(heading_deg)
    forward_m = (along_m - 30) * np.cos(angle) + (ground_m - 28) * np.sin(angle)
    sideways_m = (ground_m - 28) * np.cos(angle) - (along_m - 30) * np.sin(angle)
    half_width_m = np.interp(
        forward_m, [-LENGTH_M / 2, LENGTH_M / 4, LENGTH_M / 2], [WIDTH_M / 2, WIDTH_M / 2, 0], 0, 0
    )
    is_hull = np.abs(sideways_m) < half_width_m
    depth_m = ALTITUDE_M - height_m * is_hull
    ray_slopes = ground_m / depth_m
    is_lit = ray_slopes >= np.maximum.accumulate(ray_slopes)
    bins = {"bins": SAMPLE_COUNT, "range": (0, RANGE_M)}
    returns, _ = np.histogram(np.hypot(ground_m, depth_m), weights=is_lit * (1 + 2 * is_hull), **bins)
    return 0.5 + 3 * returns.clip(max=40)


def write_hull_recording(path, side, heading_deg, height_m):
    """Write a line on `TRACK_HEADING_DEG` with the hull of `trace_ping` to port (`side` -1) or starboard (1)."""
    rng = np.random.default_rng(0)
    direction = np.array([np.sin(np.radians(TRACK_HEADING_DEG)), np.cos(np.radians(TRACK_HEADING_DEG))])
    seabed = trace_ping(-100, 0, 0)
    pings = []
    for index in range(PING_COUNT):
        port, starboard = [seabed, trace_ping(PING_SPACING_M * index, heading_deg, height_m)][::side]
        samples = [
            encode_uint16(intensity * rng.gamma(12, 1 / 12, SAMPLE_COUNT)) for intensity in (port[::-1], starboard)
        ]
        traces = [pack_trace(channel_id, values, RANGE_M) for channel_id, values in enumerate(samples)]
        x, y = [500_000, 4_000_000] + PING_SPACING_M * index * direction
        pings.append(pack_ping(index, traces, x=x, y=y, heading=TRACK_HEADING_DEG))
    path.write_bytes(pack_file_header(nav_units=METERS) + b"".join(pings))
    return path


def get_deck_polygon(raster, side, heading_deg, height_m):
    """Return the outline of the hull's deck in the pixels of `raster`."""
    angle = np.radians(heading_deg)
    along_m = 30 + HULL @ [np.cos(angle), -np.sin(angle)]
    slant_m = np.hypot(28 + HULL @ [np.sin(angle), np.cos(angle)], ALTITUDE_M - height_m)
    rows = np.interp(along_m / PING_SPACING_M + 0.5, np.arange(PING_COUNT + 1), raster.row_edges)
    return np.stack([raster.shape[1] / 2 + side * slant_m / raster.resolution_m, rows], 1).ravel().tolist()


def compute_axis_error(first_deg, second_deg):
    return abs((first_deg - second_deg + 90) % 180 - 90)


@pytest.mark.parametrize(
    "side, heading_deg, height_m", [(1, 0, 2), (-1, 30, 1), (1, 60, 3), (-1, 90, 1.5), (1, 120, 1), (-1, 150, 3)]
)
def test_hull_is_measured_at_every_heading(side, heading_deg, height_m, tmp_path):
    path = write_hull_recording(tmp_path / "hull.xtf", side, heading_deg, height_m)
    with open_raster(path, NavigationOptions()) as raster:
        debris = [5, 5, 9, 5, 9, 9]
        columns = measure_outline([get_deck_polygon(raster, side, heading_deg, height_m), debris], raster)
    assert (columns["length_m"], columns["width_m"]) == pytest.approx((LENGTH_M, WIDTH_M), rel=0.1)
    assert compute_axis_error(columns["orientation_deg"], TRACK_HEADING_DEG + side * heading_deg) < 4
    assert columns["height_m"] == pytest.approx(height_m, rel=0.15)


def test_object_without_a_shadow_has_no_height(tmp_path):
    with open_raster(write_hull_recording(tmp_path / "flat.xtf", 1, 0, 0), NavigationOptions()) as raster:
        assert np.isnan(measure_outline([get_deck_polygon(raster, 1, 0, 0)], raster)["height_m"])


def test_outline_in_a_mosaic_is_measured_in_meters_from_true_north(tmp_path):
    transform = rasterio.Affine(0.25, 0, 500_000, 0, -0.25, 4_000_000)  # on the zone's central meridian
    profile = {"width": 200, "height": 200, "count": 1, "dtype": "uint8", "crs": "EPSG:32619", "transform": transform}
    with rasterio.open(tmp_path / "mosaic.tif", "w", "GTiff", **profile) as dataset:
        dataset.write(np.eye(200, dtype=np.uint8)[None])
    with open_raster(tmp_path / "mosaic.tif", NavigationOptions()) as raster:
        columns = measure_outline([[20, 90, 100, 10, 110, 20, 30, 100]], raster)
        assert raster.resolution_m == pytest.approx(0.25, rel=1e-3)
    assert columns.pop("polygon") == "MULTIPOLYGON (((20 90, 100 10, 110 20, 30 100, 20 90)))"
    assert columns == pytest.approx({"length_m": 28.3, "width_m": 3.54, "orientation_deg": 45}, rel=0.01)
