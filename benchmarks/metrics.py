"""One update of all our metrics, against four of torchmetrics'."""

from functools import partial

from torchmetrics import MetricCollection, classification

from benchmarks.measure import Row, duration, logits_and_target, megabytes, seconds, tensor_peak
from ordseg import ClassOrder
from ordseg.metrics import ContactSurface, SegmentationScores, UnimodalPixels

THEIRS = ("MulticlassF1Score", "MulticlassJaccardIndex", "MulticlassAccuracy", "MulticlassConfusionMatrix")


def rows(device):
    for batch, shape, classes in ((8, (96, 160), 3), (16, (256, 256), 5), (2, (512, 1024), 19)):
        logits, target = logits_and_target(batch, classes, shape, device)
        order = ClassOrder.chain(classes)
        ours = MetricCollection([SegmentationScores(order), ContactSurface(order), UnimodalPixels(order)])
        theirs = MetricCollection([getattr(classification, name)(classes, ignore_index=255) for name in THEIRS])
        updates = [partial(metrics.to(device).update, logits.softmax(dim=1), target) for metrics in (ours, theirs)]
        fast, slow = seconds(*updates)
        yield Row(
            "Updating the metrics, against torchmetrics",
            f"{batch} x {shape[1]}x{shape[0]}, K = {classes}",
            *map(duration, (fast, slow)),
            f"{slow / fast:.1f}x faster",
            megabytes(tensor_peak(updates[0], device)),
        )
