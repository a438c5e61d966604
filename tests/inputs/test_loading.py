"""A fit holds its images once, and names every file that it cannot read."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from poolcnn.classifier.inputs import reading
from poolcnn.classifier.inputs.loading import load_images
from poolcnn.classifier.inputs.preprocessing import Preprocessing, standardized

from .samples import noise, prepare, write_image


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_an_array_of_the_working_size_is_not_copied(dtype):
    X = noise(5, 16, 16).astype(dtype)
    subset = load_images(X)[np.array([4, 2, 0])][1:]
    assert np.shares_memory(subset.stored, X)
    assert subset.rows.tolist() == [2, 0]
    assert_allclose(subset.pixels, prepare(subset.preprocessing, X[[2, 0]]), atol=1e-6)


def test_files_are_held_in_their_own_type(tmp_path):
    paths = [write_image(tmp_path / f"{i}.png", noise(16, 16, 3, seed=i)) for i in range(2)]
    stored = load_images(paths).stored
    assert stored.dtype == np.uint8
    assert_array_equal(stored[1], noise(16, 16, 3, seed=1))


def test_resizing_needs_little_beyond_its_result(monkeypatch):
    monkeypatch.setattr(reading, "PIECE_VALUES", 2**14)
    X = noise(400, 8, 8)
    load_images(X[:1], 128)
    tracemalloc.start()
    stored = load_images(X, 128).stored
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * stored.nbytes == 1.25 * 2 * 400 * 128**2


@pytest.mark.parametrize("size", [16, (20, 12)])
@pytest.mark.parametrize(
    "X",
    [
        noise(4, 16, 16, 3),
        noise(4, 16, 16) % 2,
        noise(4, 16, 16) > 99,
        noise(4, 16, 16) * 1e60 - 1e62,
        [noise(16, 16), noise(16, 16, 3).astype(">u2") * 99, noise(16, 16) > 99],
    ],
)
def test_scale_and_offset_give_what_prediction_prepares(X, size):
    images = load_images(X, size)
    plain = prepare(images.preprocessing, X)
    assert_allclose(prepare(images.preprocessing, images), plain, atol=1e-4)
    for standardize, expected in ((False, plain), (True, standardized(plain))):
        scale, offset = (each[:, None, None, None] for each in images.scaling(standardize))
        assert_allclose(images.stored * scale + offset, expected, atol=1e-4)


@pytest.fixture
def some_broken(tmp_path):
    paths = [write_image(tmp_path / f"{i}.png", noise(16, 16, seed=i)) for i in range(5)]
    paths[0].write_text("no image")
    paths[1].unlink()
    paths[3].write_bytes(paths[3].read_bytes()[:99])
    return paths


def test_one_error_names_every_unreadable_file(some_broken):
    message = r"3 images cannot be read:\n.*0\.png: .*\n.*1\.png: No such file.*\n.*3\.png: "
    with pytest.raises(ValueError, match=message):
        load_images(some_broken)
    with pytest.raises(ValueError, match=message):
        prepare(Preprocessing((16, 16)), some_broken, 2)


def test_unreadable_files_can_be_skipped(some_broken):
    preprocessing, skipped = Preprocessing((16, 16)), {}
    pixels = np.concatenate([each.pixels for each in preprocessing.chunks(some_broken, 2, skipped)])
    assert_array_equal(pixels, prepare(preprocessing, some_broken[2::2]))
    assert list(skipped) == [0, 1, 3]
    assert all(f"{index}.png" in message for index, message in skipped.items())


def test_ordinary_files_need_no_slow_imports(tmp_path):
    paths = [str(write_image(tmp_path / f"a.{ending}", 9)) for ending in ("png", "jpg")]
    code = (
        "import sys, poolcnn.classifier.data.sources\n"
        "from poolcnn.classifier.inputs import loading\n"
        f"list(loading.load_images({paths}).preprocessing.chunks({paths}, 2))\n"
        "print(*{'sklearn', 'scipy.stats', 'pandas', 'tifffile', 'imagecodecs'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
