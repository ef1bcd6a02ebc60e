"""Reading a pair's truth in any of its forms: as one mask of all the classes, or as binary layers."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordseg.errors import OrdsegError
from ordseg.files.formats import OUTLINE_SUFFIX, read_raster
from ordseg.files.masks import NO_VALUE, Mask, coordinates, foreground, mask_of_array, mask_of_raster, solid_values
from ordseg.files.outlines import draw_coco, draw_labelme
from ordseg.files.pairing import Pair, fold_case
from ordseg.files.raster import Raster
from ordseg.grid import check_same_shape

Masks = dict[str, Mask]
"""One mask under the key ``""``, or a binary layer under each class's name or each plane's :func:`plane_tag`."""


def plane_tag(position: int) -> str:
    """What a file's plane is called, where each class has one."""
    return f"plane {position}"


def read_masks(pair: Pair) -> Masks:
    """The truth of a pair, with the pieces of each class joined."""
    pieces = defaultdict(list)
    for tag, path in pair.mask_files:
        masks = _read_file(path, pair)
        if tag and "" not in masks:
            raise OrdsegError(f"{path}: its name makes it the file of one class, but it holds several")
        for own_tag, mask in masks.items():
            pieces[tag or fold_case(own_tag)].append(mask)
    return {tag: _joined(masks) if masks[1:] else masks[0] for tag, masks in pieces.items()}


def is_binary(mask: Mask) -> bool:
    """Whether a mask shows one value on black, though its edges may be blurred."""
    codes, run_index = np.unique(as_layer(mask).shown.clip(min=0), return_inverse=True)
    brightness = coordinates(codes).max(axis=1)
    if len(codes) > 1 and brightness.min() > brightness.max() / 2:
        return False
    return len(codes) <= 2 or mask.lossy or solid_values(mask.paint(run_index), len(codes)).sum() <= 2


def binary_layer(mask: Mask) -> NDArray[np.bool_]:
    """Where a file of one class shows it. A file that holds anything else is an error."""
    if not is_binary(mask):
        raise OrdsegError(
            f"{mask.path}: it stands for one class, but it is not one value on black; "
            "if it is a soft map, set `threshold`, and if it holds all the classes, choose it alone with `masks`"
        )
    return foreground(as_layer(mask))


def as_layer(mask: Mask) -> Mask:
    """A file of one class, with ``NO_VALUE`` where it has no data. Its 0 means outside, whatever the file declares."""
    return mask.without_no_data() if mask.no_data else mask


def brightness_of(raster: Raster) -> NDArray[Any]:
    """The ``(H, W, C)`` values of soft maps, with NaN where there are none. A colour counts by its brightest part."""
    values = raster.pixels
    if values.shape[2] == 3 and values.dtype == np.uint8 and not _has_planes(raster):
        values = values.max(axis=2, keepdims=True)
    elif raster.palette is not None:
        values = raster.palette.max(axis=1)[values]
    return np.where(raster.pixels[..., :1] == raster.no_data, np.nan, values) if raster.no_data else values


def _read_file(path: Path, pair: Pair) -> Masks:
    if path.suffix.lower() == OUTLINE_SUFFIX:
        drawn = draw_labelme(path) if pair.coco_id is None else draw_coco(path, pair.coco_id)
        return {label: mask_of_array(path, inside) for label, inside in drawn.items()}
    raster = read_raster(path)
    if pair.soft_level is not None:
        values = brightness_of(raster)
        planes = np.where(np.isnan(values), np.int32(NO_VALUE), values > pair.soft_level)
        masks = [replace(mask_of_array(path, plane), one_bit=True) for plane in np.moveaxis(planes, 2, 0)]
    elif _has_planes(raster):
        masks = [mask_of_array(path, plane) for plane in np.moveaxis(raster.with_alpha_as_channel(), 2, 0)]
    else:
        masks = [mask_of_raster(path, raster)]
    return {plane_tag(k): mask for k, mask in enumerate(masks)} if masks[1:] else {"": masks[0]}


def _has_planes(raster: Raster) -> bool:
    """Whether each channel is a class, and no part of a colour."""
    pixels = raster.pixels
    if raster.alpha is not None:
        # No drawing hides under transparent pixels, so one that does shows that the alpha is only a further plane.
        hidden = pixels[raster.alpha == 0] if raster.alpha_may_be_data else pixels[:0]
        return bool((hidden != hidden[:1]).any()) and len(np.unique(raster.with_alpha_as_channel())) == 2
    if pixels.shape[2] != 3:
        return bool(pixels.shape[2] > 1)
    if raster.is_colour and pixels.dtype == np.uint8:
        return False
    return bool(np.nanmax(pixels) <= 1 and not (pixels == pixels[..., :1]).all())


def _joined(pieces: list[Mask]) -> Mask:
    first = pieces[0]
    for piece in pieces[1:]:
        check_same_shape(piece.path, piece.shape, first.path, first.shape)
    inside = np.any([binary_layer(piece) for piece in pieces], axis=0)
    painted = {int(piece.values.max()): piece.path for piece in pieces if not (piece.one_bit or piece.lossy)}
    values = sorted(value for value in painted if value > 0)
    if len(values) > 1:
        raise OrdsegError(
            f"{painted[values[0]]} and {painted[values[1]]} are taken for pieces of one class, but differ in their "
            "value; write {class} in `masks` if they are two classes, or set `threshold` to 0 if they are one"
        )
    joined = mask_of_array(first.path, inside)
    if values:
        palette = next((piece.palette for piece in pieces if piece.path == painted[values[0]]), None)
        joined = replace(joined, values=joined.values * values[0], one_bit=False, palette=palette)
    return joined
