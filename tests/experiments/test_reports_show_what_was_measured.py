import csv

import numpy as np
import pytest

from benchmarks import approximation, tables
from benchmarks.results import Record
from benchmarks.tables import Table
from theory.measuring import intervals

TABLE = Table("errors", ["Family", "a_b & 5%"], [["F₁", "1,000 | 2"], ["F₂", "−0.1 ± 0.2"]])


def test_a_report_holds_each_table_in_three_formats(tmp_path, capsys):
    tables.write_report(tmp_path, "Some words.", TABLE)

    def read(name):
        return (tmp_path / name).read_text(encoding="utf-8")

    assert list(csv.reader(read("errors.csv").splitlines())) == [TABLE.header, *TABLE.rows]
    assert read("errors.md").splitlines()[1:3] == ["| --- | --- |", r"| F₁ | 1,000 \| 2 |"]
    assert read("errors.tex").splitlines()[1] == r"Family & a\_b \& 5\% \\"
    assert read("errors.tex").isascii()
    assert read("report.md") == f"Some words.\n\n{read('errors.md')}\n" == capsys.readouterr().out


def test_a_cell_has_median_interquartile_range_and_run_count():
    assert tables.median_iqr([0.1, 0.2, 0.3, 0.5, 0.9]) == "0.300 (0.300) [5]"
    assert tables.median_iqr([]) == tables.MISSING


def test_the_cost_sums_the_time_and_names_every_machine():
    records = [Record(None, {}, seconds, name) for seconds, name in [(60, "B"), (30, "A")]]
    assert tables.cost(records) == "2 jobs took 1.5 minutes, summed over workers, on A; B."


def test_the_interval_of_a_mean_is_students():
    assert intervals.mean([1, 2, 3]).cell() == "2.000 ± 2.484 [3]"
    assert intervals.mean([-1]).cell() == "−1.000 [1]"
    assert intervals.mean([]).cell() == tables.MISSING


def test_the_interval_of_a_slope_covers_the_truth_about_95_times_in_100():
    rng, x = np.random.default_rng(0), np.array([100, 200, 400, 800])
    covered = []
    for _ in range(400):
        runs = x**-0.4 * rng.gamma(8, size=(8, 1)) * rng.gamma(4, size=(8, 4))
        slope = intervals.log_log_slope(x, runs)
        covered.append(abs(slope.value + 0.4) <= slope.margin)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)


def test_the_approximation_report_has_an_error_that_falls_for_each_g(tmp_path):
    approximation.main(["--quick", "--out", str(tmp_path)])
    _, *rows = (tmp_path / "approximation.csv").read_text("utf-8").splitlines()
    assert [row.rpartition(",")[2][0] for row in rows] == ["−"] * len(approximation.CASES)
