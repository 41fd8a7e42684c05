"""The variants of XTF that occur in practice. Each file holds one target, whose expected position is computed here."""

import math
import os
import pickle
import struct
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from conftest import assert_review_crop_has_patch, scan_patches
from hypothesis import example, given, settings, strategies
from xtf_writer import (
    ALTITUDE_M,
    BATHYMETRY,
    DEGREES,
    METERS,
    PING_COUNT,
    PING_SPACING_M,
    PORT,
    STARBOARD,
    SUB_BOTTOM,
    TARGET_PINGS,
    TARGET_RANGE_M,
    encode_uint16,
    get_northbound_fix,
    pack_channel_info,
    pack_default_traces,
    pack_file_header,
    pack_ping,
    pack_port_trace,
    pack_record,
    pack_starboard_trace,
    pack_trace,
    simulate_samples,
    write_xtf,
)

from sonarnb.io.recordings.ping_table import Side
from sonarnb.io.recordings.xtf.reader import read_xtf
from sonarnb.sidescan.sources import NavigationOptions, open_raster

FILE_HEADER_BYTES = 1024
PING_BYTES = 256 + 2 * (64 + 800)  # a ping header, and two traces of a header and 400 uint16 samples
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def xtf_path(tmp_path):
    return tmp_path / "line.xtf"


def scan_single_contact(path, **options):
    """Scan `path`, assert that it yields one contact and no error, and return that row."""
    table = scan_patches(path, **options)
    assert table.error.tolist() == [""]
    return table.iloc[0]


def assert_target_geometry(contact, x=500_020, y=4_000_020):
    """Assert that `contact` is centered at (`x`, `y`) and measures 8 x 4 m."""
    assert [contact.x, contact.y, contact.length_m, contact.width_m] == pytest.approx([x, y, 8, 4], abs=0.6)


def test_header_fields_become_ping_table_columns(xtf_path):
    fields = {"x": 1, "y": 2, "heading": 3, "ship_x": 4, "ship_y": 5, "ship_heading": 6, "layback": 7}
    write_xtf(xtf_path, get_fields=lambda index: fields | {"altitude": 8, "depth": 9})
    with ExitStack() as stack:
        ping_table = read_xtf(xtf_path, stack)
        port = ping_table.channels[Side.PORT]
        assert port.read_samples(np.array([5])).tolist() == [encode_uint16(simulate_samples(5)[::-1]).tolist()]
    assert len(ping_table) == PING_COUNT and not ping_table.is_geographic
    assert ping_table.pings.iloc[5].to_dict() == {
        "time_s": pd.Timestamp("2021-03-04 12:00:00.5").timestamp(),
        "x": 1,
        "y": 2,
        "heading_deg": 3,
        "ship_x": 4,
        "ship_y": 5,
        "ship_heading_deg": 6,
        "layback_m": 7,
        "altitude_m": 8,
        "depth_m": 9,
    }
    assert port.traces.iloc[5].to_dict() == {
        "has_samples": True,
        "sample_count": 400,
        "start_range_m": 0,
        "range_m": 40,
    }
    assert port.is_far_first and not ping_table.channels[Side.STARBOARD].is_far_first


def test_box_is_reported_in_pings_and_samples(xtf_path, caplog):
    contact = scan_single_contact(write_xtf(xtf_path))
    assert_target_geometry(contact)
    columns = [400 + 10 * math.hypot(ground_range_m, ALTITUDE_M) for ground_range_m in TARGET_RANGE_M]
    assert [contact.left, contact.right, contact.top, contact.bottom] == pytest.approx([*columns, 80, 120], abs=2)
    assert abs(contact.time - pd.Timestamp("2021-03-04 12:00:10")) <= pd.Timedelta(seconds=0.1)
    assert math.isnan(contact.latitude) and "no CRS" in caplog.text


def encode_ibm_floats(values):
    """Encode positive `values` as IBM floats in uint32."""
    exponents = np.floor(np.log2(values) / 4).astype(int) + 1
    fractions = (values / 16.0**exponents * 2**24).astype(int)
    return ((exponents + 64) << 24 | fractions).astype("<u4")


