"""Reading curves from TensorBoard's event files."""

import mmap
import struct
from pathlib import Path

import google_crc32c
import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.util.tensor_util import make_ndarray

from rl_details.results.direction import direction
from rl_details.results.files import restarts
from rl_details.results.files.options import SCORES, Options
from rl_details.results.scoring import Curve
from rl_details.tabular.errors import ColumnError, EmptyError

LENGTH = struct.Struct("<Q")
START = Event(session_log=SessionLog(status=SessionLog.START)).SerializeToString()


def _records(path: Path, wanted: bytes, within: int | None = None) -> tuple[list[bytes], bool]:
    """The stored events in which ``wanted`` occurs, and whether the file is sound to its end.

    A record is its length, a checksum, an event and the event's checksum. TensorBoard's own loader
    computes those in Python, which is far slower, and stops at a damaged record without a word.
    """
    records, checksums, at = [], [], 0
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        size = min(len(data), within or len(data))
        size = size if data.find(wanted, 0, size) >= 0 else 0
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


def read(paths: list[Path], options: Options) -> Curve:
    """One run's files, oldest first, under the first of the tags that any of them has."""
    if not (paths := [path for path in paths if path.stat().st_size]):
        raise EmptyError("the file is empty")
    tags = list(options.score or SCORES)
    for tag in tags:
        steps, values, notes = np.empty(0), np.empty(0), []
        file_starts: list[int] = []
        for path in paths:
            if len(steps) and (purged := _purge_step(path)) is not None:
                count = int(np.argmax(np.r_[steps, np.inf] >= purged))
                steps, values = steps[:count], values[:count]
                file_starts = [start for start in file_starts if start < count]
            own_steps, own_values, is_sound = _points(path, tag)
            if own_steps and len(steps):
                file_starts.append(len(steps))
            if own_steps and not is_sound:
                notes.append(f"{path.name} is cut short or damaged at step {own_steps[-1]:,}")
            steps = np.append(steps, np.fromiter(own_steps, float))
            values = np.append(values, np.fromiter(own_values, float))
        if len(steps):
            curve = Curve("", f"tag {tag}", steps, values, notes, measure=tag)
            return restarts.in_order(curve, options.restart, file_starts)

    events = [Event.FromString(r) for path in paths for r in _records(path, b"", 1 << 20)[0]]
    if not (held := list({value.tag: 0 for event in events for value in event.summary.value})):
        raise EmptyError("it holds no values")
    likely = next((tag for tag in held if direction(tag)), held[0])
    raise ColumnError(f"no tag {tags[0]}; name one with --score: {', '.join(held)}", score=[likely])


def _purge_step(path: Path) -> int | None:
    """The step from which a resumed writer said, as it began, that earlier files are void."""
    events = map(Event.FromString, _records(path, START, within=1024)[0])
    return next((e.step for e in events if e.session_log.status == SessionLog.START), None)


def _points(path: Path, tag: str) -> tuple[list[int], list[float], bool]:
    (records, is_sound), steps, values = _records(path, tag.encode()), [], []
    for event in map(Event.FromString, records):
        held = event.summary.value
        for i in range(len(held)):  # far quicker than iterating over a protobuf list
            if (value := held[i]).tag == tag:
                steps.append(event.step)
                values.append(value.simple_value or _scalar(value))
    return steps, values, is_sound


def _scalar(value: Summary.Value) -> float:
    """PyTorch writes a plain number, and TensorFlow a tensor."""
    if value.HasField("simple_value"):
        return value.simple_value
    array = make_ndarray(value.tensor) if value.HasField("tensor") else np.empty(0)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise ValueError(f"tag {value.tag} does not hold single numbers")
    return float(array.item())
