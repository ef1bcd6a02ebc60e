"""From a network's scores to labels that keep the rules. No torch."""

from ordseg.decoding.contact_repair import remove_forbidden_contacts

__all__ = ["remove_forbidden_contacts"]
