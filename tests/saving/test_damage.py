import io
import pickle
import zipfile

import numpy as np
import pytest

import fastunsup as fu
from fastunsup.saving._archive import write_archive

from ..process import python
from .damage import opened
from .models import fitted
from .samples import X
from .test_saving import assert_alike


@pytest.fixture
def path(tmp_path):
    fu.save(fitted("KMeans"), tmp_path / "model.npz")
    return tmp_path / "model.npz"


@pytest.mark.long
def test_resealed_damage_gives_an_error_or_a_working_model():
    output = python("-m", "tests.saving.damage", 120, NUMBA_BOUNDSCHECK="1")
    refused, worked, _ = map(int, output.split())
    assert refused > 1000
    assert worked > 300


def test_every_truncation_is_refused(path):
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match="Cannot load"):
            fu.load(path)


def test_a_changed_byte_is_refused_or_changes_nothing(path):
    content, refused = path.read_bytes(), 0
    for at in range(len(content)):
        path.write_bytes(content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :])
        try:
            model = fu.load(path)
        except ValueError:
            refused += 1
        else:
            assert_alike(model, fitted("KMeans"))
    assert refused > len(content) / 2


def test_an_array_edited_with_numpy_is_noticed(path):
    with np.load(path) as arrays:
        edited = {**arrays, "0": arrays["0"] + 1}
    np.savez(path, **edited)
    with pytest.raises(ValueError, match="altered"):
        fu.load(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    write_archive(path, {"format": 99, "fastunsup": "7.0"}, [])
    with pytest.raises(ValueError, match=r"format 99.*upgrade to fastunsup 7\.0"):
        fu.load(path)


def test_other_files_are_not_models(path):
    np.savez(path, X)
    with pytest.raises(ValueError, match="not a saved model"):
        fu.load(path)
    path.write_bytes(pickle.dumps(fitted("KMeans")))
    with pytest.raises(ValueError, match="not a saved model"):
        fu.load(path)


@pytest.mark.parametrize("name", ["save", "__class__", "os.system", "Baskets"])
def test_only_our_estimators_are_built(path, name):
    document, arrays = opened(path)
    document["model"]["estimator"][0] = name
    write_archive(path, document, arrays)
    with pytest.raises(ValueError, match="not an estimator"):
        fu.load(path)


@pytest.mark.parametrize("attribute", ["predict", "_parent_callback_ctx", "labels_", "tol"])
@pytest.mark.parametrize("group", [2, 3])
def test_a_file_cannot_set_attributes_around_the_checks(path, attribute, group):
    document, arrays = opened(path)
    document["model"]["estimator"][group][attribute] = 1
    write_archive(path, document, arrays)
    with pytest.raises(ValueError, match=attribute):
        fu.load(path)


class Planted:
    def __reduce__(self):
        return pytest.fail, ("The file's code was run.",)


@pytest.mark.parametrize("member", ["pickled", "huge", "compressed"])
def test_members_that_would_run_code_or_fill_memory_are_refused(path, member):
    stream = io.BytesIO()
    if member == "huge":
        header = {"descr": "<f8", "fortran_order": False, "shape": (2**45,)}
        np.lib.format.write_array_header_1_0(stream, header)
    else:
        np.save(stream, np.array([Planted()]) if member == "pickled" else np.zeros(10**6))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED * (member == "compressed")) as archive:
        archive.writestr("json.npy", stream.getvalue())
    with pytest.raises(ValueError, match=r"size|compressed"):
        fu.load(path)
