"""Reading curves from TensorBoard's event files."""

import mmap
import struct
from collections.abc import Sequence
from pathlib import Path

import google_crc32c
import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.util.tensor_util import make_ndarray

from rl_details.core.checks import FloatArray
from rl_details.results.scoring import Curve
from rl_details.tabular.batches import EmptyError

LENGTH = struct.Struct("<Q")


def _records(path: Path, tag: str) -> tuple[list[bytes], bool]:
    """The stored events in which ``tag`` occurs, and whether the file is sound to its end.

    A record is its length, a checksum, an event and the event's checksum. TensorBoard's own loader
    computes those in Python, which is far slower, and stops at a damaged record without a word.
    """
    wanted, records, checksums, at = tag.encode(), [], [], 0
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        size = len(data) if data.find(wanted) >= 0 else 0
        while at + 16 <= size and (end := at + 12 + LENGTH.unpack_from(data, at)[0]) + 4 <= size:
            if (record := data[at + 12 : end]).find(wanted) >= 0:
                records.append(record)
                checksums.append(data[end : end + 4])
            at = end + 4
    crc = np.fromiter(map(google_crc32c.value, records), np.uint32)
    masked = (crc >> 15 | crc << 17) + np.uint32(0xA282EAD8)
    if (damaged := np.flatnonzero(masked != np.frombuffer(b"".join(checksums), "<u4"))).size:
        return records[: damaged[0]], False
    return records, at == size


def read(path: Path, tags: Sequence[str]) -> Curve:
    """The first of the tags that the file has."""
    if not path.stat().st_size:
        raise EmptyError("the file is empty")
    for tag in tags:
        (records, sound), steps, values = _records(path, tag), [], []
        for event in map(Event.FromString, records):
            held = event.summary.value
            for i in range(len(held)):  # far quicker than iterating over a protobuf list
                if (value := held[i]).tag == tag:
                    steps.append(event.step)
                    values.append(value.simple_value or _scalar(value))
        if steps:
            notes = [] if sound else [f"{path.name} is cut short or damaged at step {steps[-1]:,}"]
            return _in_order(f"tag {tag}", np.array(steps, float), np.array(values), notes)
    first = map(Event.FromString, _records(path, "")[0][:10_000])
    if not (others := list({value.tag: 0 for event in first for value in event.summary.value})):
        raise EmptyError("it holds no values")
    raise ValueError(f"no tag {tags[0]}; name one with --score: {', '.join(others[:20])}")


def _scalar(value: Summary.Value) -> float:
    """PyTorch writes a plain number, and TensorFlow a tensor."""
    if value.HasField("simple_value"):
        return value.simple_value
    array = make_ndarray(value.tensor) if value.HasField("tensor") else np.empty(0)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise ValueError(f"tag {value.tag} does not hold single numbers")
    return float(array.item())


def _in_order(source: str, steps: FloatArray, values: FloatArray, notes: list[str]) -> Curve:
    """Where the steps go back, training was taken up again, and what it repeats is replaced."""
    kept = steps <= np.minimum.accumulate(steps[::-1])[::-1]
    if not kept.all():
        notes.append(f"its steps go back, which replaces {(~kept).sum()} earlier points")
    return Curve("", source, steps[kept], values[kept], notes)


def joined(curves: list[Curve]) -> list[Curve]:
    """One folder's files, oldest first. One that begins late in the one before continues it."""
    runs = curves[:1]
    for curve in curves[1:]:
        last = runs[-1]
        alike = len(curve.steps) and len(last.steps) > 1 and curve.source == last.source
        if not alike or curve.steps[0] <= (last.steps[0] + last.end) / 2:
            runs.append(curve)
            continue
        kept = last.steps < curve.steps[0]
        last.steps = np.r_[last.steps[kept], curve.steps]
        last.values, last.end = np.r_[last.values[kept], curve.values], curve.end
        last.notes += [f"continued from step {curve.steps[0]:,.0f} in another file", *curve.notes]
    return runs