@pytest.mark.parametrize(
    "bytes_per_sample, sample_format, encode_samples",
    [
        (1, 0, lambda values: values.astype("u1")),
        (2, 0, lambda values: (400 * values).astype("<u2")),  # exceeds 32767, though not marked unipolar
        (4, 0, lambda values: (1e7 * values).astype("<u4")),
        (4, 1, encode_ibm_floats),
        (4, 2, lambda values: (1e5 * values).astype("<i4")),
        (1, 3, encode_uint16),  # SampleFormat takes precedence over BytesPerSample
        (4, 5, lambda values: (values / 1000).astype("<f4")),
        (1, 8, lambda values: values.astype("u1")),
    ],
)
def test_sample_formats(bytes_per_sample, sample_format, encode_samples, xtf_path):
    def pack_traces(index):
        return [
            pack_trace(0, encode_samples(simulate_samples(index)[::-1])),
            pack_trace(1, encode_samples(simulate_samples(index, TARGET_RANGE_M))),
        ]

    channel_infos = [pack_channel_info(side, bytes_per_sample, sample_format) for side in (PORT, STARBOARD)]
    write_xtf(xtf_path, pack_traces, file_header=pack_file_header(channel_infos, METERS))
    assert_target_geometry(scan_single_contact(xtf_path))


def create_trace_packer(get_geometry):
    """Return a `pack_traces` callback. `get_geometry` maps a ping index to keyword arguments of `simulate_samples`."""

    def pack_traces(index):
        geometry = get_geometry(index)
        fields = {"range_m": geometry.get("range_m", 40), "delay_s": geometry.get("start_range_m", 0) / 750}
        return [
            pack_trace(0, encode_uint16(simulate_samples(index, **geometry)[::-1]), **fields),
            pack_trace(1, encode_uint16(simulate_samples(index, TARGET_RANGE_M, **geometry)), **fields),
        ]

    return pack_traces


def pack_weighted_traces(index):
    weight = [-3, 0, 2][index % 3]
    samples_by_channel = [simulate_samples(index)[::-1], simulate_samples(index, TARGET_RANGE_M)]
    return [
        pack_trace(channel_id, encode_uint16(samples * 2.0**weight), weight=weight)
        for channel_id, samples in enumerate(samples_by_channel)
    ]


def pack_sub_bottom_trace_first(index):
    return [pack_trace(0, np.ones(55, "u1")), pack_starboard_trace(2, index, TARGET_RANGE_M), pack_port_trace(1, index)]


PORT_INFO = pack_channel_info(PORT)
STARBOARD_INFO = pack_channel_info(STARBOARD)
# Each variant's `pack_traces` callback and channel descriptions.
CHANNEL_VARIANTS = {
    "weights": (pack_weighted_traces, None),
    "range change over the target": (create_trace_packer(lambda index: {"range_m": 60 if index > 100 else 30}), None),
    "range jitter": (create_trace_packer(lambda index: {"range_m": 40 + index % 7 / 10_000}), None),
    "varying sample count": (create_trace_packer(lambda index: {"sample_count": 400 + 311 * (index % 2)}), None),
    "time delay": (create_trace_packer(lambda index: {"start_range_m": 3, "range_m": 37}), None),
    "decreasing altitude": (create_trace_packer(lambda index: {"altitude_m": 13 - index / 100}), None),
    "ground range": (
        create_trace_packer(lambda index: {"altitude_m": 0}),
        [pack_channel_info(side, is_ground_range=True) for side in (PORT, STARBOARD)],
    ),
    "starboard only": (lambda index: [pack_starboard_trace(0, index, TARGET_RANGE_M)], [STARBOARD_INFO]),
    "other channel types": (
        pack_sub_bottom_trace_first,
        [pack_channel_info(SUB_BOTTOM, 1), PORT_INFO, STARBOARD_INFO, pack_channel_info(BATHYMETRY)],
    ),
    "eight channels": (
        lambda index: [pack_port_trace(6, index), pack_starboard_trace(7, index, TARGET_RANGE_M)],
        [pack_channel_info(SUB_BOTTOM)] * 6 + [PORT_INFO, STARBOARD_INFO],
    ),
}


