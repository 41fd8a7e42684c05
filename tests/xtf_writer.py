"""A writer of XTF files that follows the specification's byte offsets and uses none of the package's code."""

import struct

import numpy as np

PING_COUNT = 200
PING_SPACING_M = 0.2
ALTITUDE_M = 6.0
TARGET_PINGS = range(80, 120)
TARGET_RANGE_M = (18, 22)  # ground range of the default target's near and far edges
# The struct format and byte offset of each field in a ping header.
PING_FIELDS = {
    "year": ("H", 14),
    "month": ("B", 16),
    "day": ("B", 17),
    "hour": ("B", 18),
    "minute": ("B", 19),
    "second": ("B", 20),
    "hundredths": ("B", 21),
    "ship_heading": ("f", 124),
    "ship_y": ("d", 128),
    "ship_x": ("d", 136),
    "y": ("d", 160),
    "x": ("d", 168),
    "layback": ("f", 184),
    "depth": ("f", 192),
    "altitude": ("f", 196),
    "heading": ("f", 212),
}
SUB_BOTTOM, PORT, STARBOARD, BATHYMETRY = range(4)  # TypeOfChannel
METERS, DEGREES = 0, 3  # NavUnits


def pack_channel_info(channel_type, bytes_per_sample=2, sample_format=0, frequency_khz=0, is_ground_range=False):
    """Return a channel's 128-byte description. It is marked bipolar and has a wrong sample count, as in some real files."""
    channel_info = bytearray(128)
    struct.pack_into("<BxHHHI", channel_info, 0, channel_type, 1 + is_ground_range, 0, bytes_per_sample, 777)
    struct.pack_into("<f", channel_info, 32, frequency_khz)
    channel_info[74] = sample_format
    return bytes(channel_info)


def pack_file_header(channel_infos=None, nav_units=DEGREES):
    """Return a file header for `channel_infos`, by default a port and a starboard channel of uint16 samples."""
    channel_infos = channel_infos or [pack_channel_info(PORT), pack_channel_info(STARBOARD)]
    header = bytearray(256)
    header[:2] = 123, 1
    bathymetry_count = sum(channel_info[0] == BATHYMETRY for channel_info in channel_infos)
    struct.pack_into("<HHH", header, 164, nav_units, len(channel_infos) - bathymetry_count, bathymetry_count)
    return (bytes(header) + b"".join(channel_infos)).ljust(1024 if len(channel_infos) <= 6 else 2048, b"\0")


def pack_trace(channel_id, samples, range_m=40.0, delay_s=0.0, weight=0):
    """Return a 64-byte trace header followed by `samples` in their dtype."""
    header = bytearray(64)
    struct.pack_into("<H2xf4xf4xf", header, 0, channel_id, range_m, delay_s, 0.04)
    struct.pack_into("<I", header, 42, len(samples))
    struct.pack_into("<h", header, 58, weight)
    return bytes(header) + samples.tobytes()


def pack_record(body, header_type=0, channel_count=0):
    """Return `body` after the 14-byte prefix of a record. Header type 0 is sonar."""
    return struct.pack("<HBxH4xI", 0xFACE, header_type, channel_count, 14 + len(body)) + body


def pack_ping(ping_index, traces, **fields):
    """Return a sonar record with `traces` and any `PING_FIELDS`. By default, pings are 0.1 s apart from noon on 2021-03-04."""
    date = {"year": 2021, "month": 3, "day": 4}
    time = {
        "hour": 12,
        "minute": ping_index // 600,
        "second": ping_index // 10 % 60,
        "hundredths": ping_index % 10 * 10,
    }
    header = bytearray(256)
    for name, value in (date | time | fields).items():
        struct_format, offset = PING_FIELDS[name]
        struct.pack_into("<" + struct_format, header, offset, value)
    return pack_record(bytes(header[14:]) + b"".join(traces), channel_count=len(traces))


def simulate_samples(
    ping_index, target_range_m=None, range_m=40.0, start_range_m=0.0, sample_count=400, altitude_m=ALTITUDE_M
):
    """Return one side's intensity from near to far. In `TARGET_PINGS`, it is bright between the ground ranges `target_range_m`."""
    slant_range_m = start_range_m + (np.arange(sample_count) + 0.5) * range_m / sample_count
    ground_range_m = np.sqrt((slant_range_m**2 - altitude_m**2).clip(min=0))
    is_seabed = slant_range_m > altitude_m
    intensity = np.where(is_seabed, 30 * np.exp(-slant_range_m / 40), 1)
    if target_range_m and ping_index in TARGET_PINGS:
        near_m, far_m = target_range_m
        intensity[is_seabed & (ground_range_m > near_m) & (ground_range_m < far_m)] *= 7
    return intensity * np.random.default_rng(ping_index).uniform(0.85, 1.15, sample_count)


def encode_uint16(intensity):
    """Scale `intensity` by 100 to little-endian uint16."""
    return (100 * intensity).astype("<u2")


def pack_port_trace(channel_id, ping_index, target_range_m=None):
    """Return a uint16 trace of simulated samples, stored from far to near."""
    return pack_trace(channel_id, encode_uint16(simulate_samples(ping_index, target_range_m)[::-1]))


def pack_starboard_trace(channel_id, ping_index, target_range_m=None):
    """Return a uint16 trace of simulated samples, stored from near to far."""
    return pack_trace(channel_id, encode_uint16(simulate_samples(ping_index, target_range_m)))


def pack_default_traces(ping_index, port_target_m=None, starboard_target_m=TARGET_RANGE_M):
    """Return the port and starboard traces of one ping, on channels 0 and 1."""
    return [pack_port_trace(0, ping_index, port_target_m), pack_starboard_trace(1, ping_index, starboard_target_m)]


def get_northbound_fix(ping_index):
    """Return the fix of a sensor that heads north from (500,000, 4,000,000) meters."""
    return {"x": 500_000, "y": 4_000_000 + PING_SPACING_M * ping_index}


def write_xtf(path, pack_traces=pack_default_traces, get_fields=get_northbound_fix, file_header=None):
    """Write `PING_COUNT` pings to `path` and return it. Both callbacks take the ping index.

    The default is a line in meters with a target of 8 x 4 m centered at (500,020, 4,000,020).
    """
    pings = [pack_ping(index, pack_traces(index), **get_fields(index)) for index in range(PING_COUNT)]
    path.write_bytes((file_header or pack_file_header(nav_units=METERS)) + b"".join(pings))
    return path
