"""Every form of input reaches the working size by one rule."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.ndimage import correlate1d

from poolcnn import load, save
from poolcnn.classifier.inputs.preprocessing import Preprocessing, standardized
from poolcnn.classifier.inputs.resizing import blurred, resize

from .builders import random_classifier
from .samples import fitted, noise, prepare, write_image

shapes = st.tuples(st.integers(1, 200), st.integers(1, 200))


@pytest.mark.parametrize(
    ("given_shapes", "image_size", "expected"),
    [
        ([(31, 31)], None, (31, 31)),
        ([(20, 64)], None, (20, 64)),
        ([(8, 8)], None, (16, 16)),
        ([(300, 400)], None, (48, 64)),
        ([(300, 400), (400, 300)], None, (64, 64)),
        ([(10, 20), (10, 40)], None, (20, 40)),
        ([(300, 400)], 100, (75, 100)),
        ([(31, 31)], (20, 40), (20, 40)),
    ],
)
def test_the_working_size_follows_the_rule(given_shapes, image_size, expected):
    preprocessing, pixels = fitted([noise(*s) for s in given_shapes], image_size)
    assert preprocessing.image_shape == expected
    assert (pixels.shape, pixels.dtype) == ((len(given_shapes), *expected, 1), np.float32)


def test_keep_size_yields_only_to_an_explicit_size():
    assert fitted(noise(2, 70, 9), keep_size=True)[0].image_shape == (70, 9)
    assert fitted(noise(2, 70, 70), 35, keep_size=True)[0].image_shape == (35, 35)


@pytest.mark.parametrize("image_size", [0, 2.5, (3,), (3, 4, 5), "32", 5000])
def test_a_bad_image_size_is_named(image_size):
    with pytest.raises(ValueError, match="image_size="):
        fitted(noise(2, 8, 8), image_size)


@given(shapes, shapes)
def test_resizing_is_pillows_bilinear_filter(old, new):
    image = noise(*old, 2) / np.float32(255)
    expected = Image.fromarray(image[..., 1].copy()).resize(new[::-1], Image.Resampling.BILINEAR)
    assert_allclose(resize(image[None], new)[0, ..., 1], expected, atol=1e-5)


def test_a_photo_is_resized_from_its_bytes_in_blocks_and_strips():
    image = noise(700, 2100, 3)
    planes = (Image.fromarray(plane.astype(np.float32)) for plane in np.moveaxis(image, 2, 0))
    expected = np.dstack([plane.resize((901, 333), Image.Resampling.BILINEAR) for plane in planes])
    assert_allclose(resize(image[None], (333, 901))[0], expected, atol=1e-3)


@given(shapes)
def test_a_blur_repeats_the_border(shape):
    expected = images = noise(2, *shape, 3) / np.float32(255)
    for axis in (1, 2):
        expected = correlate1d(expected, [0.1, 0.2, 0.3, 0.15, 0.25], axis, mode="nearest")
    assert_allclose(blurred(images, (0.1, 0.2, 0.3, 0.15, 0.25)), expected, atol=1e-5)


def test_other_aspect_ratios_are_centred_on_their_mean_not_cropped():
    image = noise(8, 16)
    prepared = prepare(Preprocessing((16, 16)), [image])[0, ..., 0]
    assert_array_equal(prepared[4:12], image / np.float32(255))
    assert_allclose(prepared[np.r_[:4, 12:16]], image.mean() / 255, rtol=1e-6)


@settings(max_examples=100)
@given(st.lists(shapes, min_size=1, max_size=4), st.none() | st.integers(1, 150) | shapes)
def test_prediction_prepares_images_as_fitting_did(given_shapes, image_size):
    images = [noise(*shape, seed=seed) for seed, shape in enumerate(given_shapes)]
    preprocessing, pixels = fitted(images, image_size)
    if len(set(given_shapes)) > 1 or given_shapes[0][1] > 4:  # else it may be one colour image
        assert_allclose(prepare(preprocessing, images), pixels, atol=1e-5)
    assert pixels.shape[1:3] == preprocessing.image_shape


def test_paths_arrays_and_pillow_images_give_the_same_pixels(tmp_path):
    arrays = [noise(20, 30), noise(90, 70, 3), noise(8, 8)]
    paths = [write_image(tmp_path / f"{i}.png", array) for i, array in enumerate(arrays)]
    palette = Image.fromarray(arrays[0]).convert("P")
    preprocessing, pixels = fitted(arrays)
    for X in (paths, np.array(paths, str), np.array(arrays, object), [palette, *paths[1:]]):
        assert_allclose(fitted(X)[1], pixels, atol=1e-5)
        assert_allclose(prepare(preprocessing, X), pixels, atol=1e-5)


def test_a_large_photo_is_prepared_alike_from_its_file_and_its_array(tmp_path):
    photo = noise(6, 8, 3).repeat(160, axis=0).repeat(160, axis=1)
    path = write_image(tmp_path / "a.jpg", photo, quality=95, subsampling=0)
    preprocessing, pixels = fitted([path])
    assert_allclose(prepare(preprocessing, [path]), pixels, atol=1e-5)
    assert_allclose(prepare(preprocessing, [photo]), pixels, atol=0.02)


def test_grey_and_colour_are_converted_to_the_models_channels():
    grey, red = np.full((16, 16), 51, "u1"), np.full((16, 16, 3), (255, 0, 0), "u1")
    assert_allclose(fitted([grey, red])[1][:, 0, 0], [[0.2] * 3, [1, 0, 0]])
    assert_allclose(prepare(Preprocessing((16, 16)), [red]), 0.299)
    with pytest.raises(ValueError, match="4 channels where 3"):
        prepare(Preprocessing((16, 16), 3), noise(2, 16, 16, 4))


def test_rows_are_squares_or_strips():
    images = noise(3, 20, 20)
    preprocessing, pixels = fitted(images.reshape(3, 400))
    assert preprocessing.n_features == 400
    assert_array_equal(pixels, fitted(images)[1])
    assert_allclose(prepare(preprocessing, images), pixels, atol=1e-6)
    with pytest.raises(ValueError, match=r"X has 20 features, but \w+ is expecting 400"):
        prepare(preprocessing, images[0])
    strips, pixels = fitted(noise(3, 99))
    assert pixels.shape == (3, 1, 99, 1)
    with pytest.raises(ValueError, match="fitted on rows of 99"):
        prepare(strips, images)


@pytest.mark.parametrize("shape", [(16, 16), (16, 16, 3), (40, 30, 1)])
def test_a_single_image_is_refused_with_the_cure(shape):
    with pytest.raises(ValueError, match=r"image\[None\]"):
        prepare(Preprocessing((16, 16), 3), noise(*shape))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (noise(4, 3, 16, 16), "channels-first"),
        (noise(4, 1, 16, 20), "channels-first"),
        ([noise(3, 16, 16), noise(3, 20, 20)], "channels-first"),
        (np.full((2, 16, 16), np.nan), "NaN"),
        ([np.zeros((8, 8)), np.full((9, 9), np.inf)], r"X\[1\] contains infinity"),
        ([np.zeros((8, 8)), np.zeros(8)], r"X\[1\] has shape \(8,\)"),
        (np.zeros((2, 0, 5)), "no empty axis"),
        (np.zeros((2, 3, 8, 8, 3)), "images are"),
        (np.zeros((0, 8, 8)), "0 sample"),
        ("photo.png", r"pass \[X\]"),
    ],
)
def test_malformed_input_is_refused_in_fitting_and_prediction(X, message):
    with pytest.raises(ValueError, match=message):
        fitted(X)
    with pytest.raises(ValueError, match=message):
        prepare(Preprocessing((16, 16)), X)


def test_chunks_read_only_what_is_asked_for(tmp_path):
    paths = [write_image(tmp_path / "a.png", 9)] * 2 + [tmp_path / "missing.png"]
    chunks = Preprocessing((16, 16)).chunks(paths, 2)
    assert len(next(chunks).pixels) == 2
    with pytest.raises(FileNotFoundError, match=r"missing\.png"):
        next(chunks)


def test_standardising_is_per_image_and_leaves_a_blank_image_finite():
    images = np.concatenate([noise(2, 16, 16, 3), np.zeros((1, 16, 16, 3), "u1")])
    prepared = standardized(prepare(fitted(images)[0], images))
    for image, result in zip(images / 255, prepared, strict=True):
        assert_allclose(result, (image - image.mean()) / np.sqrt(image.var() + 1e-4), atol=1e-5)


@pytest.mark.parametrize("names", [[f"pixel{i}" for i in range(256)], list(range(256))])
def test_the_columns_of_a_data_frame_are_matched_by_name(names, tmp_path):
    frame = pd.DataFrame(noise(3, 256), columns=names)
    preprocessing, pixels = fitted(frame)
    save(random_classifier("max-pool", [0, 1], preprocessing), tmp_path / "model")
    reloaded = load(tmp_path / "model").preprocessing_
    assert reloaded == preprocessing
    for X in (frame[names[7:] + names[:7]], frame.to_numpy(), pd.DataFrame(frame.to_numpy())):
        assert_allclose(prepare(reloaded, X), pixels, atol=1e-6)


def test_a_data_frame_with_other_columns_is_refused():
    frame = pd.DataFrame(noise(3, 256)).add_prefix("p")
    with pytest.raises(ValueError, match="column 'label' where the training images had 'p9'"):
        prepare(fitted(frame)[0], frame.rename(columns={"p9": "label"}))


def test_a_one_column_table_of_paths_acts_as_its_column(tmp_path):
    paths = [str(write_image(tmp_path / f"{grey}.png", grey)) for grey in (90, 200)]
    preprocessing, pixels = fitted(paths)
    for X in (pd.DataFrame({"image": paths}), np.array(paths)[:, None]):
        assert fitted(X)[0] == preprocessing
        assert_allclose(prepare(preprocessing, X), pixels, atol=1e-6)
