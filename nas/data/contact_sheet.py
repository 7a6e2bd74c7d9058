"""A few images of each class in one picture, as the network will see them."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from nas.data.images import Images

MAX_CLASSES = 200
_COLUMNS, _CELL, _GAP, _CAPTION = 10, 64, 4, 18
_ROWS_A_STRIP = 25


def contact_sheet(images: Images, classes: Sequence[str]) -> bytes:
    """A PNG file. Captions start with the class's number, as the font has only Latin letters."""
    shown = classes[:MAX_CLASSES]
    width, height = _COLUMNS * (_CELL + _GAP) + 4 * _GAP, _CELL + _CAPTION + _GAP
    strips = -(-len(shown) // _ROWS_A_STRIP)
    sheet = Image.new("RGB", (strips * width, min(len(shown), _ROWS_A_STRIP) * height + _GAP), "#eeeeee")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    enlarging = Image.Resampling.NEAREST if max(images.store.shape[1:3]) <= _CELL else Image.Resampling.BICUBIC
    for label, name in enumerate(shown):
        left, top = label // _ROWS_A_STRIP * width + 2 * _GAP, label % _ROWS_A_STRIP * height + _GAP
        members = np.flatnonzero(images.labels == label)
        draw.text((left, top), f"{label}: {' '.join(name.split())[:70]} ({len(members):,})", "black", font)
        for column, member in enumerate(members[:_COLUMNS]):  # Their order is that of their digests, so by chance.
            cell = ImageOps.contain(Image.fromarray(images.image(int(member)).squeeze()), (_CELL, _CELL), enlarging)
            sheet.paste(cell, (left + column * (_CELL + _GAP), top + _CAPTION))
    sheet.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
