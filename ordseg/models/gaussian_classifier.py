"""A Gaussian pixel classifier: the floor that a network must beat."""

from collections.abc import Iterable
from typing import Literal

import torch
from torch import Tensor, nn

from ordseg.errors import OrdsegError, check_choice
from ordseg.functional.tensors import without_autocast

Feature = Literal["all", "grey"] | int
Prior = Literal["uniform", "estimated"]

_MIN_VARIANCE = 1e-6  # Keeps a constant class, or two equal channels, from having no density.
_NEVER = -1e30


class GaussianClassifier(nn.Module):
    """Scores each pixel by ``log prior + log N(features; mean, covariance)`` of each class.

    Args:
        in_channels: The image's channels.
        classes: The number of classes.
        feature: ``all`` channels together, their mean (``grey``), or the index of one.
        prior: ``uniform``, or ``estimated`` from the training pixels.

    Example:
        >>> images, labels = torch.tensor([[[[0.0, 0.1, 0.9, 1.0]]]]), torch.tensor([[[0, 0, 1, 1]]])
        >>> classifier = GaussianClassifier(in_channels=1, classes=2)
        >>> classifier.fit([(images, labels)])
        >>> classifier(images).argmax(dim=1)
        tensor([[[0, 0, 1, 1]]])
    """

    output_stride = 1
    projection: Tensor

    def __init__(self, in_channels: int, classes: int, feature: Feature = "all", prior: Prior = "uniform") -> None:
        super().__init__()
        check_choice("prior", prior, ("uniform", "estimated"))
        if feature not in ("all", "grey", *range(in_channels)):
            raise OrdsegError(f"feature={feature!r} is unknown; choose all, grey or a channel below {in_channels}")
        self.prior = prior
        projection = torch.eye(in_channels)
        if feature != "all":
            projection = projection.mean(dim=0, keepdim=True) if feature == "grey" else projection[[feature]]
        self.register_buffer("projection", projection)
        self.mean = nn.Parameter(torch.zeros(classes, len(projection)))
        self.whitening = nn.Parameter(torch.eye(len(projection)).repeat(classes, 1, 1))
        self.offset = nn.Parameter(torch.zeros(classes))

    @torch.no_grad()
    def fit(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Estimate the classes in one pass over standardised ``(N, C, *spatial)`` images and their labels."""
        classes, size = self.mean.shape
        # With a constant 1 beside the features, one product holds the count, the sums and the squares.
        moments = torch.zeros(classes, size + 1, size + 1, dtype=torch.float64)  # Not every device has float64.
        for images, labels in batches:
            features = images.cpu().movedim(1, -1).double() @ self.projection.T.cpu().double()
            for label in range(classes):
                rows = nn.functional.pad(features[labels.cpu() == label], (1, 0), value=1)
                moments[label] += rows.T @ rows
        counts = moments[:, 0, 0]
        moments = moments / counts.clamp(min=1)[:, None, None]
        mean = moments[:, 0, 1:]
        variances, axes = torch.linalg.eigh(moments[:, 1:, 1:] - mean[:, :, None] * mean[:, None])
        variances = variances.clamp(min=_MIN_VARIANCE)
        log_prior = (counts / counts.sum()).log() if self.prior == "estimated" else 0
        self.mean.copy_(mean)
        self.whitening.copy_(axes.mT * variances.rsqrt()[:, :, None])
        self.offset.copy_(torch.where(counts > 0, log_prior - variances.log().sum(dim=1) / 2, _NEVER))

    def forward(self, images: Tensor) -> Tensor:
        with without_autocast(images):
            weight = (self.whitening @ self.projection).flatten(0, 1)
            bias = -(self.whitening @ self.mean[..., None]).flatten(0, 1)
            deviations = (weight @ images.float().flatten(2) + bias).unflatten(1, self.mean.shape)
            scores: Tensor = self.offset[:, None] - deviations.square().sum(dim=2) / 2
            return scores.reshape(*scores.shape[:2], *images.shape[2:])
