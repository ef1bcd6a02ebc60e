from collections import Counter
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from ordseg.catalog.splits import SplitRule, assign_splits
from ordseg.files.pairing import Pair


def pairs_of(count, split=lambda k: None, group=lambda k: None):
    return [Pair(str(k), Path(), {}, split(k), group(k)) for k in range(1, count + 1)]


def split(pairs, remembered=None, **rule):
    names = [pair.name for pair in pairs]
    earlier = [remembered.get(name) for name in names] if remembered else ()
    return dict(zip(names, assign_splits(pairs, names, SplitRule(**rule), earlier), strict=True))


def named(splits, which):
    return {name for name, each in splits.items() if each == which}


def test_splits_depend_on_the_seed_and_not_on_the_order_of_files():
    pairs = pairs_of(100)
    assert Counter(split(pairs).values()) == {"train": 65, "val": 15, "test": 20}
    assert split(pairs) == split(pairs[::-1]) != split(pairs, seed=1)


@given(st.lists(st.tuples(st.integers(0, 15), st.integers(0, 60)), min_size=1, max_size=40), st.sampled_from([None, 3]))
def test_groups_and_identical_images_are_never_divided(rows, folds):
    pairs, digests = pairs_of(len(rows), group=lambda k: f"g{rows[k - 1][0]}"), [str(image) for _, image in rows]
    splits = assign_splits(pairs, digests, SplitRule(folds=folds))
    for column in (0, 1):
        assert len({(row[column], each) for row, each in zip(rows, splits, strict=True)}) == len(
            {r[column] for r in rows}
        )


def test_three_large_groups_fill_three_splits():
    assert Counter(split(pairs_of(30, group=lambda k: f"g{k % 3}")).values()) == {"train": 10, "val": 10, "test": 10}


def test_a_missing_split_is_carved_from_train():
    pairs = pairs_of(40, lambda k: "test" if k > 30 else "train", lambda k: "anna" if k in (30, 31) else None)
    splits = split(pairs)
    assert named(splits, "test") == {str(k) for k in range(31, 41)}
    assert len(named(splits, "val")) == 4  # of the 30 for training, and not of all 40


def test_folds_share_one_test_set_and_cover_the_rest():
    folds = [split(pairs_of(50), folds=4, fold=fold) for fold in range(4)]
    assert len({frozenset(named(each, "test")) for each in folds}) == 1
    assert [len(named(each, "val")) for each in folds] == [10] * 4
    assert len(set().union(*(named(each, "val") for each in folds))) == 40


def test_a_fraction_shrinks_only_the_training_set():
    full, half, tenth = (split(pairs_of(100), train_fraction=share) for share in (1, 0.5, 0.1))
    assert named(tenth, "train") < named(half, "train") < named(full, "train")
    assert all(named(tenth, each) == named(full, each) for each in ("val", "test"))


def test_added_files_never_move_an_image_that_was_trained_on():
    before = split(pairs_of(30))
    assert before.items() <= split(pairs_of(90), before).items()


def test_the_papers_split_has_its_teeth_isbi_test_set():
    splits = split(pairs_of(40), method="paper")
    assert named(splits, "test") == {"37", "35", "38", "16", "24", "13", "6", "17"}
    assert [len(named(split(pairs_of(40), method="paper", fold=k), "val")) for k in range(5)] == [7, 7, 6, 6, 6]
