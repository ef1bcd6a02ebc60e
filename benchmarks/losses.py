"""The losses, forward and backward."""

from functools import partial

import torch
from torch.nn import functional

from benchmarks import literal
from benchmarks.measure import Row, autocast, duration, logits_and_target, megabytes, seconds, tensor_peak
from ordseg import ClassOrder, OrdinalSegmenter
from ordseg.functional import cross_entropy, csdt_loss, csnp_loss, o2_loss


def ours(logits, target, with_o2=False):
    log_probs = logits.log_softmax(dim=1)
    probs, valid = log_probs.exp(), target != 255
    unchecked = {"validate_args": False}  # as in a training step
    total = cross_entropy(log_probs, target, **unchecked)
    total = total + csnp_loss(probs, valid=valid, **unchecked) + csdt_loss(probs, valid=valid, **unchecked)
    return total + o2_loss(probs, target, **unchecked) if with_o2 else total


def pair_loop(logits, target):
    probs = logits.softmax(dim=1)
    return functional.cross_entropy(logits, target) + literal.csnp(probs) + literal.csdt(probs)


def backward(loss, logits, target):
    return lambda: loss(logits.detach().requires_grad_(), target).backward()


def training_step(classes, target):
    """A step of the default network with cross-entropy, optimizer included."""
    module = OrdinalSegmenter(ClassOrder.chain(classes), encoder_weights=None, dice_weight=0).to(target.device)
    optimizer = torch.optim.AdamW(module.parameters(), fused=True)
    batch = {"image": torch.randn(len(target), 3, *target.shape[1:], device=target.device), "mask": target}

    def step():
        with autocast(target.device):
            loss = module.training_step(batch, 0)["loss"]
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def rows(device):
    for classes in (5, 10, 19):
        inputs = logits_and_target(4, classes, (256, 256), device)
        fast, slow = backward(ours, *inputs), backward(pair_loop, *inputs)
        ours_time, loop_time = seconds(fast, slow, repeats=5)
        yield Row(
            "CE + CSNP + CSDT, against the pair loop",
            f"4 x 256x256, K = {classes}",
            *map(duration, (ours_time, loop_time)),
            f"{loop_time / ours_time:.1f}x faster",
            megabytes(tensor_peak(fast, device)),
        )
    for batch, shape, classes in ((4, (128, 128), 4), (4, (128, 128), 19), (2, (384, 640), 4), (2, (384, 640), 19)):
        inputs = logits_and_target(batch, classes, shape, device)
        every = backward(partial(ours, with_o2=True), *inputs)
        every_time, plain_time = seconds(every, backward(functional.cross_entropy, *inputs))
        (step_time,) = seconds(training_step(classes, inputs[1]), repeats=3)
        yield Row(
            "CE + O2 + CSNP + CSDT, against CE; a step",
            f"{batch} x {shape[1]}x{shape[0]}, K = {classes}",
            duration(every_time),
            f"{duration(plain_time)}; {duration(step_time)}",
            f"{every_time / plain_time:.1f}x; {every_time / step_time:.1%}",
            megabytes(tensor_peak(every, device)),
        )
