"""Finding the images that are copies of each other: saved again as JPEG, resized, mirrored or turned."""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ordseg.catalog.linked import linked_sets
from ordseg.sample import Sample

Thumbnail = NDArray[np.float32]
"""A small grey square with a mean of 0 and a length of 1, so that two of them are from 0 to 2 apart."""

_SIDE = 16
_FARTHEST_TWIN = 0.15  # JPEG of quality 40 moves a photograph by 0.01, and a noisy drawing by 0.1.
_SHARE_OF_USUAL_DISTANCE = 0.18  # In some sets all images look alike, and only far nearer ones are copies.
_MOST_COPIES, _CANDIDATES = 16, 32
_BLOCK, _COARSE = 256, 6


def thumbnail_of(sample: Sample) -> Thumbnail:
    """Of a picture, or of the middle slice of a volume."""
    pixels = sample.channels_last[len(sample.labels) // 2] if sample.grid.rank == 3 else sample.channels_last
    if pixels.dtype == np.uint8 and pixels.shape[2] in (1, 3):
        grey = Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0]).convert("L")
    else:
        grey = Image.fromarray(pixels.mean(axis=2, dtype=np.float32))
    small = np.asarray(grey.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=16), np.float32)
    small = small - small.mean()
    return np.asarray(small / (np.linalg.norm(small) or 1))


def twin_keys(digests: Sequence[str], thumbnails: Sequence[Thumbnail]) -> list[str]:
    """For each image, a key that it shares with its copies alone."""
    by_digest = dict(zip(digests, thumbnails, strict=True))
    distinct, links = list(by_digest), [[k] for k in range(len(by_digest))]
    for one, other in _copies(np.array(list(by_digest.values()))):
        links[one].append(other)
    key = {distinct[k]: distinct[twins[0]] for twins in linked_sets(links) for k in twins}
    return [key[digest] for digest in digests]


def _sketches_of(thumbnails: NDArray[np.float32]) -> NDArray[np.float32]:
    """What mirrors and turns leave of each thumbnail: how strong its waves are, but not where. It shows no picture."""
    # A mirror changes only the signs of the cosine transform, and a quarter turn also transposes it.
    cosines = np.cos(np.pi / _SIDE * np.outer(np.arange(_SIDE), np.arange(_SIDE) + 0.5)).astype(np.float32)
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    sizes = np.abs(cosines @ thumbnails @ cosines.T)
    return np.where(np.tri(_SIDE, dtype=bool), np.maximum(sizes, sizes.mT), np.minimum(sizes, sizes.mT))


def stored_sketches(thumbnails: Sequence[Thumbnail]) -> list[str]:
    """The sketches of thumbnails as text, for a checkpoint."""
    return [b64encode(each.tobytes()).decode() for each in _sketches_of(np.array(thumbnails)).astype("<f2")]


def originals_of(sketches: Sequence[str], earlier: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The position of each image that is a copy of an ``earlier`` one, and that one's, from their stored sketches."""
    new, old = _from_text(sketches), _from_text(earlier)
    for start in range(0, len(new), _BLOCK):
        likeness = new[start : start + _BLOCK] @ old.T
        for row in np.flatnonzero(_are_copies(likeness, len(old)).any(axis=1)).tolist():
            yield start + row, int(likeness[row].argmax())


def _from_text(sketches: Sequence[str]) -> NDArray[np.float32]:
    values = np.array([np.frombuffer(b64decode(each), "<f2") for each in sketches], np.float32)
    return np.asarray(values / np.linalg.norm(values, axis=1, keepdims=True).clip(min=1e-6))  # They have few digits.


def _copies(thumbnails: NDArray[np.float32]) -> Iterator[tuple[int, int]]:
    for start, candidates in _look_alikes(thumbnails):
        own, others = thumbnails[start : start + len(candidates)], thumbnails[candidates]
        turned = np.stack([np.rot90(side, turns, (1, 2)) for side in (own, own[:, ::-1]) for turns in range(4)], axis=3)
        likeness = (others.reshape(*candidates.shape, -1) @ turned.reshape(len(own), -1, 8)).max(axis=2)
        for row, column in np.argwhere(_are_copies(likeness, len(thumbnails))):
            yield start + row, candidates[row, column]


def _are_copies(likeness: NDArray[np.float32], count: int) -> NDArray[np.bool_]:
    """From the dot products of each image with its nearest in a set of ``count``."""
    distances = np.sqrt((2 - 2 * likeness).clip(min=0))
    place = min(_MOST_COPIES, max(count // 3, 2))
    usual = np.partition(distances, place)[:, place, None] if count > place else 1
    return np.asarray(distances < np.minimum(_SHARE_OF_USUAL_DISTANCE * usual, _FARTHEST_TWIN))


def _look_alikes(thumbnails: NDArray[np.float32]) -> Iterator[tuple[int, NDArray[np.int64]]]:
    """For each block of images, its start and the few others that each is worth comparing with in every turn."""
    features = _sketches_of(thumbnails)[:, :_COARSE, :_COARSE].reshape(len(thumbnails), -1)
    half_squares, kept = np.square(features).sum(axis=1) / 2, min(_CANDIDATES, len(features))
    for start in range(0, len(features), _BLOCK):
        farness = half_squares - features[start : start + _BLOCK] @ features.T
        yield start, np.argpartition(farness, kept - 1)[:, :kept]
