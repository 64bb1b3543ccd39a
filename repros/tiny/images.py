"""Seeded pictures."""

import io

import numpy as np
from PIL import Image


def picture(height: int, width: int, seed: int, cell: int = 28) -> Image.Image:
    """Squares of random colour, `cell` pixels wide, so that no two parts or pictures look alike."""
    shape = (max(height // cell, 1), max(width // cell, 1), 3)
    colours = np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)
    return Image.fromarray(colours).resize((width, height), Image.Resampling.NEAREST)


def png_bytes(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()
