import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from ordseg import data
from ordseg.data.datasets.driving_trees import driving_classes
from ordseg.errors import OrdsegError
from tests.data import layouts
from tests.data.test_folder import everything
from tests.helpers import GREYS, photo, rings, save


def labels_in(datamodule, name):
    datamodule.setup("fit")
    return everything(datamodule)[name][1].numpy()


@pytest.mark.parametrize(
    ("kind", "write"),
    [
        (data.BreastAestheticsDataModule, partial(layouts.grey_bands, greys=[0, 85, 170, 255])),
        (data.TeethUCVDataModule, partial(layouts.grey_bands, greys=[59, 60, 179, 180])),
        (data.MobbioDataModule, partial(layouts.grey_bands, greys=[0, 80, 160, 240], subset=True)),
        (data.CervixDataModule, partial(layouts.grey_bands, greys=[0, 60, 120, 180, 240], subset=True)),
        (data.TeethISBIDataModule, layouts.teeth_isbi),
        (partial(data.CityscapesDataModule, void="paper"), layouts.cityscapes),
        (data.CamVidDataModule, layouts.camvid),
    ],
)
def test_native_layouts(tmp_path, kind, write):
    name, expected = write(tmp_path)
    np.testing.assert_array_equal(labels_in(kind(tmp_path), name), expected)


def test_what_bdd_leaves_unlabelled_is_unknown_in_cityscapes_too(tmp_path):
    name, _ = layouts.cityscapes(tmp_path)  # ego vehicle, static, parking, road, sidewalk, trailer and rider
    expected = np.array([0, 0, 0, 2, 3, 0, 5])[layouts.BANDS]
    np.testing.assert_array_equal(labels_in(data.CityscapesDataModule(tmp_path), name), expected)


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize(
    ("kind", "tree", "bands", "count"),
    [
        (data.BDD10KDataModule, "wroadagents_nodrivable_noabstract", [0, 1, 2, 2, 3, 8, 5], 12),
        (data.BDDIntersectedDataModule, "reduced", [0, 1, 5, 6, 3, 4, 4], 11),
        (data.BDDIntersectedDataModule, "wroadagents", [0, 1, 12, 13, 3, 8, 5], 11),
    ],
)
def test_bdd_in_both_conventions(tmp_path, old, kind, tree, bands, count):
    name, datamodule = layouts.bdd(tmp_path, old), kind(tmp_path, tree)
    np.testing.assert_array_equal(labels_in(datamodule, name), np.array(bands)[layouts.BANDS])
    assert len(datamodule.scan.labelled) == count


@pytest.mark.parametrize(
    ("tree", "parents"),
    [
        ("reduced", [0, 1, 2, 2, 2, 5]),
        ("wroadagents", [0, 1, *[2] * 10, 12]),
        ("wroadagents_noabstract", [0, 1, *[2] * 10, 12]),
        ("wroadagents_nodrivable", [0, 1, *[2] * 9]),
        ("wroadagents_nodrivable_noabstract", [0, 1, *[2] * 9]),
    ],
)
def test_the_five_driving_trees(tree, parents):
    order, codes = driving_classes(tree, "bdd")
    assert set(order.edges) == {(parent, child) for child, parent in enumerate(parents, start=1)}
    assert {code for group in codes.classes for code in group} >= {*range(19), 255}


def test_every_cityscapes_id_has_one_class():
    codes = driving_classes("wroadagents_nodrivable", "cityscapes")[1]
    assert sorted(code for group in codes.classes for code in group) == list(range(34))


def test_real_bdd_frames(real_data):
    datamodule = data.BDD10KDataModule(real_data("bdd100k-sample"), size=64)
    datamodule.setup("fit")
    assert (len(datamodule.scan.labelled), len(datamodule.splits.records["test"])) == (24, 8)
    assert np.argmax(datamodule.spec.class_pixels) == datamodule.order.names.index("environment")


def test_real_camvid_is_not_forced_into_its_tree(real_data):
    datamodule = data.CamVidDataModule(real_data("camvid"), size=64)
    datamodule.setup("fit")
    assert datamodule.order.forbidden_pairs
    assert not datamodule.spec.observed_order.forbidden_pairs


def test_the_real_axon_files_have_our_checksums(real_data):
    root = real_data("axon-sem")
    listed = dict(line.split() for line in data.AxonDataModule.checksums.read_text().splitlines())
    assert listed == {name: hashlib.sha256((root / name).read_bytes()).hexdigest() for name in listed}


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Three rats at the makers' paths on a loopback server, and the requests that it got."""
    requests, lines = [], []
    for k in (1, 2, 4):
        stem = f"sub-rat{k}/micr/sub-rat{k}_sample-a_SEM"
        files = {
            "images": save(tmp_path / f"server/{stem}.png", photo(rings(k))),
            "masks": save(tmp_path / f"server/derivatives/labels/{stem}_seg-axonmyelin-manual.png", GREYS[rings(k)]),
        }
        lines += [f"{d}/sub-rat{k}_sample-a.png {hashlib.sha256(p.read_bytes()).hexdigest()}" for d, p in files.items()]
    (tmp_path / "sums.txt").write_text("\n".join(lines))
    monkeypatch.setattr(data.AxonDataModule, "checksums", tmp_path / "sums.txt")
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *args):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "server")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def test_axon_downloads_only_what_it_lacks(tmp_path, mirror):
    url, requests = mirror
    datamodule = data.AxonDataModule(tmp_path / "axon", url)
    datamodule.prepare_data()
    (tmp_path / "axon/masks/sub-rat2_sample-a.png").write_text("damaged")
    datamodule.prepare_data()
    assert len(requests) == 6 + 1
    np.testing.assert_array_equal(labels_in(datamodule, "sub-rat2_sample-a"), rings(2))


def test_axon_refuses_a_wrong_checksum(tmp_path, mirror):
    (tmp_path / "server/sub-rat1/micr/sub-rat1_sample-a_SEM.png").write_text("something else")
    with pytest.raises(OrdsegError, match="SHA256"):
        data.AxonDataModule(tmp_path / "axon", mirror[0]).prepare_data()
    assert not list((tmp_path / "axon").rglob("*.png"))
