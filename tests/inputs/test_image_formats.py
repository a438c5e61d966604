"""Files from microscopes, scanners and phones give the picture that they hold."""

import io
import struct
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from poolcnn import read_image
from poolcnn.classifier.inputs.images import read_header
from poolcnn.classifier.inputs.preprocessing import Preprocessing

from .samples import noise, prepare, write_image

DEEP = np.random.default_rng(0).integers(0, 4096, (20, 24, 3), np.uint16)
PLANES = np.moveaxis(DEEP, 2, 0)
GREY = {"photometric": "minisblack"}


@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (PLANES, {"photometric": "rgb", "planarconfig": "separate"}, DEEP / 65535),
        (DEEP, {"tile": (16, 16), "bigtiff": True, "byteorder": ">"}, DEEP / 65535),
        (DEEP, {**GREY, "planarconfig": "contig", "compression": "lzw"}, DEEP / 65535),
        (PLANES, {"imagej": True, "metadata": {"axes": "CYX"}}, DEEP / 65535),
        (PLANES[:2], {"ome": True, "metadata": {"axes": "CYX"}}, DEEP[..., :2] / 65535),
        (DEEP[..., :1], GREY, PLANES[0] / 65535),
        (PLANES[0] > 999, {"photometric": "miniswhite"}, PLANES[0] <= 999),
        (PLANES[0].astype("i2") - 2000, {}, PLANES[0] - 2000.0),
        (PLANES[0] / 16, {"byteorder": ">", "compression": "zlib"}, PLANES[0] / 16),
        (np.array([[[51, 0, 0, 51]]], "u1"), {"extrasamples": ["assocalpha"]}, [[[1, 0.8, 0.8]]]),
        (np.dstack([DEEP, 0 * PLANES[0] + 4095]), {"photometric": "rgb"}, DEEP / 65535),
        (np.dstack([DEEP, 0 * PLANES[0] + 4095]).astype("i2"), {"photometric": "rgb"}, DEEP),
        (
            (PLANES // 16).astype("u1"),
            {"imagej": True, "metadata": {"axes": "CYX"}, "colormap": np.ones((3, 256), "u2")},
            DEEP // 16 / 255,
        ),
        (
            257 * np.concatenate([PLANES // 16, 0 * PLANES[:1]]),
            {"photometric": "separated", "planarconfig": "separate"},
            1 - DEEP // 16 / 255,
        ),
    ],
)
def test_every_layout_of_a_tiff_gives_its_picture(tmp_path, stored, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", np.asarray(stored), **options)
    assert_allclose(read_image(tmp_path / "a.tif"), expected, atol=1e-6)
    header = read_header(tmp_path / "a.tif")
    assert (*header.shape, header.channels) == np.atleast_3d(expected).shape


def test_twelve_bits_in_a_tiff_reach_white(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.array([[0xFF, 0xF3, 0x33]], "u1"))  # 0xFFF and 0x333, packed
    with tifffile.TiffFile(path, mode="r+") as file:
        for name, value in {"BitsPerSample": 12, "ImageWidth": 2, "ImageDescription": ""}.items():
            file.pages[0].tags[name].overwrite(value)
    assert_allclose(read_image(path), [[1, 0.2]], atol=1e-6)


@pytest.mark.parametrize("batches", [[PLANES], PLANES])
def test_a_stack_that_may_be_channels_or_pages_is_explained(tmp_path, batches):
    for batch in batches:
        tifffile.imwrite(tmp_path / "a.tif", batch, append=True, **GREY)
    with pytest.raises(ValueError, match=r"a\.tif.*stack of 3 grey pages.*channels"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("stored", "options"),
    [
        ([PLANES, 0 * PLANES], {"imagej": True, "metadata": {"axes": "ZCYX"}}),
        (PLANES[:2], {"imagej": True, "metadata": {"axes": "TYX"}}),
        ([DEEP, 0 * DEEP], {"photometric": "rgb"}),
        (noise(2, 16, 16, 3), {"volumetric": True, "photometric": "rgb"}),
        (noise(2, 16, 16), {"photometric": "palette", "colormap": np.ones((3, 256), "u2")}),
    ],
)
def test_the_first_page_of_a_tiff_never_stands_in_for_all(tmp_path, stored, options):
    tifffile.imwrite(tmp_path / "a.tif", np.asarray(stored), **options)
    with pytest.raises(ValueError, match=r"a\.tif.*holds 2 pages"):
        read_header(tmp_path / "a.tif")


def write_frames(path, *shapes):
    first, *others = (Image.fromarray(noise(*shape, seed=at)) for at, shape in enumerate(shapes))
    first.save(path, save_all=True, append_images=others)
    return path


@pytest.mark.parametrize("suffix", ["gif", "png", "webp", "avif", "tif"])
def test_the_first_frame_never_stands_in_for_all(tmp_path, suffix):
    path = write_frames(tmp_path / f"a.{suffix}", *[(16, 16, 3)] * 3)
    with Image.open(path) as image:
        for picture in (path, image):
            with pytest.raises(ValueError, match=rf"a\.{suffix}.*holds 3 (frames|pages)"):
                prepare(Preprocessing((16, 16), 3), [picture])
        assert len(prepare(Preprocessing((16, 16), 3), [image.copy()])) == 1


@pytest.mark.parametrize("second", [(24, 20, 3), (20, 24), (80, 90, 3)])
def test_a_second_page_of_another_size_or_colour_is_refused(tmp_path, second):
    with pytest.raises(ValueError, match="holds 2 pages"):
        read_image(write_frames(tmp_path / "a.tif", (20, 24, 3), second))


@pytest.mark.parametrize(
    ("suffix", "sides"),
    [("mpo", [(21, 24, 3)]), ("tif", [(11, 12, 3), (6, 6, 3)]), ("tif", [(5, 5)])],
)
def test_side_images_and_unmarked_pyramid_levels_are_passed_over(tmp_path, suffix, sides):
    alone = read_image(write_frames(tmp_path / f"alone.{suffix}", (21, 24, 3)))
    path = write_frames(tmp_path / f"a.{suffix}", (21, 24, 3), *sides)
    assert_array_equal(read_image(path), alone)


@pytest.mark.parametrize("saturates", [False, True])
@pytest.mark.parametrize("colours", [DEEP, (DEEP // 64).astype("u1")])
def test_a_fourth_channel_that_is_marked_as_transparency_is_explained(tmp_path, colours, saturates):
    pixels = colours[..., [0, 1, 2, 0]]
    pixels[0, 0] = saturates * np.iinfo(pixels.dtype).max
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb")
    with pytest.raises(ValueError, match=r"a\.tif.*last channel is marked as transparency"):
        read_image(tmp_path / "a.tif")


def test_true_transparency_in_a_tiff_lies_over_white(tmp_path):
    pixels = np.array([[[0, 0, 0, 255], [0, 0, 0, 51], [0, 0, 0, 0]]], "u1")
    assert_allclose(read_image(write_image(tmp_path / "a.tif", pixels))[0, :, 0], [0, 0.8, 1])


@pytest.mark.parametrize(
    ("photometric", "tags", "message"),
    [
        ("cfa", [], "raw data"),
        ("minisblack", [(50706, "B", 4, (1, 4, 0, 0))], "raw data"),  # DNGVersion
        ("palette", [], "begins with a preview"),
    ],
)
def test_a_preview_never_stands_in_for_the_picture(tmp_path, photometric, tags, message):
    colormap = np.ones((3, 256), "u2") if photometric == "palette" else None
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(noise(5, 6, 3), subfiletype=1, subifds=1, extratags=tags, metadata=None)
        file.write(noise(20, 24), photometric=photometric, colormap=colormap, metadata=None)
    with pytest.raises(ValueError, match=rf"a\.tif.*{message}"):
        read_image(tmp_path / "a.tif")


def test_a_file_of_an_ome_set_is_read_alone(tmp_path):
    planes = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>'
        for c in range(2)
    )
    for c in range(2):
        description = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{c}"><Image><Pixels DimensionOrder="XYCZT" '
            f'Type="uint16" SizeX="24" SizeY="20" SizeC="2" SizeZ="1" SizeT="1">{planes}</Pixels>'
            "</Image></OME>"
        )
        tifffile.imwrite(
            tmp_path / f"{c}.ome.tif", PLANES[c], description=description, metadata=None
        )
    for c in range(2):
        assert_allclose(read_image(tmp_path / f"{c}.ome.tif"), PLANES[c] / 65535, atol=1e-6)


@pytest.mark.parametrize(
    ("stored", "options", "claims"),
    [
        (np.zeros((16, 16)), {}, {"ImageWidth": 9_000, "ImageLength": 9_000}),
        (noise(2, 16, 16, 3), {"volumetric": True}, {"ImageDepth": 2_000_000}),
        (noise(16, 16), {"tile": (16, 16)}, {"TileWidth": 2**16, "TileLength": 2**16}),
    ],
)
def test_the_decoded_bytes_are_limited(tmp_path, stored, options, claims):
    tifffile.imwrite(tmp_path / "a.tif", stored, compression="zlib", metadata=None, **options)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        for name, value in claims.items():
            file.pages[0].tags[name].overwrite(value)
    with pytest.raises(ValueError, match=r"a\.tif.*MiB, and the limit is"):
        read_header(tmp_path / "a.tif")


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("bits", "dtype", "container"),
    [(12, "u2", "jp2"), (16, "u2", "j2k"), (12, "i2", "j2k"), (20, "u4", "jp2")],
)
def test_deep_jpeg_2000_reaches_white(tmp_path, bits, dtype, container, channels):
    expected, white = np.resize([0, 0.2, 1], (6, 6)), 2**bits - 1
    colours = 3 if channels > 2 else 1
    levels = np.dstack([expected] * colours + [np.ones((6, 6))] * (channels - colours)) * white
    pixels = (levels.round() - (dtype == "i2") * 2 ** (bits - 1)).astype(dtype)
    content = imagecodecs.jpeg2k_encode(pixels, 0, bitspersample=bits, codecformat=container)
    (tmp_path / "a.jp2").write_bytes(content)
    image = np.atleast_3d(read_image(tmp_path / "a.jp2"))
    assert_allclose(image, np.dstack([expected] * colours), atol=2e-5)


def test_a_thumbnail_before_the_picture_is_passed_over(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(noise(5, 6, 3), subfiletype=1, metadata=None)
        file.write(PLANES[0], metadata=None)
    assert_allclose(read_image(tmp_path / "a.tif"), PLANES[0] / 65535, atol=1e-6)


def test_twelve_bit_jpeg_in_a_tiff_is_rgb(tmp_path):
    pixels = np.full((16, 16, 3), (3276, 819, 1638), "u2")
    tifffile.imwrite(tmp_path / "a.tif", pixels, compression="jpeg", bitspersample=12)
    assert_allclose(read_image(tmp_path / "a.tif"), pixels / 4095, atol=0.01)


def test_a_tiff_with_nan_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"a\.tif.*NaN"):
        read_image(write_image(tmp_path / "a.tif", np.array([[0, np.nan]], "f4")))


def test_sixteen_bit_colour_keeps_its_depth_in_png(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(DEEP))
    assert_allclose(read_image(tmp_path / "a.png"), DEEP / 65535, rtol=1e-6)


@pytest.mark.parametrize("kind", ["AVIF", "JPEG2000", "PPM"])
def test_further_formats_are_read_whatever_their_name(tmp_path, kind):
    path = write_image(tmp_path / "a.jpg", np.full((8, 8, 3), (204, 51, 102), "u1"), format=kind)
    assert_allclose(read_image(path)[4, 4], [0.8, 0.2, 0.4], atol=0.01)


def test_a_sixteen_bit_pgm_has_its_own_white(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 2 1 1000\n" + struct.pack(">HH", 200, 1000))
    assert_allclose(read_image(tmp_path / "a.pgm"), [[0.2, 1]], atol=1e-6)


def test_heic_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(ValueError, match=r"a\.heic.*extra `heic`"):
        read_image(tmp_path / "a.heic")


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
@pytest.mark.parametrize("space", ["gray", "rgb"])
def test_a_colour_profile_is_applied(tmp_path, suffix, space):
    primaries = [0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1] if space == "rgb" else None
    linear = imagecodecs.cms_profile(
        space, whitepoint=[0.3127, 0.329, 1], primaries=primaries, gamma=1.0
    )
    pixels = np.full((8, 8, 3) if space == "rgb" else (8, 8), 51, "u1")
    image = read_image(write_image(tmp_path / f"a.{suffix}", pixels, icc_profile=linear))
    assert_allclose(image, np.full(pixels.shape, 1.055 * 0.2 ** (1 / 2.4) - 0.055), atol=0.005)


def test_a_damaged_profile_is_ignored(tmp_path):
    assert_allclose(read_image(write_image(tmp_path / "a.jpg", 51, icc_profile=b"?" * 200)), 0.2)


def test_a_mistyped_exif_tag_does_not_stop_the_turning(tmp_path):
    orientation = struct.pack("<HHIHH", 274, 3, 1, 6, 0)
    resolution_as_text = struct.pack("<HHI4s", 282, 2, 3, b"72")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + orientation + resolution_as_text + bytes(4)
    assert read_image(write_image(tmp_path / "a.jpg", noise(8, 16), exif=exif)).shape == (16, 8)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_not_its_pixels(tmp_path, progressive):
    path = write_image(tmp_path / "a.jpg", noise(40, 40, 3), progressive=progressive)
    whole, content = read_image(path), path.read_bytes()
    for cut in (1, 2):
        path.write_bytes(content[:-cut])
        assert_array_equal(read_image(path), whole)
    path.write_bytes(content[:-99])
    with pytest.raises(ValueError, match="truncated"):
        read_image(path)


def test_a_photo_of_200_megapixels_is_accepted(tmp_path):
    path = write_image(tmp_path / "a.jpg", 128)
    frame, content = b"\xff\xc0\0\x0b\x08", path.read_bytes()
    size = struct.pack(">HH", 12240, 16320)
    path.write_bytes(content.replace(frame + struct.pack(">HH", 16, 16), frame + size))
    pillows_limit = Image.MAX_IMAGE_PIXELS
    assert read_image(path, at_least=2040).shape == (1530, 2040)
    assert pillows_limit == Image.MAX_IMAGE_PIXELS


def test_a_pillow_image_gives_what_its_path_gives(tmp_path):
    planar, photo = tmp_path / "a.tif", write_image(tmp_path / "a.jpg", noise(300, 300, 3))
    tifffile.imwrite(planar, PLANES, photometric="rgb", planarconfig="separate")
    preprocessing = Preprocessing((16, 16), 3)
    for path in (planar, photo):
        expected = prepare(preprocessing, [path] * 3)
        with Image.open(path) as image, Image.open(io.BytesIO(path.read_bytes())) as in_memory:
            assert_array_equal(prepare(preprocessing, [image, image, in_memory]), expected)
            image.load()
            assert_array_equal(prepare(preprocessing, [image] * 3), expected)
            image.paste("white", (0, 0, *image.size))
            assert_allclose(prepare(preprocessing, [image] * 2), 1, atol=1e-6)
