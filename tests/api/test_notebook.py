import json
import shutil
import tempfile

import nbformat
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

from tests.conftest import ROOT
from tests.table import TINY_MODEL

EXAMPLES = ROOT / "examples"
# What the shop's taxonomy allows: no class, or one with all that lie above it.
ALLOWED = [set(), {"garment"}, {"food"}, {"vehicle"}]
ALLOWED += [{"food", "fruit"}, {"food", "dessert"}, {"vehicle", "boat"}, {"vehicle", "road vehicle"}]


def test_the_notebook_goes_from_a_dataframe_to_predictions(tmp_path, monkeypatch):
    notebook = nbformat.read(EXAMPLES / "notebook.ipynb", as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    (parameters,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    parameters.source += f"\nMODEL = {str(TINY_MODEL)!r}\nTRAIN['max_steps'] = 3"
    notebook.cells.append(nbformat.v4.new_code_cell("predictions.to_json('predictions.json', orient='records')"))
    shutil.copytree(EXAMPLES / "shop", tmp_path / "shop")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))

    with tempfile.TemporaryDirectory() as sockets:  # A socket's path must be short.
        kernel = AsyncKernelManager(transport="ipc", ip=f"{sockets}/kernel")
        NotebookClient(notebook, km=kernel).execute(cwd=tmp_path, cleanup_kc=True)

    predictions = json.loads((tmp_path / "predictions.json").read_text())
    assert [each["subject"] for each in predictions] == ["apricot tart", "gondola", "poncho", "tangerine"]
    assert all(set(each["labels"]) in ALLOWED and 0 < each["confidence"] <= 1 for each in predictions)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = "".join(output.get("text") or output["data"]["text/plain"] for output in outputs)
    assert "Training:   0%|" in shown  # As a bar starts, whether it is text or a widget.
