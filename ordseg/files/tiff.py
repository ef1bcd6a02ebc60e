"""Reading TIFF."""

from pathlib import Path

import numpy as np

from ordseg.errors import OrdsegError
from ordseg.files.pillow_formats import read_with_pillow
from ordseg.files.raster import NO_VOLUMES, Raster, check_pixel_count, split_alpha, upright
from ordseg.sample import MAX_CHANNELS

_AS_STORED = (0, 1, 2)  # TIFF's two kinds of grey, and RGB. Inverting "min is white" would swap labels.


def read_tiff(path: Path) -> Raster:
    """The picture with all its channels, turned as its orientation tag says."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        page, axes, shape = series.keyframe, series.axes, series.shape
        if page.photometric not in _AS_STORED:
            return read_with_pillow(path)
        if axes == "QYX" and shape[2] <= MAX_CHANNELS and shape[2] < min(shape[:2]):
            axes = "YXC"  # an (H, W, C) array that was saved without naming its axes
        further = [axis for axis, size in zip(axes, shape, strict=True) if axis not in "YX" and size > 1]
        if further not in ([], ["C"], ["S"]) or any(other.shape == shape for other in file.series[1:]):
            raise OrdsegError(
                f"it is a stack of shape {shape}, and {NO_VOLUMES} (if these are channels, save with axes CYX)"
            )
        height, width = shape[axes.index("Y")], shape[axes.index("X")]
        check_pixel_count(height * width)
        pixels = np.moveaxis(series.asarray(), (axes.index("Y"), axes.index("X")), (0, 1))
        pixels = upright(pixels.reshape(height, width, -1), int(page.tags.valueof("Orientation", 1)))
        # Writers call any fourth channel alpha, so only one that is mostly opaque is surely not data.
        is_alpha = page.extrasamples and page.extrasamples[-1] and pixels.dtype.kind == "u"
        if is_alpha and (pixels[..., -1] == np.iinfo(pixels.dtype).max).mean() > 0.5:
            return split_alpha(pixels)
        return Raster(pixels)