@pytest.mark.parametrize("variant", CHANNEL_VARIANTS)
def test_channel_and_range_variants(variant, xtf_path):
    pack_traces, channel_infos = CHANNEL_VARIANTS[variant]
    contact = scan_single_contact(write_xtf(xtf_path, pack_traces, file_header=pack_file_header(channel_infos, METERS)))
    assert_target_geometry(contact)
    assert_review_crop_has_patch(contact)


@pytest.mark.parametrize("sample_step", [-1, 1], ids=["far first", "near first"])
@pytest.mark.parametrize("channel_count", [1, 2])
def test_port_sample_order_is_detected(sample_step, channel_count, xtf_path):
    def pack_traces(index):
        port_trace = pack_trace(0, encode_uint16(simulate_samples(index, (8, 12))[::sample_step]))
        return [port_trace, pack_starboard_trace(1, index)][:channel_count]

    contact = scan_single_contact(write_xtf(xtf_path, pack_traces))
    assert_target_geometry(contact, x=499_990)
    assert contact.left == pytest.approx(400 - 10 * math.hypot(12, ALTITUDE_M), abs=2)


@pytest.mark.parametrize("channel_ids_by_record", [[[3, 2, 1, 0]], [[0, 1], [2, 3]], [[0], [1], [2], [3]]])
def test_one_of_two_frequencies_is_scanned_and_logged(channel_ids_by_record, xtf_path, caplog):
    records = []
    for index in range(PING_COUNT):
        traces = [*pack_default_traces(index), pack_port_trace(2, index, (30, 34)), pack_starboard_trace(3, index)]
        for channel_ids in channel_ids_by_record:
            record_traces = [traces[channel_id] for channel_id in channel_ids]
            records.append(pack_ping(index, record_traces, **get_northbound_fix(index)))
    channel_infos = [
        pack_channel_info(side, frequency_khz=frequency_khz)
        for frequency_khz in (100, 400)
        for side in (PORT, STARBOARD)
    ]
    xtf_path.write_bytes(pack_file_header(channel_infos, METERS) + b"".join(records))
    contact = scan_single_contact(xtf_path)
    assert_target_geometry(contact)
    assert (contact.top, contact.bottom) == pytest.approx((80, 120), abs=1)
    assert "channels 0 (100 kHz) and 1 (100 kHz), and skipping 2, 3" in caplog.text


def test_unreadable_file_reports_the_cause(xtf_path):
    samples = encode_uint16(simulate_samples(0))
    valid_ping = pack_ping(0, [pack_trace(0, samples)])
    nan_range_ping = pack_ping(0, [pack_trace(channel_id, samples, range_m=math.nan) for channel_id in (0, 1)])
    for content, expected_error in [
        (pack_file_header([pack_channel_info(SUB_BOTTOM)]) + valid_ping, "no side-scan"),
        (pack_file_header(), "no side-scan"),
        (pack_file_header([pack_channel_info(PORT, sample_format=7)]) + valid_ping, "unknown sample format"),
        (pack_file_header() + nan_range_ping, "no ping of channel 0 has a range"),
        (pack_file_header() + pack_ping(0, [pack_trace(0, 0 * samples)]), "no backscatter"),
        (pack_file_header()[:700], "truncated within its header"),
        (b"", "not an XTF"),
    ]:
        xtf_path.write_bytes(content)
        assert expected_error in scan_patches(xtf_path).error.item()


def compute_degrees_per_meter(latitude):
    """Return the degrees of longitude and of latitude in a meter, from the WGS 84 ellipsoid's radii of curvature."""
    squared_eccentricity = 0.00669438
    curvature_term = 1 - squared_eccentricity * math.sin(math.radians(latitude)) ** 2
    normal_radius_m = 6_378_137 / math.sqrt(curvature_term)
    meridian_radius_m = normal_radius_m * (1 - squared_eccentricity) / curvature_term
    return np.degrees([1 / (normal_radius_m * math.cos(math.radians(latitude))), 1 / meridian_radius_m])


