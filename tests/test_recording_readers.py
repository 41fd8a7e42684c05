"""A minimal recording format, registered here and scanned with the XTF reader unregistered.

Unlike XTF, it stores both sides from near to far, and logs no heading or altitude.
"""

import numpy as np
import pandas as pd
import pytest
from conftest import assert_review_crop_has_patch, scan_patches

from sonarnb.io.recordings.ping_table import Channel, PingTable, Side
from sonarnb.io.recordings.readers import RECORDING_READERS, RecordingReader, get_recording_suffixes
from sonarnb.sidescan.sources import NavigationOptions, open_raster

SIGNATURE = b"TOY1"
PING_COUNT = 200
SAMPLE_COUNT = 400
RANGE_M = 40.0
ALTITUDE_M = 9.0
TOY_PING = np.dtype([("time_s", "<f8"), ("x", "<f8"), ("y", "<f8"), ("samples", "u1", (2, SAMPLE_COUNT))])
SIDES = [Side.PORT, Side.STARBOARD]  # in the order of `samples`
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def write_toy_recording(path, target_side):
    """Write a line that heads east from (1000, 2000) at 0.2 m a ping, with a target 16 to 24 m along and 10 to 14 m across."""
    pings = np.zeros(PING_COUNT, TOY_PING)
    pings["time_s"] = 86_400 + 0.1 * np.arange(PING_COUNT)
    pings["x"] = 1000 + 0.2 * np.arange(PING_COUNT)
    pings["y"] = 2000
    slant_range_m = (np.arange(SAMPLE_COUNT) + 0.5) * RANGE_M / SAMPLE_COUNT
    is_target = (slant_range_m > np.hypot(10, ALTITUDE_M)) & (slant_range_m < np.hypot(14, ALTITUDE_M))
    pings["samples"] = np.where(slant_range_m > ALTITUDE_M, 30, 1)
    pings["samples"][80:120, SIDES.index(target_side), is_target] = 210
    path.write_bytes(SIGNATURE + pings.tobytes())
    return path


def read_toy_recording(path, stack):
    """Return the `PingTable` of a toy recording. Samples are read on demand, from a file that stays open on `stack`."""
    file = stack.enter_context(path.open("rb"))

    def read_ping(ping_index):
        file.seek(len(SIGNATURE) + ping_index * TOY_PING.itemsize)
        return np.frombuffer(file.read(TOY_PING.itemsize), TOY_PING)[0]

    ping_count = (path.stat().st_size - len(SIGNATURE)) // TOY_PING.itemsize
    navigation_columns = ["time_s", "x", "y"]
    navigation_rows = [read_ping(index)[navigation_columns].item() for index in range(ping_count)]
    pings = pd.DataFrame(navigation_rows, columns=navigation_columns)
    geometry = {"has_samples": True, "sample_count": SAMPLE_COUNT, "start_range_m": 0.0, "range_m": RANGE_M}

    def build_channel(channel_id):
        def read_samples(ping_indices):
            return np.array([read_ping(index)["samples"][channel_id] for index in ping_indices], np.float32)

        return Channel(channel_id, pd.DataFrame(geometry, index=pings.index), read_samples)

    channels = {side: build_channel(channel_id) for channel_id, side in enumerate(SIDES)}
    return PingTable(pings, channels, is_geographic=False)


@pytest.fixture(autouse=True)
def toy_reader(monkeypatch):
    reader = RecordingReader((".toy",), lambda leading_bytes: leading_bytes.startswith(SIGNATURE), read_toy_recording)
    monkeypatch.setitem(RECORDING_READERS, "toy", reader)
    monkeypatch.delitem(RECORDING_READERS, "xtf")
    return reader


@pytest.mark.parametrize("target_side, expected_y", [(Side.PORT, 2012), (Side.STARBOARD, 1988)])
def test_registered_format_is_scanned_to_the_correct_position(target_side, expected_y, tmp_path):
    table = scan_patches(write_toy_recording(tmp_path / "line.toy", target_side))
    assert table.error.tolist() == [""]
    contact = table.iloc[0]
    assert [contact.x, contact.y, contact.length_m, contact.width_m] == pytest.approx([1020, expected_y, 8, 4], abs=0.6)
    expected_columns = sorted(SAMPLE_COUNT + target_side * 10 * np.hypot([10, 14], ALTITUDE_M))
    assert [contact.left, contact.right, contact.top, contact.bottom] == pytest.approx(
        [*expected_columns, 80, 120], abs=2
    )
    assert abs(contact.time - pd.Timestamp("1970-01-02 00:00:10")) <= pd.Timedelta(seconds=0.1)
    assert_review_crop_has_patch(contact)


@pytest.mark.parametrize("filename", ["line.bin", "line.png", "line.jsf"])
def test_signature_takes_precedence_over_suffix(filename, tmp_path):
    assert scan_patches(write_toy_recording(tmp_path / filename, Side.PORT)).y.item() == pytest.approx(2012, abs=0.6)


def test_registered_suffix_replaces_the_unsupported_format_error(toy_reader, tmp_path, monkeypatch):
    path = write_toy_recording(tmp_path / "line.JSF", Side.PORT)
    unsigned_reader = toy_reader._replace(has_signature=lambda leading_bytes: False)
    monkeypatch.setitem(RECORDING_READERS, "toy", unsigned_reader)
    assert "EdgeTech JSF" in scan_patches(path).error.item()
    monkeypatch.setitem(RECORDING_READERS, "toy", unsigned_reader._replace(suffixes=(".jsf",)))
    assert scan_patches(path).error.item() == ""


def test_recording_suffixes_include_registered_formats():
    assert {".toy", ".jsf"} <= get_recording_suffixes()


def test_recording_is_closed_when_the_context_exits(tmp_path):
    with open_raster(write_toy_recording(tmp_path / "line.toy", Side.PORT), NavigationOptions()) as raster:
        assert raster.read_all().shape == raster.shape
    with pytest.raises(ValueError, match="closed file"):
        raster.read_all()
