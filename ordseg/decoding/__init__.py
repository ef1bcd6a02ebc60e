"""From log-probabilities and rules to valid labels, in 2D or 3D. No torch."""

from ordseg.decoding.decoder import Decoded, decode
from ordseg.rules.rule_set import Rules, Stack
from ordseg.rules.validity import obeys

__all__ = ["Decoded", "Rules", "Stack", "decode", "obeys"]