@pytest.mark.parametrize(
    "origin, heading_deg, forward_vector, starboard_vector",
    [
        ((10, 60), 0, (0, 1), (1, 0)),
        ((10, 60), 90, (1, 0), (0, -1)),
        ((151, -34), 180, (0, -1), (-1, 0)),
        ((-70, -54), 270, (-1, 0), (0, 1)),
        ((179.9999, -17), 53.13, (0.8, 0.6), (0.6, -0.8)),
    ],
)
@pytest.mark.parametrize("side_sign, layback_m", [(1, 0), (-1, 35)], ids=["starboard", "port with layback"])
def test_positions_in_degrees(origin, heading_deg, forward_vector, starboard_vector, side_sign, layback_m, xtf_path):
    degrees_per_meter = compute_degrees_per_meter(origin[1])

    def compute_fix(along_track_m, across_track_m):
        offset_m = along_track_m * np.array(forward_vector) + across_track_m * np.array(starboard_vector)
        longitude, latitude = origin + degrees_per_meter * offset_m
        return {"x": (longitude + 180) % 360 - 180, "y": latitude}

    targets = {"port_target_m": TARGET_RANGE_M, "starboard_target_m": None} if side_sign < 0 else {}
    write_xtf(
        xtf_path,
        lambda index: pack_default_traces(index, **targets),
        lambda index: compute_fix(PING_SPACING_M * index, 0) | {"heading": heading_deg, "layback": layback_m},
        pack_file_header(),
    )
    for layback_applied in (False, True):
        contact = scan_single_contact(xtf_path, layback_applied=layback_applied)
        expected = compute_fix(20 if layback_applied else 20 - layback_m, 20 * side_sign)
        error_m = [contact.longitude - expected["x"], contact.latitude - expected["y"]] / degrees_per_meter
        assert np.abs(error_m).max() < 0.6
        assert (contact.x, contact.y) == (contact.longitude, contact.latitude)


def test_crs_option_georeferences_fixes_in_meters(xtf_path):
    write_xtf(xtf_path, get_fields=lambda index: {"x": 500_000, "y": 10_000_000 - 1000 + PING_SPACING_M * index})
    contact = scan_single_contact(xtf_path, crs="EPSG:32719")  # on the meridian of 69 west, just south of the equator
    utm_scale_factor = 0.9996
    expected = [-69, 0] + compute_degrees_per_meter(0) * [20, -980 / utm_scale_factor]
    assert [contact.longitude, contact.latitude] == pytest.approx(expected, abs=5e-6)
    assert_target_geometry(contact, y=9_999_020)


