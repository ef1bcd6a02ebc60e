"""Changes to ``(N, C, *spatial)`` tensors. Each is written once, for pictures and for volumes."""

from ordseg.transforms.augment import augment
from ordseg.transforms.flips import average_over_flips
from ordseg.transforms.from_samples import stack_images
from ordseg.transforms.intensity import convert_pixels
from ordseg.transforms.sliding_window import sliding_window
from ordseg.transforms.spatial import center_crop, pad_to, resize

__all__ = [
    "augment",
    "average_over_flips",
    "center_crop",
    "convert_pixels",
    "pad_to",
    "resize",
    "sliding_window",
    "stack_images",
]
