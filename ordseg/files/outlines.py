"""Truth that is stored as outlines: LabelMe's and COCO's JSON, drawn as one binary mask per class."""

import base64
import io
import json
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from ordseg.errors import OrdsegError, naming
from ordseg.files.raster import check_pixel_count
from ordseg.files.text import read_text

Drawn = dict[str, NDArray[np.bool_]]

ERASED, IGNORED = "_background_", "__ignore__"
"""LabelMe's labels for a hole, and for pixels that do not count."""


class CocoImage(NamedTuple):
    """An image of a COCO file, with the segmentations of each category."""

    file_name: str
    height: int
    width: int
    segmentations: dict[str, list[Any]]


def kind_of_outlines(path: Path) -> str | None:
    """``LabelMe`` or ``COCO``, or None for a JSON file about something else."""
    text = path.read_bytes().replace(b"\0", b"")  # It may be UTF-16.
    if b'"shapes"' in text:
        return "LabelMe"
    return "COCO" if all(key in text for key in (b'"images"', b'"annotations"', b'"segmentation"')) else None


def draw_labelme(path: Path) -> Drawn:
    """The shapes of a LabelMe file by their label. ``ERASED`` is always among them, to give the size."""
    with _reading(path, "LabelMe"):
        about = json.loads(read_text(path))
        size = int(about["imageWidth"]), int(about["imageHeight"])
        check_pixel_count(math.prod(size))
        canvases = defaultdict(lambda: Image.new("1", size), {ERASED: Image.new("1", size)})
        for shape in about["shapes"]:
            _draw_shape(canvases[shape["label"].strip()], shape)
    return {label: np.asarray(canvas.convert("L")) > 0 for label, canvas in canvases.items()}


def coco_images(path: Path) -> dict[str, CocoImage]:
    """The images of a COCO file, by their id. The file is parsed once while it stays the same."""
    status = path.stat()
    return _parse_coco(path, status.st_size, status.st_mtime_ns)


def draw_coco(path: Path, image_id: str) -> Drawn:
    """The polygons and run-length masks of one image by their category, with an empty ``ERASED`` for the size."""
    image = coco_images(path)[image_id]
    with _reading(path, "COCO"), naming(image.file_name):
        check_pixel_count(image.height * image.width)
        drawn = {name: _union(segmentations, image) for name, segmentations in image.segmentations.items()}
    return {ERASED: np.zeros((image.height, image.width), dtype=bool)} | drawn


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    with naming(path, unless_named=[path]):
        try:
            yield
        except OrdsegError:
            raise
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise OrdsegError(f"it is no sound {kind} file ({type(error).__name__}: {error})") from None


def _draw_shape(canvas: Image.Image, shape: dict[str, Any]) -> None:
    kind, pen = shape.get("shape_type") or "polygon", ImageDraw.Draw(canvas)
    points = [(float(x), float(y)) for x, y in shape["points"]]
    if kind in ("polygon", "oriented_rectangle"):
        pen.polygon(points, fill=1, outline=1)
    elif kind == "rectangle":
        pen.rectangle((*np.min(points, axis=0), *np.max(points, axis=0)), fill=1)
    elif kind == "circle":
        pen.circle(points[0], math.dist(*points), fill=1)
    elif kind == "mask":
        patch = np.asarray(Image.open(io.BytesIO(base64.b64decode(shape["mask"]))).convert("L")) > 0
        canvas.paste(1, (int(points[0][0]), int(points[0][1])), Image.fromarray(patch))
    else:
        raise OrdsegError(f"its {shape['label']!r} is a {kind}, which encloses no area; remove it or draw a polygon")


@lru_cache(maxsize=8)
def _parse_coco(path: Path, *_state: int) -> dict[str, CocoImage]:
    with _reading(path, "COCO"):
        about = json.loads(read_text(path))
        names = {category["id"]: category["name"].strip() for category in about["categories"]}
        images = {
            str(image["id"]): CocoImage(image["file_name"], int(image["height"]), int(image["width"]), {})
            for image in about["images"]
        }
        if len(images) < len(about["images"]):
            raise OrdsegError("several of its images have one id, as after files were merged; number them anew")
        for annotation in about["annotations"]:
            of_image = images[str(annotation["image_id"])].segmentations
            of_image.setdefault(names[annotation["category_id"]], []).append(annotation.get("segmentation"))
    return images


def _union(segmentations: list[Any], image: CocoImage) -> NDArray[np.bool_]:
    from pycocotools import mask as run_lengths

    size, union = [image.height, image.width], np.zeros((image.height, image.width), dtype=bool)
    for each in segmentations:
        if isinstance(each, dict):
            if list(each["size"]) != size:
                raise OrdsegError(f"one of its masks has the size {each['size']}, and not the image's {size}")
            if isinstance(each["counts"], list) and sum(each["counts"]) != union.size:
                raise OrdsegError("the run lengths of one of its masks do not add up to the image")
            encoded = run_lengths.frPyObjects(each, *size) if isinstance(each["counts"], list) else each
        elif polygons := [polygon for polygon in each or () if len(polygon) >= 6]:
            encoded = run_lengths.merge(run_lengths.frPyObjects(polygons, *size))
        else:
            raise OrdsegError("one of its objects has a box or points, but no outline; draw one, or remove the object")
        union |= run_lengths.decode(encoded) > 0
    return union