ZERO_CLOCK = dict.fromkeys(["year", "month", "day", "second", "hundredths"], 0)
CONFLICTING_SHIP_FIELDS = {"ship_x": 7, "ship_y": 7, "heading": 360, "ship_heading": 90}
# Each variant's `get_fields` callback.
NAVIGATION_VARIANTS = {
    "ship fixes only": lambda index: {"ship_x": 500_000, "ship_y": 4_000_000 + PING_SPACING_M * index},
    "conflicting ship navigation": lambda index: get_northbound_fix(index) | CONFLICTING_SHIP_FIELDS,
    "missing fixes": lambda index: get_northbound_fix(index) if index % 50 > 9 else {},
    "repeated fixes": lambda index: get_northbound_fix(index // 15 * 15),
    "outlier fix": lambda index: get_northbound_fix(index) if index != 100 else {"x": 9e5, "y": 1},
    "heading wraparound": lambda index: (
        get_northbound_fix(index) | {"heading": [359.5, math.nan, 0.5, math.nan][index % 4]}
    ),
    "wrong altitude": lambda index: get_northbound_fix(index) | {"altitude": 15},
    "no timestamps": lambda index: get_northbound_fix(index) | ZERO_CLOCK,
    "meters declared as degrees": get_northbound_fix,
}


@pytest.mark.parametrize("variant", NAVIGATION_VARIANTS)
def test_navigation_variants(variant, xtf_path):
    file_header = pack_file_header(nav_units=DEGREES if "degrees" in variant else METERS)
    contact = scan_single_contact(write_xtf(xtf_path, get_fields=NAVIGATION_VARIANTS[variant], file_header=file_header))
    assert_target_geometry(contact)
    assert pd.isna(contact.time) == (variant == "no timestamps")


def test_heading_takes_precedence_over_course(xtf_path):
    write_xtf(xtf_path, get_fields=lambda index: get_northbound_fix(index) | {"heading": 30})
    assert_target_geometry(scan_single_contact(xtf_path), x=500_000 + 20 * math.sqrt(3) / 2, y=4_000_010)


def test_recording_without_navigation_is_scanned(xtf_path, caplog):
    contact = scan_single_contact(write_xtf(xtf_path, get_fields=lambda index: {}))
    assert (contact.top, contact.bottom) == (80, 120) and contact[["x", "latitude", "length_m"]].isna().all()
    assert "no navigation" in caplog.text


@pytest.mark.parametrize(
    "get_northing_m",
    [lambda index: PING_SPACING_M * min(index, 170), lambda index: PING_SPACING_M * index + 9000 * (index > 175)],
    ids=["stop", "jump"],
)
def test_raster_height_is_bounded_after_a_stop_or_jump(get_northing_m, xtf_path):
    write_xtf(xtf_path, get_fields=lambda index: {"x": 500_000, "y": 4_000_000 + get_northing_m(index)})
    with open_raster(xtf_path, NavigationOptions()) as raster:
        assert 0.8 < raster.shape[0] * raster.resolution_m / (PING_COUNT * PING_SPACING_M) < 1.6
    assert_target_geometry(scan_single_contact(xtf_path))


def test_object_in_the_water_column_is_located_on_the_track(xtf_path):
    def pack_traces(index):
        starboard_samples = simulate_samples(index)
        starboard_samples[20:50] = 200 if index in TARGET_PINGS else 1
        return [pack_port_trace(0, index), pack_trace(1, encode_uint16(starboard_samples))]

    contact = scan_single_contact(write_xtf(xtf_path, pack_traces))
    assert [contact.x, contact.y, contact.width_m] == pytest.approx([500_000, 4_000_020, 0], abs=0.5)


def test_object_across_the_nadir_is_one_detection(xtf_path):
    contact = scan_single_contact(write_xtf(xtf_path, lambda index: pack_default_traces(index, (0, 7), (0, 11))))
    assert [contact.x, contact.length_m, contact.width_m] == pytest.approx([500_002, 18, 8], abs=0.6)


def test_detections_of_one_object_in_two_lines_share_a_contact(tmp_path):
    outbound_path = write_xtf(tmp_path / "outbound.xtf")
    other_target_path = write_xtf(
        tmp_path / "other.xtf", get_fields=lambda index: get_northbound_fix(index) | {"x": 500_043}
    )
    return_path = write_xtf(
        tmp_path / "return.xtf", get_fields=lambda index: {"x": 500_043, "y": 4_000_040 - PING_SPACING_M * index}
    )
    assert scan_patches(outbound_path, other_target_path, return_path).contact.tolist() == [1, 2, 1]


def test_pyxtf_index_file_is_never_unpickled(xtf_path, tmp_path):
    class CreatesDirectoryWhenUnpickled:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "unpickled"),)

    for filename in ("line.pyxtf_idx", "line.xtf.pyxtf_idx"):
        (tmp_path / filename).write_bytes(pickle.dumps(CreatesDirectoryWhenUnpickled()))
    assert_target_geometry(scan_single_contact(write_xtf(xtf_path)))
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    "declared_length, expected_error",
    [(64, ""), (0, "1 corrupt region"), (2**32 - 1, "corrupt region"), (999, "corrupt region")],
)
def test_non_sonar_record_is_skipped_with_any_declared_length(declared_length, expected_error, xtf_path):
    content = write_xtf(xtf_path).read_bytes()
    attitude_record = bytearray(pack_record(b"\xce\xfa" * 25, header_type=3))
    struct.pack_into("<I", attitude_record, 10, declared_length)
    insert_offset = FILE_HEADER_BYTES + 90 * PING_BYTES
    xtf_path.write_bytes(content[:insert_offset] + attitude_record + content[insert_offset:])
    table = scan_patches(xtf_path)
    assert_target_geometry(table.iloc[0])
    assert table.bottom[0] == pytest.approx(120, abs=1)
    assert len(table) == 1 + bool(expected_error) and expected_error in table.error.iloc[-1]


