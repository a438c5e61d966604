"""A mask is known by its pixels and its photo, whatever it is called and wherever it lies."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from poolcnn import read_data

from .samples import noise, write_image

MASK = np.zeros((48, 64), np.uint8)
MASK[11:22, 19:37] = 255


def write(root, pattern, pixels=None):
    """Three files of these pixels, or three photos."""
    images = [noise(48, 64, 3, seed=seed) if pixels is None else pixels for seed in range(3)]
    return [write_image(root / pattern.format(at), image) for at, image in enumerate(images)]


@pytest.mark.parametrize(
    ("photos", "masks"),
    [
        ("bad/Imgs/{}.jpg", "bad/Imgs/{}.png"),
        ("bad/{}.png", "drawn/bad/{}.png"),
        ("bad/{}.png", "bad/{}_defect_2.png"),
        ("bad/{}.jpg", "bad/{}.jpg_mask.png"),
        ("bad/p{}.jpg", "bad/p{}Outline.bmp"),
        ("bad/img_{}.png", "bad/gt_{}.png"),
    ],
)
def test_masks_are_left_out_and_named(tmp_path, photos, masks):
    kept = write(tmp_path, photos) + write(tmp_path, "good/{}.png")
    first, *_ = write(tmp_path, masks, MASK)
    data = read_data(tmp_path)
    assert data.train.images.tolist() == kept
    assert data.notes[0].startswith(f"Left out masks of other images (3): {first}")


@pytest.mark.parametrize(
    ("ending", "pixels"),
    [
        ("png", 0 * MASK),
        ("png", MASK // 255),
        ("png", MASK > 0),
        ("png", np.dstack([MASK, 0 * MASK + 68, ~MASK])),
        ("png", gaussian_filter(MASK, 0.8)),
        ("jpg", MASK),
        ("tif", MASK.astype("i4")),
    ],
    ids=["empty", "indices", "one bit", "colours", "soft", "lossy", "integers"],
)
def test_every_kind_of_mask_is_known_also_without_its_own_photo(tmp_path, ending, pixels):
    kept = write(tmp_path, "a/{}.jpg") + write(tmp_path, "b/x{}.jpg")
    write(tmp_path, f"c/{{}}.{ending}", pixels)
    write_image(tmp_path / f"c/orphan.{ending}", pixels)
    assert read_data(tmp_path).train.images.tolist() == kept


@pytest.mark.parametrize(
    ("first", "pattern", "second"),
    [
        (None, "mask/{}_mask.png", None),
        (None, "b/{}.png", MASK[:40]),
        (None, "b/x{}.png", MASK),
        (0 * MASK, "b/{}.png", MASK),
        (None, "b/{}.png", noise(48, 64) // 64),
    ],
    ids=["only the name", "another size", "another stem", "no photo", "dark, but not flat"],
)
def test_other_images_stay(tmp_path, first, pattern, second):
    kept = write(tmp_path, "a/{}.png", first) + write(tmp_path, pattern, second)
    assert read_data(tmp_path).train.images.tolist() == kept


def test_a_blank_frame_among_photos_stays(tmp_path):
    kept = write(tmp_path, "a/{}.png") + write(tmp_path, "b/{}.png")
    write_image(kept[0], 0 * MASK)
    assert read_data(tmp_path).train.images.tolist() == kept


def test_masks_may_lie_beside_the_parts(tmp_path):
    train = write(tmp_path, "train/good/{}.png")
    test = write(tmp_path, "test/dent/{}.png") + write(tmp_path, "test/good/{}.png")
    write(tmp_path, "ground_truth/dent/{}_mask.png", MASK)
    data = read_data(tmp_path)
    assert (data.train.images.tolist(), data.test.images.tolist()) == (train, test)
    assert data.test.labels.tolist() == ["dent"] * 3 + ["good"] * 3


def test_the_folder_of_the_photos_is_a_wrapper_beside_that_of_their_masks(tmp_path):
    write(tmp_path, "Data/Images/Anomaly/{}.JPG"), write(tmp_path, "Data/Images/Normal/0{}.JPG")
    write(tmp_path, "Data/Masks/Anomaly/{}.png", MASK)
    assert read_data(tmp_path).train.labels.tolist() == ["Anomaly"] * 3 + ["Normal"] * 3


def test_photos_and_their_masks_are_not_two_classes(tmp_path):
    write(tmp_path, "JPEGImages/{}.jpg"), write(tmp_path, "SegmentationClass/{}.png", MASK)
    with pytest.raises(ValueError, match="photos and their masks"):
        read_data(tmp_path)
