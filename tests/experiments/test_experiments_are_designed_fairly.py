import numpy as np
import pytest

from benchmarks import ranking, rate, real_images, results, shapes
from benchmarks.protocol import Shapes, draw, error_table
from benchmarks.results import Job, Record
from poolcnn import FAMILIES

F1, _, F3, _ = FAMILIES


def record(**values):
    return Record(Job(draw, {}), values, seconds=1, hardware="")


def test_no_two_samples_or_test_sets_of_shapes_share_an_image():
    runs = [draw(Shapes(test_size=20), 20, seed) for seed in range(3)]
    images = np.concatenate([part for run in runs for part in (run.x_train, run.x_test)])
    assert len(np.unique(images, axis=0)) == 120


def test_real_images_are_cropped_and_drawn_with_replacement_from_the_training_part():
    source = real_images.stand_in("svhn_4_9")
    x_train, y_train, x_test, _ = source.arrays
    sample = draw(source, 100, seed=0)
    known = {x[:31, :31].tobytes(): y for x, y in zip(x_train, y_train, strict=True)}
    assert [known[image.tobytes()] for image in sample.x_train] == list(sample.y_train)
    assert len(np.unique(sample.x_train, axis=0)) < 100
    np.testing.assert_array_equal(sample.x_test, x_test[:, :31, :31])


@pytest.mark.parametrize(
    "make",
    [
        lambda runs: shapes.jobs(runs, shapes.SIZES, quick=False),
        lambda runs: ranking.uncapped_jobs(runs, quick=False, whole_grid=False),
        lambda runs: rate.jobs(runs, rate.SWEEPS, quick=False),
    ],
    ids=["shapes", "ranking", "rate"],
)
def test_jobs_come_run_by_run_and_more_runs_redo_nothing(make, tmp_path):
    first, more = make(1), make(2)
    for index, job in enumerate(first):
        results.append(tmp_path / "r", job, {"result": {"i": index}, "seconds": 1, "hardware": ""})
    found = results.load(more, tmp_path / "r")
    assert [r["i"] for r in found] == list(range(len(first)))
    assert [job.labels["seed"] for job in more] == [0] * len(first) + [1] * len(first)


def test_quick_plain_and_uncapped_fits_never_pass_for_those_of_table_2(tmp_path):
    others = [
        *shapes.jobs(1, [200], quick=True),
        *shapes.jobs(1, [200], quick=False, plain=True),
        *ranking.uncapped_jobs(1, quick=False, whole_grid=True),
    ]
    for job in others:
        results.append(tmp_path / "r", job, {"result": {}, "seconds": 1, "hardware": ""})
    assert len(results.load(others, tmp_path / "r")) == 12
    assert not results.load(shapes.jobs(1, [200], quick=False), tmp_path / "r")


def test_errors_stand_beside_the_papers_of_the_same_family_and_size():
    records = [record(family=F3, n=400, error=error) for error in (0.1, 0.3)]
    table = error_table("t", records, shapes.SIZES, shapes.PUBLISHED)
    assert table.rows[2] == [
        "F₃ late-subsample",
        "–",
        "0.49 (0.05)",
        "0.200 (0.100) [2]",
        "0.27 (0.17)",
    ]


def test_the_ranking_compares_only_fits_on_the_same_sample():
    def arm(*pairs):
        return [
            record(family=family, seed=seed, error=error, rewritten={"error": error})
            for seed, pair in enumerate(pairs)
            for family, error in zip((F1, F3), pair, strict=False)
        ]

    plain, capped = arm((0.1, 0.5)), arm((0.0, 0.3), (0.2, 0.5), (0.9,))
    table = ranking.gap_table(plain, capped, uncapped=arm((0.0, 0.1), (0.1, 0.2)))
    assert [row[1:] for row in table.rows] == [
        ["0.400 [1]", "–"],
        ["0.300 ± 0.000 [2]", "0.100 [1]"],
        ["0.100 ± 0.000 [2]", "0.200 ± 0.000 [2]"],
        ["0.000 ± 0.000 [2]", "0.100 ± 0.000 [2]"],
    ]


def test_a_slope_uses_only_the_runs_that_finished_every_point():
    sweep = rate.Sweep("rate_n", (100, 400), (31,))
    points = [(0, 100, 31, 0.2), (0, 400, 31, 0.1), (0, 400, 63, 0.9), (1, 100, 31, 0.4)]
    records = [
        record(model="patch", learner="F₁", seed=seed, n=n, image_size=size, excess_risk=risk)
        for seed, n, size, risk in points
    ]
    row = rate.risk_table(sweep.name, {"patch": sweep.risks(records, ["F₁"])}).rows[0]
    assert row[2:] == ["0.3000 ± 1.2706 [2]", "0.1000 [1]", "−0.50 [1]"]
