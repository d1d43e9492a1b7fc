"""Reads a picture in a chat: a file, a data URL or a PIL image."""

import base64
import hashlib
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image, ImageOps

from bsync.errors import BsyncError
from bsync.experiment.pictures import Picture
from bsync.reading.textfiles import read_bytes
from bsync.study.root import find_file

IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
MAX_IMAGE_BYTES = 20_000_000
TURNED = range(2, 9)
"""The orientations in EXIF of a picture that is not stored upright."""


def read_picture(given: Any) -> Picture:
    """The picture that a part of a message gives, or an error that says why there is none."""
    if isinstance(given, Picture):
        return given
    if isinstance(given, Image.Image):
        return _from_pixels(given)
    if isinstance(given, str) and given.startswith("data:"):
        return _from_data_url(given)
    if isinstance(given, str) and given.startswith(("http:", "https:")):
        raise BsyncError(
            "A picture on the web can change, so no log could hold it. Download it, and give its "
            "path."
        )
    if not isinstance(given, str | Path):
        raise BsyncError(f"A picture is a Path, a data URL or a PIL image, not {given!r:.80}.")
    path = find_file(Path(given).expanduser())
    if not path.is_file():
        raise BsyncError(f"There is no picture '{given}'.")
    return _from_file(path.resolve(), path.stat().st_mtime_ns)


def _checked(data: bytes, name: str) -> Picture:
    if len(data) > MAX_IMAGE_BYTES:
        raise BsyncError(f"{name} is larger than the limit of {MAX_IMAGE_BYTES // 10**6} MB.")
    try:
        image = Image.open(BytesIO(data), formats=IMAGE_FORMATS)
        image.load()
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise BsyncError(f"{name} is not a readable {'/'.join(IMAGE_FORMATS)} picture.") from None
    _check_depth(image, name)
    picture = Picture.of(data)
    if image.getexif().get(ExifTags.Base.Orientation) not in TURNED:
        return picture
    # A camera only notes which way is up, and a model may not read that note.
    upright = BytesIO()
    ImageOps.exif_transpose(image).save(upright, image.format, quality=95)
    return Picture(picture.digest, upright.getvalue())


def _check_depth(image: Image.Image, name: str) -> None:
    """Converting it would clip every value at 255, and so show the model a white picture."""
    if image.mode.startswith(("I", "F")):
        raise BsyncError(f"{name} has more than 8 bits for its grey. Scale it to 0 to 255 first.")


@lru_cache(maxsize=64)
def _from_file(path: Path, changed_at: int) -> Picture:
    return _checked(read_bytes(path, MAX_IMAGE_BYTES), str(path))


@lru_cache(maxsize=64)
def _from_data_url(url: str) -> Picture:
    try:
        data = base64.b64decode(url.partition(";base64,")[2])
    except ValueError:
        data = b""
    return _checked(data, "A data URL")


def _from_pixels(image: Image.Image) -> Picture:
    if not (image.width and image.height):
        raise BsyncError("A PIL image has no pixels.")
    _check_depth(image, "A PIL image")
    image = ImageOps.exif_transpose(image)
    if image.has_transparency_data:
        image = image.convert("RGBA")
    elif image.mode != "L":
        image = image.convert("RGB")
    return _encoded(image.mode, image.size, image.tobytes())


@lru_cache(maxsize=16)
def _encoded(mode: str, size: tuple[int, int], pixels: bytes) -> Picture:
    """Known by its pixels, since another version of the library may compress them otherwise."""
    file = BytesIO()
    Image.frombytes(mode, size, pixels).save(file, "PNG")
    digest = hashlib.sha256(f"{mode} {size}".encode() + pixels).hexdigest()
    return Picture(digest, _checked(file.getvalue(), "A PIL image").data)
