"""The U-Net of "Learning Ordinality in Semantic Segmentation"."""

from itertools import pairwise

import torch
from torch import Tensor, nn


class PaperUNet(nn.Module):
    """Four levels of two convolutions and a pooling, and back up; 31 M parameters, none pretrained.

    Args:
        in_channels: The image's channels.
        classes: The output's channels.
        width: The channels of the first level. Each further level doubles them.

    Example:
        >>> PaperUNet(3, 4, width=8)(torch.rand(2, 3, 32, 48)).shape
        torch.Size([2, 4, 32, 48])
    """

    output_stride = 16

    def __init__(self, in_channels: int, classes: int, width: int = 64) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(5)]
        self.down = nn.ModuleList(_block(*pair) for pair in pairwise([in_channels, *widths]))
        self.up = nn.ModuleList(nn.ConvTranspose2d(*pair, 2, stride=2) for pair in pairwise(widths[::-1]))
        self.merge = nn.ModuleList(_block(*pair) for pair in pairwise(widths[::-1]))
        self.head = nn.Conv2d(width, classes, 1)

    def forward(self, images: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            skips.append(block(nn.functional.max_pool2d(skips[-1], 2) if skips else images))
        features = skips.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            features = merge(torch.cat([skips.pop(), up(features)], dim=1))
        logits: Tensor = self.head(features)
        return logits


def _block(in_channels: int, out_channels: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels in (in_channels, out_channels):
        convolution = nn.Conv2d(channels, out_channels, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)
