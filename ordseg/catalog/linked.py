"""Gathering the items that have something in common."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence


def linked_sets(keys: Sequence[Iterable[Hashable]]) -> list[list[int]]:
    """The positions of the items that share one of their keys, directly or through others."""
    leader = list(range(len(keys)))

    def find(k: int) -> int:
        while leader[k] != k:
            leader[k] = leader[leader[k]]
            k = leader[k]
        return k

    first: dict[Hashable, int] = {}
    for k, its_keys in enumerate(keys):
        for key in its_keys:
            leader[find(k)] = find(first.setdefault(key, k))
    sets = defaultdict(list)
    for k in range(len(keys)):
        sets[find(k)].append(k)
    return list(sets.values())
