"""The maths written out pair by pair and pixel by pixel, sharing no code with ordseg."""

from itertools import combinations, product

import numpy as np
import torch
from hypothesis import strategies as st

from ordseg import ClassOrder


def path_length(edges, start, end):
    frontier, steps = {start}, 0
    while frontier:
        frontier, steps = {n for m, n in edges if m in frontier}, steps + 1
        if end in frontier:
            return steps
    return 0


def cost(order):
    table = np.zeros((len(order), len(order)))
    for a, b in combinations(range(len(order)), 2):
        if (a, b) not in order.allowed:
            table[a, b] = table[b, a] = max(0, path_length(order.edges, a, b) - 1, path_length(order.edges, b, a) - 1)
    return table


def directed_edges(order, reference):
    """The edges that are not free, as (should be lower, should be higher)."""
    for m, n in order.edges:
        if n == reference or path_length(order.edges, n, reference):
            yield m, n
        elif m == reference or path_length(order.edges, reference, m):
            yield n, m


def pixels(valid):
    return [tuple(position) for position in np.argwhere(np.asarray(valid))]


def neighbour_pairs(valid, axis):
    counted = set(pixels(valid))
    following = ((u, (*u[:axis], u[axis] + 1, *u[axis + 1 :])) for u in sorted(counted))
    return [(u, v) for u, v in following if v in counted]


def o2(probs, target, order, margin=0.05):
    p, counted = probs.movedim(1, -1), pixels(target != 255)
    hinges = [
        torch.relu(margin + p[u][low] - p[u][high])
        for u in counted
        for low, high in directed_edges(order, int(target[u]))
    ]
    return sum(hinges, 0 * probs.sum()) / max(len(counted), 1)


def csnp(probs, order, valid):
    p, table, total = probs.movedim(1, -1), torch.tensor(cost(order), dtype=probs.dtype), 0 * probs.sum()
    for axis in range(1, valid.ndim):
        pairs = neighbour_pairs(valid, axis)
        total = total + sum(p[u] @ table @ p[v] for u, v in pairs) / max(len(pairs), 1)
    return total / (valid.ndim - 1) / max(int(table.count_nonzero()), 1)


def distances(seeds, cap):
    result = torch.full(seeds.shape, float(cap), dtype=torch.float64)
    everywhere = torch.tensor(list(product(*map(range, seeds.shape[2:]))), dtype=torch.float64)
    for n, k in product(*map(range, seeds.shape[:2])):
        if seeds[n, k].any():
            nearest = (everywhere[:, None] - seeds[n, k].nonzero()).norm(dim=2).min(dim=1).values
            result[n, k] = nearest.clamp(max=cap).view(seeds.shape[2:])
    return result


def csdt(probs, order, valid, form, threshold=0.5, cap=10):
    table, far = cost(order), distances((probs > threshold) & valid[:, None], cap)
    terms = []
    for a, b in combinations(range(len(order)), 2):
        field = -far if form == "distance" else cap - far
        counted = valid if form == "distance" else valid & ((field[:, a] > 0) | (field[:, b] > 0))
        if table[a, b] and counted.any():
            terms.append(table[a, b] * (probs[:, a] * field[:, b] + probs[:, b] * field[:, a])[counted].mean())
    return sum(terms, 0 * probs.sum()) / cap / max(len(terms), 1)


def contact_surface(labels, order):
    table, shares = cost(order), []
    for axis in range(1, labels.ndim):
        changes = [(labels[u], labels[v]) for u, v in neighbour_pairs(labels != 255, axis) if labels[u] != labels[v]]
        shares.append(np.mean([table[int(a), int(b)] > 0 for a, b in changes]) if changes else 0)
    return np.mean(shares)


def unimodal_pixels(probs, order, valid):
    p = probs.movedim(1, -1)
    single = [
        all(p[u][low] <= p[u][high] for low, high in directed_edges(order, int(p[u].argmax()))) for u in pixels(valid)
    ]
    return np.mean(single) if single else 0


@st.composite
def orders(draw):
    count = draw(st.integers(2, 6))
    pairs = list(combinations(range(count), 2))
    edges = draw(
        st.one_of(
            st.just([(k - 1, k) for k in range(1, count)]),
            st.tuples(*(st.tuples(st.integers(max(0, k - 2), k - 1), st.just(k)) for k in range(1, count))),
            st.lists(st.sampled_from(pairs), unique=True),
        )
    )
    label = draw(st.permutations(range(count)))
    allow = draw(st.lists(st.sampled_from(pairs), max_size=1))
    return ClassOrder.from_edges(count, [(label[m], label[n]) for m, n in edges], allow)


@st.composite
def batches(draw):
    """An order, float64 probabilities, and labels of which some or all may be ignored."""
    order = draw(orders())
    shape = draw(st.sampled_from([(3, 5), (1, 7), (6, 1), (2, 14), (2, 3, 4)]))
    generator = torch.Generator().manual_seed(draw(st.integers(0, 10**6)))
    probs = (3 * torch.randn(2, len(order), *shape, generator=generator, dtype=torch.float64)).softmax(dim=1)
    target = torch.randint(len(order), (2, *shape), generator=generator)
    target[torch.rand(target.shape, generator=generator) < draw(st.sampled_from([0, 0, 0.3, 0.3, 1]))] = 255
    return order, probs, target
