import numpy as np
import pytest

import theory
from theory.models.roughness import rough_model


@pytest.mark.parametrize("smoothness", [1, 1.5, 2])
def test_differences_shrink_like_the_step_to_the_power_p(smoothness):
    g = rough_model(smoothness, 1).levels[0][0].g
    points = np.random.default_rng(0).uniform(0.5, 0.9, (4, 3000))
    steps = 2.0 ** -np.arange(6, 10)
    # A fourth difference of a smooth function would shrink like the fourth power.
    sizes = [
        sum(weight * g(*points + k * step) for k, weight in enumerate((1, -4, 6, -4, 1))).std()
        for step in steps
    ]
    assert np.polyfit(np.log(steps), np.log(sizes), 1)[0] == pytest.approx(smoothness, abs=0.15)


@pytest.mark.parametrize(("level", "side"), [(1, 3), (1, 8), (2, 7), (2, 12), (3, 15)])
def test_eta_is_the_models_value_on_the_whole_image_and_varies(level, side):
    sample = theory.planted_texture(200, side, 0, smoothness=2, level=level)
    np.testing.assert_allclose(sample.model.eta(sample.images), sample.eta)
    assert sample.eta.std() > 0.15
    assert 0.2 < (sample.eta > 0.5).mean() < 0.8


def test_a_smoothness_that_the_noise_cannot_have_is_refused():
    with pytest.raises(ValueError, match="below 3"):
        theory.planted_texture(1, 3, 0, smoothness=4)
