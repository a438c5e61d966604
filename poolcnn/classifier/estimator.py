"""The scikit-learn estimator."""

import copy
import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import fields, replace
from math import prod
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state, metadata_routing
from sklearn.utils.validation import check_is_fitted

from ..checks import Shape, check_limit, one_of, whole
from ..networks.families import Family
from ..networks.module import PoolCNN
from ..networks.network import Network
from ..training.losses import LOSSES
from ..training.progress import Progress, part_of
from ..training.recipe import Recipe
from . import limits
from .backbones.backbone import Backbone
from .backbones.sources import load_backbone
from .data.fingerprints import Fingerprints
from .data.labelled import some
from .fitting.architecture import choose_architecture
from .fitting.candidates import Plan
from .fitting.doubts import warn_of_doubts
from .fitting.examples import ClassWeight, Examples
from .fitting.focus import with_focus_check
from .fitting.folds import FOLDS, draw_folds, held_classes
from .fitting.frames import SMALL_SIDE, default_recipe, small_plan
from .fitting.large import large_plan, with_guards
from .fitting.normal import named_normal, normal_class
from .fitting.pretrained import at_training_size, pretrained_plan
from .fitting.protocol import PAPER_RECIPE, select_and_refit
from .fitting.selection import Selection
from .fitting.validation import Fit, Outcome
from .inputs.loading import load_images
from .inputs.preprocessing import Loaded, Preprocessing
from .model.answers import UnlikeWarning, normal_index, unlike
from .model.focus import FocusCheck
from .model.link import Link, probabilities
from .model.member import Member
from .model.model import Model
from .model.outliers import OutlierCheck
from .model.threshold import HeldOut, Threshold, chosen_threshold
from .views.scaled import Scaled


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
        n_networks: The most networks to average. Fewer than eight share one view, and have no
            guard. By default eight for small images, four for each view of large ones, and one
            where `family`, `level`, `pools`, `channels`, `depth` or `recipe` says which to train.
        pretrained: Whether the network reads the features of a frozen backbone. True fetches
            DINOv2-small, once; a folder that holds a DINOv2 network is read instead.
        scale: For large images, the share of their size at which all windows are scored. By
            default several scales are averaged.
        normal: The label that raises no alarm, so that the others are looked for. By default one
            that is named good, ok or normal, or else that of a clear majority. If it is given, it
            may be the only label in `y`; the other one is then "unusual".
        class_weight: "balanced" makes every class count alike, however rare it is. None makes
            every image count alike, for the fewest errors. A dict gives each label's weight.
        recipe: How to train, in place of the default.
        selection: A grid from which to choose the architecture, on unstandardised images.
        n_jobs: How many networks train at once; by default one a core. It changes no result.
        random_state: The same seed gives the same model.

    Attributes:
        classes_: The labels, sorted.
        members_: Each has a `view`, `networks` and a `link`. Their decisions are added up.
        networks_: The networks of all members. Those of a single member take `prepare(X)`.
        network_: The only one of them; an average has none.
        preprocessing_: How images are prepared.
        link_: With one member, `decision_function` is its scale times the networks' mean, plus its
            offsets.
        candidates_: One row for each architecture, or way to read the images, that was tried.
        scaling_: With one member, the scale at which it reads images; None if it reads a frame.
        backbone_: The pretrained backbone, if there is one.
        held_out_: Predictions for training images by networks that had not seen them.
        threshold_: What `with_threshold` has set, if anything.
        class_frequencies_: The share of each class that the probabilities assume.
        fingerprints_: Those of the training images, by which `evaluate` knows them again.
        group_digests_: Hashes of the names of their groups, for the same purpose.

    Examples:
        >>> images, labels = poolcnn.datasets.shapes(200, seed=0)
        >>> classifier = poolcnn.PoolCNNClassifier(random_state=0).fit(images, labels)
        >>> print(classifier.score(*poolcnn.datasets.shapes(100, seed=1)) > 0.9)
        True
    """

    # Under metadata routing, a search then hands its groups to `fit` as well as to its splitter.
    __metadata_request__fit: ClassVar = {"groups": True, "progress": metadata_routing.UNUSED}

    members_: tuple[Member, ...]
    classes_: np.ndarray
    preprocessing_: Preprocessing
    candidates_: list[dict[str, Any]]
    class_frequencies_: np.ndarray | None
    fingerprints_: Fingerprints
    group_digests_: np.ndarray | None
    class_counts_: np.ndarray | None
    held_out_: HeldOut | None
    normal_: int | None
    outlier_check_: OutlierCheck | None
    focus_check_: FocusCheck | None
    threshold_: Threshold | None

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
        n_networks: int | None = None,
        pretrained: bool | str | os.PathLike[str] = False,
        scale: float | None = None,
        normal: Any = None,
        class_weight: ClassWeight = "balanced",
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
        self.pretrained = pretrained
        self.scale = scale
        self.normal = normal
        self.class_weight = class_weight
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
        is chosen on a held-out fifth, and it is then trained on all images, which count alike.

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
            n_networks=1,
            class_weight=None,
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
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from images and their labels.

        Args:
            X: The images.
            y: Their labels, of any sortable type.
            groups: The specimen that each image shows. A specimen's images, and near-copies of
                one image, stay on one side of every split. A missing group links to nothing.
            progress: Is told the share of the training that is done.
            sample_weight: How much each image counts. A weight of 2 acts as a second copy.

        Raises:
            TrainingError: If training diverges, or gives the same output for every image.
        """
        images = self.load_images(X)
        examples = Examples.of(images, y, groups, sample_weight, self.class_weight, self.normal)
        if examples.are_all_normal and (settled := self._settled()):
            raise ValueError(
                f"{settled[0]} does not go with learning from one class, which brings its own "
                "networks and uses no frame; set the resolution with scale (--scale)"
            )
        class_counts = np.bincount(examples.labels, minlength=len(examples.classes))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))
        examples = examples if self.selection else examples.merged()
        totals = np.bincount(examples.labels, examples.weights)
        normal = normal_class(examples.classes, totals, self.normal)
        if self.selection:
            outcome = self._select(examples, self.selection, rng, progress)
        else:
            outcome = self._cross_validate(examples, normal, rng, progress)
        backgrounds = (each.background for each in outcome.members if each.background is not None)
        model = Model(
            classes=examples.classes,
            preprocessing=examples.images.preprocessing,
            class_frequencies=examples.frequencies,
            fingerprints=examples.fingerprints,
            group_digests=examples.group_digests,
            class_counts=class_counts,
            normal=next(backgrounds, None) if normal is None else normal,
            outlier_check=OutlierCheck.of(examples.images),
            **outcome._asdict(),
        )
        self.model_ = with_focus_check(model, examples.images)
        warn_of_doubts(self.model_, examples, knows_normal=normal is not None)
        return self

    def load_images(self, X: Any) -> Loaded:
        """Read images as `fit` does. The result, or any subset of it, can be `X` in many fits."""
        if self.scale is not None and not (isinstance(self.scale, Real) and 0 < self.scale <= 16):
            raise ValueError(f"scale must be above 0 and at most 16, got {self.scale!r}; try 0.5")
        if (self.pretrained or self.scale) and (settled := self._settled()):
            raise ValueError(
                f"{settled[0]} does not go with pretrained or scale, which bring their own network "
                "and use no frame; set the resolution with scale (--scale)"
            )
        return load_images(
            X, self.image_size, keep_size=bool(self.selection), check=self._check_limits
        )

    def decision_function(self, X: Any) -> np.ndarray:
        """(N,) for two classes, positive for `classes_[1]`; otherwise (N, classes)."""
        return self.model_.decision_function(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, (N, classes), if they come with `class_frequencies_`."""
        return self.model_.predict_proba(X)

    def predict(self, X: Any) -> np.ndarray:
        """The label of each image: the likeliest class, unless `with_threshold` says otherwise.

        It gives an `UnlikeWarning` if any image is `unlike` those of the training.
        """
        model = self.model_
        parts = [(model.decide(chunk), unlike(model, chunk)) for chunk in model.read(X)]
        decisions, flags = map(np.concatenate, zip(*parts, strict=True))
        if flags.any():
            warnings.warn(
                f"{flags.sum():,} of {len(flags):,} images are unlike the training images, so "
                f"their labels are only guesses: {some(np.flatnonzero(flags).tolist())}",
                UnlikeWarning,
                stacklevel=2,
            )
        return self.classes_[model.labels(probabilities(decisions))]

    def unlike(self, X: Any) -> np.ndarray:
        """For each image, whether it is unlike any in training, so that its label is a guess."""
        model = self.model_
        return np.concatenate([unlike(model, chunk) for chunk in model.read(X)])

    def prepare(self, X: Any) -> Any:
        """The images as `networks_` take them: float32 (N, H, W, C), or a list if sizes differ."""
        model, view = self.model_, self._only_member("prepare").view
        images = [
            each for chunk in model.read(X) for each in view.prepare(model.preprocessing, chunk)
        ]
        return np.stack(images) if len({image.shape for image in images}) == 1 else images

    def with_threshold(
        self,
        probability: float | None = None,
        *,
        catch: float | None = None,
        false_alarms: float | None = None,
        normal: Any = None,
        on: Any = None,
    ) -> Self:
        """A fitted copy that says `normal` unless the other classes reach a probability.

        Args:
            probability: The threshold; by default 0.5.
            catch: In its place, the share of the held-out defects that it is to catch.
            false_alarms: Or the share of the held-out normal images that it may stop.
            normal: The label that raises no alarm. By default that of the fit, or else the one
                that the networks do not look for.
            on: What `evaluate` has returned for new images. They replace the held-out ones.
        """
        changed, index = copy.copy(self), normal_index(self.model_, normal)
        held = self.held_out_ if on is None else on.predictions
        changed.threshold_ = chosen_threshold(held, index, probability, catch, false_alarms)
        changed.normal_ = changed.threshold_.normal
        return changed

    def map_networks(self, function: Callable[[Network], Network]) -> Self:
        """A fitted copy in which `function` has replaced each network."""
        check_is_fitted(self)
        mapped = copy.deepcopy(self)
        mapped.members_ = tuple(
            replace(each, networks=tuple(map(function, each.networks))) for each in mapped.members_
        )
        return mapped

    @property
    def model_(self) -> Model:
        """The fitted attributes as one plain value, which predicts without scikit-learn."""
        check_is_fitted(self)
        return Model(**{each.name: getattr(self, f"{each.name}_") for each in fields(Model)})

    @model_.setter
    def model_(self, model: Model) -> None:
        for each in fields(Model):
            setattr(self, f"{each.name}_", getattr(model, each.name))

    @property
    def networks_(self) -> tuple[Network, ...]:
        """The networks of all members."""
        return self.model_.networks

    @property
    def network_(self) -> Network:
        """The only network. An average has none; use `networks_`."""
        if (count := len(self.networks_)) > 1:
            raise AttributeError(f"this is an average of {count}; use networks_, or n_networks=1")
        return self.networks_[0]

    @property
    def link_(self) -> Link:
        """The link of the only member."""
        return self._only_member("link_").link

    @property
    def scaling_(self) -> Scaled | None:
        """The scale of the only member."""
        return self._only_member("scaling_").scaled

    @property
    def backbone_(self) -> Backbone | None:
        """The pretrained backbone, if there is one."""
        return self.model_.backbone

    @property
    def n_features_in_(self) -> int:
        """The number of values in an image."""
        check_is_fitted(self)
        return self.preprocessing_.n_features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def reads_windows(self, images: Loaded) -> bool:
        """Whether a fit on these images scores windows at their own scale, beside any frame."""
        return bool(self.pretrained or self.scale) or (images.are_large and not self._settled())

    def _only_member(self, attribute: str) -> Member:
        if len(members := self.model_.members) > 1:
            raise AttributeError(
                f"a model of {len(members)} members has no single {attribute}; use members_, or "
                "fit one member with n_networks=4"
            )
        return members[0]

    def _settled(self) -> list[str]:
        """The arguments that settle the network or its frame, and so leave nothing to choose."""
        names = "level", "pools", "channels", "depth", "image_size", "recipe", "selection"
        settled = [name for name in names if getattr(self, name) is not None]
        return settled + ["family"] * (self.family != "max-pool")

    def _network_counts(self, reads_windows: bool) -> tuple[int, int | None]:
        """The networks of each member, and the most members."""
        if self.n_networks is None:
            is_specified = bool(set(self._settled()) - {"image_size"})
            return FOLDS if reads_windows else 1 if is_specified else 2 * FOLDS, None
        count = whole("n_networks", self.n_networks)
        if reads_windows and count >= 2 * FOLDS:
            return FOLDS, count // FOLDS
        return count, 1

    def _cross_validate(
        self,
        examples: Examples,
        normal: int | None,
        rng: np.random.Generator,
        progress: Progress | None,
    ) -> Outcome:
        reads_windows = self.reads_windows(examples.images) or examples.are_all_normal
        guarded = self._guarded_class(examples)
        count, most_members = self._network_counts(reads_windows or guarded is not None)
        folds = draw_folds(examples, max(count, FOLDS), rng)
        if examples.are_all_normal and not folds:
            raise ValueError(
                "The threshold comes from normal images that are held out, and all of these show "
                "one specimen or are copies of each other; add images of other specimens."
            )
        can_tell = len(held_classes(examples, folds)) > 1 or normal is not None
        if reads_windows and not (can_tell or self.pretrained or examples.output_count):
            raise ValueError(
                "No specimen can be held out to tell which class to look for. Name the other one "
                f"with normal (--normal), as one of {some(examples.classes.tolist())}."
            )
        scale, done = self.scale and float(self.scale), 0.0
        with ExitStack() as stores:
            if self.pretrained:
                backbone, done = load_backbone(self.pretrained), 0.75
                plan = pretrained_plan(
                    examples, normal, scale, backbone, count, stores, part_of(progress, 0, done)
                )
            elif reads_windows:
                plan = large_plan(examples, normal, scale, count, stores)
            else:
                plan = self._small_plan(examples)
                plan = plan if guarded is None else with_guards(plan, examples, guarded, stores)
            fit = Fit(examples, plan, folds, count, most_members, self.steps, rng, self.n_jobs)
            outcome = fit.run(part_of(progress, done, 1))
        return outcome._replace(members=at_training_size(outcome.members, examples.images))

    def _guarded_class(self, examples: Examples) -> int | None:
        """Small images get guards only if a name says which class is normal, not its share."""
        is_picture = min(examples.images.preprocessing.image_shape) >= SMALL_SIDE
        is_free = self.n_networks is None and not self._settled()
        return named_normal(examples.classes, self.normal) if is_picture and is_free else None

    def _small_plan(self, examples: Examples) -> Plan:
        preprocessing = examples.images.preprocessing
        shape = (len(examples), *preprocessing.image_shape, preprocessing.channels)
        architecture = self._architecture(shape, examples.output_count)
        recipe = self._recipe(default_recipe(architecture, shape))
        return small_plan(examples, architecture, recipe, adapt=self.recipe is None)

    def _select(
        self,
        examples: Examples,
        selection: Selection,
        rng: np.random.Generator,
        progress: Progress | None,
    ) -> Outcome:
        sizes = self.level, self.pools, self.channels, self.depth
        if self.n_networks not in (None, 1) or any(size is not None for size in sizes):
            raise ValueError(
                "a selection chooses one network from its own grid, so level, pools, channels, "
                "depth and n_networks must keep their defaults; change the Selection instead"
            )
        recipe = self._recipe(PAPER_RECIPE)
        return select_and_refit(
            examples, self.family, selection, recipe, rng, self.n_jobs, progress
        )

    def _architecture(self, shape: tuple[int, ...], outputs: int | None) -> PoolCNN:
        sizes = self.level, self.pools, self.channels, self.depth
        return choose_architecture(self.family, *sizes, (shape[1], shape[2]), outputs)

    def _recipe(self, default: Recipe) -> Recipe:
        recipe = self.recipe or default
        one_of("the recipe's loss", recipe.loss, tuple(LOSSES))  # others give no threshold
        return recipe if self.steps is None else replace(recipe, steps=self.steps)

    def _check_limits(self, shape: tuple[int, ...]) -> None:
        """Refuse a fit on images (N, H, W, C) that is too large, before they are decoded."""
        with limits.refusing_the_fit():
            check_limit("values in its images", prod(shape), limits.MAX_TRAINING_VALUES)
        if not self.selection:  # a selection checks each of its candidates
            architecture = self._architecture(shape, None)
            batch_size = self._recipe(default_recipe(architecture, shape)).batch_size
            count, _ = self._network_counts(reads_windows=False)
            limits.check_training(architecture, shape, count, batch_size)
