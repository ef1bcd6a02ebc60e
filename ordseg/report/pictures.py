"""RGB pictures of images, labels and their differences."""

import colorsys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ordseg.grid import Shape
from ordseg.order import IGNORE, ClassOrder
from ordseg.sample import Labels, Pixels, Sample, look_up, resize_labels
from ordseg.scores import forbidden_pixels

Picture = NDArray[np.uint8]

PANEL_SIDE = 256
_MARK = (255, 0, 64)
_AGREEMENT = np.array([(16, 16, 16), (230, 40, 40), (40, 200, 70), (50, 90, 230)], dtype=np.uint8)


def class_colours(num_classes: int) -> Picture:
    """``(256, 3)``: blue to yellow along the labels, never red, and grey for ignored pixels."""
    colours = np.full((IGNORE + 1, 3), 128, dtype=np.uint8)
    for label, share in enumerate(np.linspace(0, 1, num_classes)):
        lightness = 0.2 + 0.4 * share + (0.14 if label % 2 and num_classes > 4 else 0)
        colours[label] = np.multiply(colorsys.hls_to_rgb(0.68 - 0.54 * share, lightness, 0.65), 255)
    return colours


def viewable(image: Pixels) -> Picture:
    """A ``(C, H, W)`` image as 8-bit RGB. Other types are stretched, and further channels are left out."""
    values = np.moveaxis(image[:3] if len(image) >= 3 else image[:1], 0, -1)
    if values.dtype != np.uint8:
        low, high = np.percentile(values[::4, ::4], [0.5, 99.5])
        values = ((values.astype(np.float32) - low) * (255 / (high - low or 1))).clip(0, 255).astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(values, (*image.shape[1:], 3)))


def overlay(image: Pixels, labels: Labels, num_classes: int) -> Image.Image:
    """The ``(C, H, W)`` image, tinted by class."""
    tint = Image.fromarray(look_up(class_colours(num_classes), labels))
    return Image.blend(Image.fromarray(viewable(image)), tint, 0.4)


def labelled_panels(sample: Sample, num_classes: int) -> dict[str, Picture]:
    """Small pictures of an image and its labels, by title."""
    height, width = _panel_shape(sample.grid.shape)
    image = Image.fromarray(viewable(sample.image)).resize((width, height))
    labels = resize_labels(sample.labels, (height, width))
    tinted = overlay(np.moveaxis(np.asarray(image), 2, 0), labels, num_classes)
    return {
        "image": np.asarray(image),
        "with its labels": np.asarray(tinted),
        "labels": class_colours(num_classes)[labels],
    }


def agreement(truth: NDArray[np.bool_], predicted: NDArray[np.bool_]) -> Picture:
    """One class: red where only predicted, green where only true, and blue where both."""
    return _AGREEMENT[2 * truth + predicted]


def panels(
    image: Pixels | None, truth: Labels, predicted: Labels, order: ClassOrder, focus: int | None = None
) -> dict[str, Picture]:
    """Small pictures of one image's result by title, with the agreement on the class ``focus``.

    The image is ``(C, *spatial)``. Of a volume they show the middle slice.
    """
    middle: Any = (..., *(side // 2 for side in truth.shape[:-2]), slice(None), slice(None))
    counted = np.where(truth == IGNORE, IGNORE, predicted)
    clashes = forbidden_pixels(counted, order)[middle]
    image, truth, counted = None if image is None else image[middle], truth[middle], counted[middle]

    height, width = _panel_shape(truth.shape)
    true, seen, marked = (resize_labels(each, (height, width)) for each in (truth, counted, clashes.astype(np.uint8)))
    rows, columns = np.nonzero(clashes)  # shrinking must not hide a contact
    marked[rows * height // truth.shape[0], columns * width // truth.shape[1]] = 1
    colours = class_colours(len(order))
    drawn = {} if image is None else {"image": np.asarray(Image.fromarray(viewable(image)).resize((width, height)))}
    drawn |= {"truth": colours[true], "prediction": colours[seen]}
    if focus is not None:
        drawn[f"agreement: {order.names[focus]}"] = agreement(true == focus, seen == focus)
    return drawn | {"forbidden contacts": np.where(marked[..., None], _MARK, colours[seen] // 3).astype(np.uint8)}


def _panel_shape(shape: Shape) -> Shape:
    return tuple(max(1, round(side * PANEL_SIDE / max(shape))) for side in shape)
