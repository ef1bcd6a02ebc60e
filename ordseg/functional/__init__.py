"""Pure tensor maths. Tensors are ``(N, K, *spatial)`` scores or ``(N, *spatial)`` labels, in 2D or 3D.

Wherever an order is optional, ``None`` means a chain over the K channels.
"""

from ordseg.functional.consistent_labels import decode_consistent
from ordseg.functional.distance import capped_distance
from ordseg.functional.losses import csdt_loss, csnp_loss, o2_loss
from ordseg.functional.supervised import cross_entropy, soft_dice_loss
from ordseg.functional.tensor_counts import contact_surface, forbidden_contacts, unimodal_pixels

__all__ = [
    "capped_distance",
    "contact_surface",
    "cross_entropy",
    "csdt_loss",
    "csnp_loss",
    "decode_consistent",
    "forbidden_contacts",
    "o2_loss",
    "soft_dice_loss",
    "unimodal_pixels",
]
