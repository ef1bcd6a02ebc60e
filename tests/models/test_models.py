import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

from ordseg import ClassOrder, OrdinalSegmenter
from ordseg.errors import OrdsegError
from ordseg.models import ARCHITECTURES, GaussianClassifier, PaperUNet

SMALL = {
    "dpt": {
        "encoder_name": "tu-test_vit",
        "arch_kwargs": {"decoder_intermediate_channels": [8] * 4, "decoder_fusion_channels": 8},
    },
    "paper-unet": {"arch_kwargs": {"width": 4}},
}


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_every_architecture_trains_and_predicts_at_an_odd_size(arch):
    options = {"encoder_name": "tu-test_resnet"} | SMALL.get(arch, {})
    module = OrdinalSegmenter(ClassOrder.chain(4), arch, encoder_weights=None, in_channels=2, **options)
    batch = {"image": torch.rand(2, 2, 45, 70), "mask": torch.randint(4, (2, 45, 70))}
    module.training_step(batch, 0)["loss"].backward()
    assert all(p.grad.isfinite().all() for p in module.parameters() if p.grad is not None)
    assert module.eval()(torch.rand(1, 2, 7, 19)).shape == (1, 4, 7, 19)


def test_the_papers_unet_has_its_31_million_parameters():
    with torch.device("meta"):
        assert round(sum(p.numel() for p in PaperUNet(3, 4).parameters()) / 1e5) == 310


def test_an_unknown_architecture_lists_the_known_ones():
    with pytest.raises(OrdsegError, match=r"choose from unet, .*paper-unet"):
        OrdinalSegmenter(ClassOrder.chain(2), "vnet")


@pytest.mark.parametrize("prior", ["uniform", "estimated"])
@pytest.mark.parametrize("feature", [1, "grey", "all"])
def test_the_gaussian_classifier_matches_scikit_learn(feature, prior):
    torch.manual_seed(0)
    labels = torch.randint(6, (4, 50, 70)).clamp(max=2)
    images = torch.einsum("nhwij,nhwj->nihw", torch.randn(3, 3, 3)[labels], torch.randn(4, 50, 70, 3)) + labels[:, None]
    labels[:, 0] = 255
    network = GaussianClassifier(3, 3, feature, prior)
    network.fit(zip(images.split(3), labels.split(3), strict=True))

    pixels = images.movedim(1, -1)[labels != 255].double().numpy()
    features = {1: pixels[:, 1:2], "grey": pixels.mean(axis=1, keepdims=True), "all": pixels}[feature]
    kind = QuadraticDiscriminantAnalysis if feature == "all" else GaussianNB
    reference = kind(priors=np.ones(3) / 3 if prior == "uniform" else None).fit(features, labels[labels != 255])
    ours = network(images).softmax(dim=1).movedim(1, -1)[labels != 255].detach()
    np.testing.assert_allclose(ours, reference.predict_proba(features), atol=2e-3)


def test_a_constant_or_absent_class_gives_no_nan():
    labels = torch.randint(2, (1, 9, 13))
    images = (labels * torch.rand(1, 9, 13).add(1)).expand(3, -1, -1)[None]
    network = GaussianClassifier(3, 3)
    network.fit([(images, labels)])
    assert network(images).log_softmax(dim=1).isfinite().all()
    assert torch.equal(network(images).argmax(dim=1), labels)


@pytest.mark.parametrize("encoder", ["mobileone_s0", "mit_b0", "tu-swin_tiny_patch4_window7_224"])
def test_encoders_with_needs_of_their_own(encoder):
    module = OrdinalSegmenter(ClassOrder.chain(3), encoder_name=encoder, encoder_weights=None)
    logits = module(torch.rand(2, 3, 45, 70))
    logits.sum().backward()
    assert logits.shape == (2, 3, 45, 70)
