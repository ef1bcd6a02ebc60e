import unicodedata

import pytest

from ordseg.catalog.data_folder import read_folder
from ordseg.errors import OrdsegError


def find(root, names, **options):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return read_folder(root, **options).found


@pytest.mark.parametrize(
    ("image", "mask", "split"),
    [
        ("images/a.jpg", "masks/a.png", None),
        ("Images/A.JPG", "MASKS/a.PNG", None),
        ("imgs/a.b c.tif", "labels/a.b c_mask.tif", None),
        ("images/é.png", unicodedata.normalize("NFD", "masks/é-GT.bmp"), None),
        ("images/x/a.png", "masks/x/a_manual1.png", None),
        ("images/img_01.png", "masks/mask_01.png", None),
        ("train/images/a.png", "train/masks/a.png", "train"),
        ("images/Validation/a.png", "annotations/Validation/a.png", "val"),
        ("test_images/a.png", "test_masks/a.png", "test"),
        ("a.png", "a_mask.png", None),
        ("case1/image.png", "case1/mask.png", None),
        ("imagesTr/p_img_1.png", "labelsTr/p_mask_1.png", "train"),
        ("images/val2017/a.png", "masks/val2017/a_1stHO.png", "val"),
    ],
)
def test_layouts(tmp_path, image, mask, split):
    litter = ["images/.DS_Store", "images/._a.png", "masks/Thumbs.db", "__MACOSX/images/a.png"]
    found = find(tmp_path, [image, mask, *litter])
    assert not found.problems
    assert [(p.image, p.masks, p.split) for p in found.pairs] == [(tmp_path / image, {"": tmp_path / mask}, split)]


@pytest.mark.parametrize("masks", [["masks/a_cell.png", "masks/a_core.png"], ["masks/cell/a.png", "masks/core/a.png"]])
def test_one_file_per_class(tmp_path, masks):
    assert list(find(tmp_path, ["images/a.png", *masks]).pairs[0].masks) == ["cell", "core"]


def test_all_problems_are_found_at_once(tmp_path):
    names = ["images/a_1.png", "masks/a_1_2.png", "images/b.png", "masks/b.png", "masks/b.bmp"]
    problems = find(tmp_path, [*names, "images/c.png", "images/c.jpg", "masks/c.png"]).problems
    assert len(problems) == 4
    for expected in (
        "a_1.png: it has no mask; ",
        "a_1_2.png: no image has this mask",
        "b.png: more than one mask",
        "c.png: c.jpg has the same name",
    ):
        assert expected in "\n".join(problems)


def test_a_folder_without_masks_says_where_they_belong(tmp_path):
    with pytest.raises(OrdsegError, match="found no masks"):
        find(tmp_path, ["images/a.png"])


FILES = ["images/007.png", "masks/007.png", "images/é.png", "masks/é.png"]
INDEX = "stem,split,group\n007,train,p1\né,test,p2\n"


@pytest.mark.parametrize(
    "content",
    [
        INDEX.encode(),
        INDEX.replace("\n", "\r\n").encode("utf-8-sig"),
        INDEX.replace(",", ";").encode("cp1252"),
        INDEX.replace(",", "\t").encode("utf-16"),
        'My cells,,\n\n Split ,"STEM",group,\nTrain, 007.png ,p1,\n,,,\nTEST,É,p2,\n'.encode(),
    ],
)
def test_an_index_as_spreadsheets_save_it(tmp_path, content):
    (tmp_path / "Index.CSV").write_bytes(content)
    found = find(tmp_path, FILES)
    assert not found.problems
    assert [(p.name, p.split, p.group) for p in found.pairs] == [("007", "train", "p1"), ("é", "test", "p2")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("007", "7", "line 2: no image and mask are named '7'; if a spreadsheet cut the zeros off 007"),
        ("007", "008", "line 2: no image and mask are named '008'; mend or remove"),
        ("p1", "Doe, J", "line 2: it has more cells"),
        ("test", "tset", "line 3: unknown split 'tset'"),
        ("é,test,p2\n", "", "does not list it"),
        ("p2\n", "p2\n007,val,p1\n", "listed twice"),
    ],
)
def test_a_faulty_index_names_the_line(tmp_path, old, new, message):
    (tmp_path / "index.csv").write_text(INDEX.replace(old, new), "utf-8")
    assert message in find(tmp_path, FILES).problems[0]


def test_select_keeps_matching_rows(tmp_path):
    (tmp_path / "index.csv").write_text(INDEX, "utf-8")
    assert [pair.name for pair in find(tmp_path, FILES, select={"group": "p2"}).pairs] == ["é"]
