"""Frames of one size, as an animation that loops."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image


def save(pngs: Sequence[bytes], target: Path, milliseconds: int) -> None:
    frames = [Image.open(io.BytesIO(png)).convert("RGB") for png in pngs]
    strip = Image.fromarray(np.vstack([np.asarray(frame) for frame in frames]))
    strip = strip.quantize(48)  # one palette for every frame
    width, height = frames[0].size
    first, *rest = (strip.crop((0, y, width, y + height)) for y in range(0, strip.height, height))
    first.save(target, save_all=True, append_images=rest, duration=milliseconds, loop=0)