@pytest.mark.parametrize("partial_ping_bytes", [1, 13, 300, PING_BYTES - 1])
def test_truncated_file_keeps_its_complete_pings(partial_ping_bytes, xtf_path):
    xtf_path.write_bytes(write_xtf(xtf_path).read_bytes()[: FILE_HEADER_BYTES + 150 * PING_BYTES + partial_ping_bytes])
    table = scan_patches(xtf_path)
    assert_target_geometry(table.iloc[0])
    assert "truncated" in table.error[1]
    with open_raster(xtf_path, NavigationOptions()) as raster:
        assert len(raster.altitude_m) == 150


def test_resynchronization_attempts_are_limited(xtf_path):
    xtf_path.write_bytes(write_xtf(xtf_path).read_bytes() + b"\xce\xfa" * 500_000)
    table = scan_patches(xtf_path)
    assert_target_geometry(table.iloc[0])
    assert "too corrupt to read past" in table.error[1]


FUZZ_PING_COUNT = 12
FUZZ_SEED_FILE = pack_file_header() + b"".join(
    pack_ping(index, pack_default_traces(index), x=3, y=50 + index * 2e-6) for index in range(FUZZ_PING_COUNT)
)
# The file header's units, channel counts and two channel descriptions; then the ping and first trace headers of three pings.
FUZZ_OFFSETS = [*range(160, 176), *range(256, 272), 330, *range(384, 400), 458]
FUZZ_OFFSETS += [FILE_HEADER_BYTES + index * PING_BYTES + offset for index in (0, 5, 11) for offset in range(320)]
# As float32: zero, NaN, the maximum, infinity, the smallest subnormal and 28,672.
EXTREME_VALUES = [b"\0" * 4, b"\xff" * 4, b"\xff\xff\x7f\x7f", b"\0\0\x80\x7f", b"\x01\0\0\0", b"\0\0\xe0\x46"]


def mutate_seed_file(edits, edit_every_ping):
    """Return `FUZZ_SEED_FILE` with each (offset, bytes) of `edits` applied, to all pings if `edit_every_ping`."""
    content = bytearray(FUZZ_SEED_FILE)
    for edit_offset, replacement in edits:
        offsets = [edit_offset]
        if edit_every_ping and edit_offset >= FILE_HEADER_BYTES:
            offset_in_ping = (edit_offset - FILE_HEADER_BYTES) % PING_BYTES
            offsets = range(FILE_HEADER_BYTES + offset_in_ping, len(FUZZ_SEED_FILE), PING_BYTES)
        for offset in offsets:
            content[offset : offset + len(replacement)] = replacement
    return content


@settings(max_examples=int(os.environ.get("SONARNB_FUZZ", 60)), derandomize=True, deadline=None, database=None)
@given(
    strategies.lists(
        strategies.tuples(
            strategies.sampled_from(FUZZ_OFFSETS),
            strategies.sampled_from(EXTREME_VALUES) | strategies.binary(min_size=1, max_size=8),
        ),
        max_size=8,
    ),
    strategies.booleans(),
    strategies.none() | strategies.integers(0, len(FUZZ_SEED_FILE)),
)
@example([(FILE_HEADER_BYTES + 14, b"\0\0")], False, None)  # the year 0
def test_fuzzed_file_yields_a_table_and_a_bounded_raster(tmp_path_factory, edits, edit_every_ping, file_size):
    path = tmp_path_factory.getbasetemp() / "fuzzed.xtf"
    path.write_bytes(mutate_seed_file(edits, edit_every_ping)[:file_size])
    table = scan_patches(path)
    assert (table.error != "").sum() <= 1 and not np.isinf(table.select_dtypes(float)).any(axis=None)
    if (table.error == "").all():
        with open_raster(path, NavigationOptions()) as raster:
            height, width = raster.shape
            assert height <= 8 * FUZZ_PING_COUNT and width <= 2048
            assert raster.georeference_boxes(np.array([[0, 0, width, height]], float)).bottom.item() <= FUZZ_PING_COUNT
