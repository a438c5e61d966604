"""Weights that make a set of images stand for given class frequencies."""

import numpy as np


def reweighted(labels: np.ndarray, frequencies: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Scale the weights within each class, so that they add up to that class's frequency."""
    return weights * frequencies[labels] / np.bincount(labels, weights)[labels]


def effective_count(weights: np.ndarray) -> float:
    """Kish's effective size: how many equal observations say as much as these weighted ones."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def specimen_count(specimens: np.ndarray) -> float:
    """The effective number of observations in images that show these specimens."""
    return effective_count(np.unique(specimens, return_counts=True)[1])
