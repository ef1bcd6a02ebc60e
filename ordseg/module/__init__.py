"""The LightningModules."""

from ordseg.module.gaussian_segmenter import GaussianSegmenter
from ordseg.module.loading import load_module
from ordseg.module.segmenter import OrdinalSegmenter

__all__ = ["GaussianSegmenter", "OrdinalSegmenter", "load_module"]
