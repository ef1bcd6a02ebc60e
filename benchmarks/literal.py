"""The losses as one would first write them: a loop over class pairs, and kornia's distance transform."""

import torch
from kornia.contrib import distance_transform


def forbidden_pairs(classes):
    return [(a, b, b - a - 1) for a in range(classes) for b in range(a + 2, classes)]


def csnp(probs):
    total, pairs = 0, forbidden_pairs(probs.shape[1])
    for a, b, cost in pairs:
        for one, other in ((probs[:, a], probs[:, b]), (probs[:, b], probs[:, a])):
            total += cost * ((one[:, 1:] * other[:, :-1]).mean() + (one[:, :, 1:] * other[:, :, :-1]).mean()) / 2
    return total / (2 * len(pairs))


def csdt(probs, threshold=0.5, cap=10):
    with torch.no_grad():
        seeds = probs > threshold
        near = (cap - distance_transform(seeds.float())).clamp(min=0) * seeds.any(dim=(2, 3), keepdim=True)
    terms = []
    for a, b, cost in forbidden_pairs(probs.shape[1]):
        if pixels := ((near[:, a] > 0) | (near[:, b] > 0)).sum():
            terms.append(cost * (probs[:, a] * near[:, b] + probs[:, b] * near[:, a]).sum() / pixels)
    return sum(terms) / (cap * len(terms))
