"""Reading curves from TensorBoard's event files."""

import mmap
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import google_crc32c
import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.util.tensor_util import make_ndarray

from rl_details.core.checks import FloatArray
from rl_details.logs.tables import EmptyError
from rl_details.results.scoring import Curve

LENGTH, CHECKSUM = struct.Struct("<Q"), struct.Struct("<I")
SCALARS = ("simple_value", "tensor")  # as PyTorch and TensorFlow write them


def _events(path: Path, tag: str, notes: list[str]) -> Iterator[Event]:
    """The events in which ``tag`` occurs.

    A record is its length, a checksum, an event and the event's checksum. TensorBoard's own loader
    computes those in Python, which is far slower, and stops at a damaged record without a word.
    """
    wanted, at = tag.encode(), 0
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        size = len(data) if data.find(wanted) >= 0 else 0
        while at + 16 <= size:
            end = at + 12 + LENGTH.unpack_from(data, at)[0]
            if end + 4 > size:
                break
            if wanted in (record := data[at + 12 : end]):
                crc = google_crc32c.value(record)
                masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
                if masked != CHECKSUM.unpack_from(data, end)[0]:
                    break
                yield Event.FromString(record)
            at = end + 4
    if 0 < at < size:
        notes.append(f"{path.name} is cut short or damaged after {at / size:.0%} of its bytes")


def read(path: Path, tags: Sequence[str]) -> Curve:
    """The first of the tags that the file has."""
    if not path.stat().st_size:
        raise EmptyError("the file is empty")
    for tag in tags:
        notes: list[str] = []
        steps, values = [], []
        for event in _events(path, tag, notes):
            for value in event.summary.value:
                if value.tag == tag and (kind := value.WhichOneof("value")) in SCALARS:
                    steps.append(event.step)
                    values.append(value.simple_value if kind == "simple_value" else _scalar(value))
        if steps:
            return _in_order(f"tag {tag}", np.array(steps, float), np.array(values), notes)
    held = {value.tag: 0 for event in _events(path, "", []) for value in event.summary.value}
    if not held:
        raise EmptyError("it holds no values")
    raise ValueError(f"no tag {tags[0]}; name one with --score: {', '.join(list(held)[:20])}")


def _scalar(value: Summary.Value) -> float:
    array = make_ndarray(value.tensor)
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
