"""Each example runs, prints what it promises, and draws its picture."""

import runpy
import sys

import pytest
from matplotlib import pyplot
from PIL import Image

from .process import ROOT

PRINTS = {
    "baskets": "With bread: ['butter'",
    "classifier_features": "with clusters and anomaly scores: 0.9",
    "compress_photo": "times as fast",
    "customer_segments": "The best k by silhouette is 3.",
    "digits": "denoised",
    "documents": "puck appears",
    "fifty_labels": "with pseudo-labels: 0.9",
    "fraud": "amount is",
    "gene_heatmap": "[10 10 10 10]",
    "places": "12 towns",
    "song_map": "topographic error 0.0",
    "stream": "renewed forest: 9 of the 9",
    "topics": "900 of 1000 texts are distinct, in 3 topics",
}


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=[pytest.mark.compiles] * (path.stem == "stream"))
        for path in sorted((ROOT / "examples").glob("*.py"))
    ],
)
def test_example(path, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [path.name, "compress_photo.png"])
    runpy.run_path(str(path), run_name="__main__")
    pyplot.close("all")
    assert PRINTS[path.stem] in capsys.readouterr().out
    with Image.open(f"{path.stem}.png") as picture:
        if path.stem == "compress_photo":
            assert 60 <= len(picture.crop((640, 0, 1280, 427)).getcolors()) <= 64
        assert picture.convert("L").getextrema()[0] < 128
