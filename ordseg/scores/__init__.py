"""Scores of masks that are NumPy arrays, in 2D or 3D. No torch."""

from ordseg.scores.contacts import contact_surface, count_contacts, forbidden_pixels
from ordseg.scores.counting import Counts, count_confusion, count_labels
from ordseg.scores.overlap import class_dice, class_scores, mean_scores
from ordseg.scores.surfaces import surface_distances
from ordseg.scores.table import SCORES

__all__ = [
    "SCORES",
    "Counts",
    "class_dice",
    "class_scores",
    "contact_surface",
    "count_confusion",
    "count_contacts",
    "count_labels",
    "forbidden_pixels",
    "mean_scores",
    "surface_distances",
]
