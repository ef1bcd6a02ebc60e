import nbformat
import pytest
from nbclient import NotebookClient

from tests.helpers import REPOSITORY


@pytest.mark.parametrize("path", sorted(REPOSITORY.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws(path, monkeypatch):
    monkeypatch.setenv("ORDSEG_NOTEBOOK_STEPS", "3")
    notebook = NotebookClient(nbformat.read(path, 4), timeout=300).execute()
    assert any("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))
