"""Files are read as a viewer shows them."""

import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from poolcnn import read_image

from .samples import noise, write_image


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp", "webp"])
def test_lossless_colour_is_exact(tmp_path, suffix):
    pixels = noise(5, 7, 3)
    image = read_image(write_image(tmp_path / f"a.{suffix}", pixels, lossless=True))
    assert image.dtype == np.float32
    assert_array_equal(image, pixels / np.float32(255))


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp", "jpg", "gif"])
def test_grey_has_its_value(tmp_path, suffix):
    assert_allclose(read_image(write_image(tmp_path / f"a.{suffix}", 51)), 0.2, atol=1e-6)


@pytest.mark.parametrize(("suffix", "dtype"), [("png", "<u2"), ("tif", "<u2"), ("tif", ">u2")])
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, suffix, dtype):
    pixels = np.array([[0, 300, 32768, 65535]], dtype)
    image = read_image(write_image(tmp_path / f"a.{suffix}", pixels))
    assert_allclose(image, pixels / 65535, rtol=1e-6)


def test_a_sixteen_bit_tiff_with_white_at_zero_is_inverted(tmp_path):
    path = write_image(tmp_path / "a.tif", np.array([[0, 65535]], "u2"))
    black_is_zero, white_is_zero = (struct.pack("<HHIH", 262, 3, 1, value) for value in (1, 0))
    path.write_bytes(path.read_bytes().replace(black_is_zero, white_is_zero))
    assert_array_equal(read_image(path), [[1, 0]])


def test_one_bit_is_black_and_white(tmp_path):
    path = write_image(tmp_path / "a.png", np.array([[True, False]]))
    assert_array_equal(read_image(path), [[1, 0]])


@pytest.mark.parametrize("suffix", ["png", "gif"])
def test_a_palette_gives_its_colours_and_white_where_transparent(tmp_path, suffix):
    image = Image.fromarray(np.array([[0, 1, 2]], "u1"))
    image.putpalette([255, 0, 0, 0, 0, 255, 0, 0, 0])
    image.save(tmp_path / f"a.{suffix}", transparency=2)
    assert_array_equal(read_image(tmp_path / f"a.{suffix}"), [[[1, 0, 0], [0, 0, 1], [1, 1, 1]]])


@pytest.mark.parametrize(
    ("pixels", "options", "expected"),
    [
        (np.array([[[255, 0, 0, 51], [0, 0, 0, 0]]], "u1"), {}, [[[1, 0.8, 0.8], [1, 1, 1]]]),
        (np.array([[[0, 51], [0, 255]]], "u1"), {}, [[0.8, 0]]),
        (np.array([[7, 0]], "u1"), {"transparency": 7}, [[1, 0]]),
        (np.array([[700, 0]], "u2"), {"transparency": 700}, [[1, 0]]),
    ],
)
def test_transparency_lies_over_white(tmp_path, pixels, options, expected):
    image = read_image(write_image(tmp_path / "a.png", pixels, **options))
    assert image.shape == np.shape(expected)
    assert_allclose(image, expected, atol=1e-6)


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk_becomes_rgb(tmp_path, suffix):
    Image.new("CMYK", (8, 8), (0, 255, 255, 0)).save(tmp_path / f"a.{suffix}")
    assert_allclose(read_image(tmp_path / f"a.{suffix}")[4, 4], [1, 0, 0], atol=0.02)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize(
    ("orientation", "upright"),
    [(2, np.fliplr), (3, np.flip), (5, np.transpose), (6, lambda x: np.rot90(x, -1))],
)
def test_exif_orientation_is_applied(tmp_path, suffix, orientation, upright):
    stored = noise(2, 3).repeat(8, axis=0).repeat(8, axis=1)
    exif = Image.Exif()
    exif[274] = orientation
    path = write_image(tmp_path / f"a.{suffix}", stored, exif=exif)
    assert_allclose(read_image(path), upright(stored) / 255, atol=0.01)


@pytest.mark.parametrize(("suffix", "dtype"), [("jpg", "u1"), ("png", "u1"), ("png", "u2")])
def test_reduction_while_reading_keeps_the_picture(tmp_path, suffix, dtype):
    coarse = noise(3, 4) / 255
    pixels = (coarse * np.iinfo(dtype).max).round().astype(dtype).repeat(160, 0).repeat(160, 1)
    image = read_image(write_image(tmp_path / f"a.{suffix}", pixels), at_least=40)
    assert_allclose(image, coarse.repeat(10, 0).repeat(10, 1), atol=0.01)


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "gif", "webp"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_file_is_named(tmp_path, suffix, kept):
    path = write_image(tmp_path / f"broken.{suffix}", noise(64, 64))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ValueError, match=rf"broken\.{suffix}: (cannot read|not an image)"):
        read_image(path)


def test_other_formats_are_refused_whatever_their_name(tmp_path):
    with pytest.raises(ValueError, match="not an image in a known format"):
        read_image(write_image(tmp_path / "a.png", 0, format="TGA"))


@pytest.mark.parametrize("side", [16_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    path = write_image(tmp_path / "huge.png", 0)
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"huge\.png.*limit of 250,000,000 pixels"):
        read_image(path)
