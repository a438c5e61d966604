"""Every scale of pixel values gives the right answer or an error."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from .samples import fitted, noise, prepare, write_image

IMAGES = noise(6, 16, 16)
FORMS = {
    "uint8": IMAGES,
    "uint16": IMAGES.astype("u2") * 257,
    "0-1": IMAGES / 255,
    "0-255": IMAGES.astype("f4"),
    "int64": IMAGES.tolist(),
    "0-16": IMAGES / 255 * 16,
    "standardised": IMAGES / 64 - 2,
    "8 bits in uint16": IMAGES.astype("u2"),
}
UNDERSTOOD = {
    "uint8": {"uint8", "uint16", "0-1", "int64"},
    "uint16": {"uint8", "uint16", "0-1"},
    "0-1": {"uint8", "uint16", "0-1"},
    "0-255": {"uint8", "uint16", "0-255", "int64"},
    "int64": {"uint8", "uint16", "0-255", "int64"},
    "0-16": {"0-16"},
    "standardised": {"standardised"},
    "8 bits in uint16": {"8 bits in uint16", "int64"},
}
# Nothing tells these from a darker image of the training kind.
UNDECIDABLE = {("0-255", "0-16"), ("int64", "0-16"), ("uint16", "8 bits in uint16")}


@pytest.mark.parametrize("fitted_on", FORMS)
def test_another_scale_is_understood_or_refused(fitted_on):
    preprocessing, pixels = fitted(FORMS[fitted_on])
    assert np.abs(pixels).max() == pytest.approx(1)
    refused = set()
    for name, X in FORMS.items():
        if name in UNDERSTOOD[fitted_on]:
            assert_allclose(prepare(preprocessing, X), pixels, atol=1e-6)
        elif (fitted_on, name) not in UNDECIDABLE:
            try:
                prepare(preprocessing, X)
            except ValueError:
                refused.add(name)
    silent = {given for fitted, given in UNDECIDABLE if fitted == fitted_on}
    assert refused == set(FORMS) - UNDERSTOOD[fitted_on] - silent


def test_the_refusal_gives_both_ranges():
    with pytest.raises(ValueError, match=r"float32 values from \d+ to 25\d.*0 to 1 .*uint8"):
        prepare(fitted(IMAGES)[0], FORMS["0-255"])


@pytest.mark.parametrize(("form", "grey"), [("uint8", 1), ("0-255", 2), ("0-1", 1 / 255)])
def test_a_dark_image_stays_dark_alone_and_in_a_batch(form, grey):
    X = FORMS[form].copy()
    preprocessing = fitted(X)[0]
    X[0] = grey
    assert_array_equal(prepare(preprocessing, X[:1]), prepare(preprocessing, X)[:1])
    assert prepare(preprocessing, X[:1]).max() < 0.01


def test_one_image_on_another_scale_is_found_among_others():
    mixed = np.concatenate([FORMS["0-255"], FORMS["0-1"][:1]])
    with pytest.raises(ValueError, match="mixes images"):
        fitted(mixed)
    with pytest.raises(ValueError, match="expects about 0 to 255"):
        prepare(fitted(FORMS["0-255"])[0], mixed)


def test_masks_work_in_any_type_but_are_not_taken_for_black():
    masks = IMAGES > 128
    for dtype in (bool, "u1", int, float):
        preprocessing, pixels = fitted(masks.astype(dtype))
        assert_allclose(pixels[..., 0], masks)
        assert_allclose(prepare(preprocessing, masks.astype(dtype)), pixels)
    with pytest.raises(ValueError, match="uint8 values from 0 to 1"):
        prepare(fitted(masks)[0], masks.astype("u1"))


def test_digits_mean_the_same_in_every_type_and_refuse_files(tmp_path):
    digits = load_digits().images[:50]
    preprocessing, pixels = fitted(digits, keep_size=True)
    assert_array_equal(pixels[..., 0], digits / 16)
    for dtype in ("u1", int):
        assert_array_equal(prepare(preprocessing, digits.astype(dtype)), pixels)
    with pytest.raises(ValueError, match="scale of their own"):
        prepare(preprocessing, [write_image(tmp_path / "a.png", 9)])


def test_twelve_bit_files_are_stretched_and_eight_bit_copies_refused(tmp_path):
    deep = write_image(tmp_path / "deep.tif", IMAGES[0].astype("u2") * 16)
    preprocessing, pixels = fitted([deep])
    assert_allclose(pixels[0, ..., 0], IMAGES[0] / IMAGES[0].max(), atol=1e-6)
    with pytest.raises(ValueError, match=r"copy\.png is 16 times as bright"):
        prepare(preprocessing, [write_image(tmp_path / "copy.png", IMAGES[0])])


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()])
def test_a_scalers_outlying_pixels_pass(scaler):
    rows = load_digits().data
    train = scaler.fit_transform(rows[:100])
    preprocessing, scaled = fitted(train, keep_size=True)[0], scaler.transform(rows)
    assert scaled.max() > 4 * train.max()
    expected = scaled / np.abs(train).max()
    assert_allclose(prepare(preprocessing, scaled, 500).reshape(-1, 64), expected, atol=1e-5)


def test_the_callers_array_is_left_alone():
    X = np.full((2, 16, 16, 1), 0.1, np.float32)
    prepare(fitted(X)[0], X)
    assert_array_equal(X, np.float32(0.1))


@pytest.mark.parametrize(
    ("X", "dark", "others"),
    [
        (FORMS["0-255"], IMAGES[0] % 2, [FORMS["0-1"], FORMS["0-1"][:1], FORMS["standardised"]]),
        (IMAGES.astype(int), IMAGES[0] % 2, [FORMS["0-1"], FORMS["0-1"][:1]]),
        (FORMS["uint16"], IMAGES[0] % 9, [FORMS["int64"], FORMS["int64"][:1]]),
        (IMAGES * 16.0, IMAGES[0] / 10, [FORMS["0-1"][:1], FORMS["0-255"][:1]]),
        (FORMS["0-16"], IMAGES[0] / 300, [FORMS["0-1"]]),
        (FORMS["standardised"], IMAGES[0] / 300, [FORMS["0-1"]]),
    ],
)
def test_a_near_black_training_image_leaves_the_check_on(X, dark, others):
    X = np.concatenate([X, dark[None].astype(X.dtype)])
    preprocessing, pixels = fitted(X)
    assert_allclose(prepare(preprocessing, X), pixels, atol=1e-6)
    assert_allclose(prepare(preprocessing, X[-1:]), pixels[-1:], atol=1e-6)
    for other in others:
        with pytest.raises(ValueError, match="this model expects"):
            prepare(preprocessing, other)


@pytest.mark.parametrize("X", [FORMS["0-255"], FORMS["0-1"], IMAGES.astype("i2") * 8 - 1000])
def test_float_and_signed_files_are_scaled_as_their_arrays(tmp_path, X):
    paths = [tmp_path / f"{index}.tif" for index in range(len(X))]
    for path, image in zip(paths, X, strict=True):
        tifffile.imwrite(path, image)
    preprocessing, pixels = fitted(X)
    assert fitted(paths)[0] == preprocessing
    assert_allclose(fitted(paths)[1], pixels, atol=1e-6)
    assert_allclose(prepare(preprocessing, paths), pixels, atol=1e-6)
    tifffile.imwrite(paths[0], X[0] * 100.0)
    with pytest.raises(ValueError, match=r"0\.tif has float"):
        prepare(preprocessing, paths)
