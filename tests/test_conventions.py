"""What a newcomer can rely on when reading the code."""

import ast
import inspect
from collections import Counter

import pytest

import ordseg
import ordseg.callbacks
import ordseg.data
import ordseg.decoding
import ordseg.functional
import ordseg.inference
import ordseg.metrics
from tests.helpers import REPOSITORY

PACKAGES = (ordseg, ordseg.callbacks, ordseg.data, ordseg.decoding, ordseg.functional, ordseg.inference, ordseg.metrics)
PUBLIC = {name: getattr(package, name) for package in PACKAGES for name in package.__all__}
SOURCES = sorted(REPOSITORY.glob("ordseg/**/*.py"))


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if callable(value)])
def test_a_public_name_explains_its_arguments_and_has_an_example(name):
    value = PUBLIC[name]
    text = inspect.getdoc(value)
    assert text.partition("\n")[0].endswith(".")
    assert ">>>" in text
    assert "Returns:" in text or inspect.isclass(value) or inspect.signature(value).return_annotation is None
    assert [each for each in inspect.signature(value).parameters if f"{each}:" not in text] == []


def test_no_two_modules_have_one_name():
    names = Counter(path.stem for path in SOURCES if not path.stem.startswith("__"))
    assert [name for name, count in names.items() if count > 1] == []


def test_no_private_name_of_another_object_is_used():
    """Above all none of Lightning's, which change between its releases."""
    named_tuple = {"_asdict", "_replace", "_fields"}
    uses = [
        f"{path.name}: {ast.unparse(node)}"
        for path in SOURCES
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Attribute) and node.attr[0] == "_" and node.attr[-2:] != "__"
        if node.attr not in named_tuple and ast.unparse(node.value) not in ("self", "cls", "super()")
    ]
    assert uses == []
