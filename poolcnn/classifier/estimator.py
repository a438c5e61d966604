"""The scikit-learn estimator."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, assert_all_finite, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from ..checks import Shape, one_of, whole
from ..data.splits import specimen_ids
from ..inputs.preprocessing import Preprocessing
from ..networks.families import Family
from ..networks.network import Network
from ..training.losses import LOSSES
from ..training.progress import Progress
from ..training.recipe import Recipe
from .architecture import choose_architecture
from .default_fit import default_recipe, fit_networks
from .invariances import brightness_is_noise
from .link import predicted, probabilities
from .protocol import PAPER_RECIPE, select_and_refit
from .selection import Selection
from .task import Fitted, Task

# Prediction holds at most this many pixel values at a time.
CHUNK_VALUES = 2**22


class PoolCNNClassifier(ClassifierMixin, BaseEstimator):
    """An image classifier whose networks belong to one of the paper's classes.

    With no arguments it is our best recipe for a few hundred images; `paper` gives the paper's
    protocol. `X` is an array of images, one flattened image a row, or a list of paths or arrays.

    Args:
        family: The class of the networks, one of `FAMILIES`.
        level: l. With a level or pools, filters and bounds are those of Theorem 1.
        pools: n₁…n_{l−1}.
        channels: k, for all blocks or for each.
        depth: z, the number of convolutions in a block.
        image_size: The working size: its longer side, or (H, W).
        steps: The number of training steps, in place of the recipe's.
        n_networks: How many networks to average. 4 is the setting for more effort.
        recipe: How to train, in place of the default.
        selection: A grid from which to choose the architecture, on unstandardised images.
        n_jobs: How many networks train at once; by default one a core. It changes no result.
        random_state: The same seed gives the same model.

    Attributes:
        classes_: The labels, sorted.
        networks_: The fitted networks, which take `prepare(X)`.
        network_: The only one of them; an average has none.
        preprocessing_: How images are prepared.
        link_: `decision_function` is its scale times the networks' mean, plus its offsets.
        candidates_: One row for each architecture that a selection compared.

    Examples:
        >>> images, labels = poolcnn.datasets.shapes(200, seed=0)
        >>> classifier = poolcnn.PoolCNNClassifier(random_state=0).fit(images, labels)
        >>> print(classifier.score(*poolcnn.datasets.shapes(100, seed=1)) > 0.9)
        True
    """

    def __init__(
        self,
        family: Family = "max-pool",
        *,
        level: int | None = None,
        pools: tuple[int, ...] | None = None,
        channels: int | Sequence[int] | None = None,
        depth: int | None = None,
        image_size: int | Shape | None = None,
        steps: int | None = None,
        n_networks: int = 1,
        recipe: Recipe | None = None,
        selection: Selection | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.family = family
        self.level = level
        self.pools = pools
        self.channels = channels
        self.depth = depth
        self.image_size = image_size
        self.steps = steps
        self.n_networks = n_networks
        self.recipe = recipe
        self.selection = selection
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def paper(
        cls,
        family: Family = "max-pool",
        *,
        image_size: int | Shape | None = None,
        steps: int | None = None,
        recipe: Recipe | None = None,
        n_jobs: int | None = None,
        random_state: int | None = None,
        **grid: Any,
    ) -> Self:
        """The protocol of the paper's Section 5, not yet fitted.

        One network on the raw pixels, under squared loss, which says 1 from ½ up. Its architecture
        is chosen on a held-out fifth, and it is then trained on all images.

        Args:
            family: The class of networks.
            image_size: A size to bring the images to; by default arrays keep theirs.
            steps: The number of training steps, in place of the recipe's.
            recipe: The optimiser. `Recipe.plain(steps)` with `race=False` is plain Glorot + Adam.
            n_jobs: How many candidates train at once.
            random_state: The seed.
            **grid: Fields of `Selection`, such as `levels=(3,)` or `max_weights=None`.
        """
        recipe, selection = recipe or PAPER_RECIPE, Selection(**grid)
        return cls(
            family,
            image_size=image_size,
            steps=steps,
            recipe=recipe,
            selection=selection,
            n_jobs=n_jobs,
            random_state=random_state,
        )

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Learn from images and their labels.

        Args:
            X: The images.
            y: Their labels, of any sortable type.
            groups: The specimen that each image shows. A specimen's images, and copies of one
                image, stay on one side of every split.
            progress: Is told the share of the training that is done.

        Raises:
            TrainingError: If training diverges, or gives the same output for every image.
        """
        preprocessing, pixels = Preprocessing.fit(
            X, self.image_size, keep_size=bool(self.selection)
        )
        classes, labels = _encoded(y, len(pixels))
        if not self.selection:
            preprocessing = replace(preprocessing, standardize=brightness_is_noise(pixels, labels))
        images = preprocessing.standardized(pixels)
        task = Task(images, labels, specimen_ids(pixels, groups), len(classes))
        self.networks_, self.link_, self.candidates_ = self._train(
            task, progress or (lambda _: None)
        )
        self.classes_, self.preprocessing_ = classes, preprocessing
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """(N,) for two classes, positive for `classes_[1]`; otherwise (N, classes)."""
        check_is_fitted(self)
        outputs = [
            np.mean([net(images) for net in self.networks_], axis=0, dtype=np.float64)
            for images in self._chunks(X)
        ]
        return self.link_.decisions(np.concatenate(outputs))

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, (N, classes)."""
        return probabilities(self.decision_function(X))

    def predict(self, X: Any) -> np.ndarray:
        """The label of each image."""
        indices = predicted(self.decision_function(X))
        return self.classes_[indices]

    def prepare(self, X: Any) -> np.ndarray:
        """The images as `networks_` take them: float32, (N, H, W, C)."""
        check_is_fitted(self)
        return np.concatenate(list(self._chunks(X)))

    def map_networks(self, function: Callable[[Network], Network]) -> Self:
        """A fitted copy in which `function` has replaced each network."""
        check_is_fitted(self)
        mapped = copy.deepcopy(self)
        mapped.networks_ = tuple(map(function, mapped.networks_))
        return mapped

    @property
    def network_(self) -> Network:
        """The only network. An average has none; use `networks_`."""
        check_is_fitted(self)
        if len(self.networks_) > 1:
            raise AttributeError(f"this is an average of {len(self.networks_)}; use networks_")
        return self.networks_[0]

    @property
    def n_features_in_(self) -> int:
        """The number of values in an image."""
        check_is_fitted(self)
        return self.preprocessing_.n_features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _chunks(self, X: Any) -> Iterator[np.ndarray]:
        values = np.prod(self.preprocessing_.image_shape) * self.preprocessing_.channels
        return self.preprocessing_.chunks(
            X, 2 ** max(int(CHUNK_VALUES // values).bit_length() - 1, 0)
        )

    def _train(self, task: Task, progress: Progress) -> Fitted:
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))
        recipe = self.recipe or (PAPER_RECIPE if self.selection else default_recipe(task))
        recipe = recipe if self.steps is None else replace(recipe, steps=self.steps)
        one_of("the recipe's loss", recipe.loss, tuple(LOSSES))  # others give no threshold
        sizes = self.level, self.pools, self.channels, self.depth
        if not self.selection:
            shape = task.images.shape[1], task.images.shape[2]
            model = choose_architecture(self.family, *sizes, shape, task.output_count)
            count = whole("n_networks", self.n_networks)
            return fit_networks(
                task,
                model,
                recipe,
                count,
                rng,
                adapt=self.recipe is None,
                n_jobs=self.n_jobs,
                progress=progress,
            )
        if self.n_networks != 1 or any(size is not None for size in sizes):
            raise ValueError(
                "a selection chooses one network from its own grid, so level, pools, channels, "
                "depth and n_networks must keep their defaults; change the Selection instead"
            )
        return select_and_refit(
            task, self.family, self.selection, recipe, rng, self.n_jobs, progress
        )


def _encoded(y: ArrayLike, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and the index of each label among them."""
    if y is None:
        raise ValueError("PoolCNNClassifier requires y to be passed, but the target y is None")
    labels = column_or_1d(y, warn=True)
    if len(labels) != count:
        raise ValueError(f"y has {len(labels)} labels, but X has {count} images")
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    classes, indices = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"y holds only one class, {classes.tolist()[0]!r}; at least two are needed"
        )
    return classes, indices
