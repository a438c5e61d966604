"""The network in Keras on TensorFlow, the paper's tool."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ..problem import Problem
from . import LEARNING_RATE, Trainer, Variant, batch_indices

# Keras's own rule: XLA on an accelerator, a TensorFlow graph on a CPU.
USE_XLA = bool(tf.config.list_physical_devices("GPU"))


def build(problem: Problem, batch_norm: bool) -> keras.Model:
    images = keras.Input(problem.probe.shape[1:])
    rows, columns = problem.stages[0].reads
    x = images[:, :rows, :columns]
    weights = []
    for stage in problem.stages:
        if any(stage.padding):
            x = keras.layers.ZeroPadding2D([(0, zeros) for zeros in stage.padding])(x)
        sizes = len(stage.bias), len(stage.kernel), stage.stride
        # TensorFlow fuses bias and ReLU into a convolution that they follow directly.
        activation = None if batch_norm else "relu"
        x = keras.layers.Conv2D(*sizes, activation=activation, use_bias=not batch_norm)(x)
        if max(stage.overhang) > 1:  # "same" would put some of the padding above and to the left
            padding = [(0, 0), *((0, side) for side in stage.overhang), (0, 0)]
            x = keras.layers.MaxPool2D(stage.pool)(keras.ops.pad(x, padding, "constant", -1e30))
        elif stage.pool > 1:
            x = keras.layers.MaxPool2D(stage.pool, padding="same")(x)
        if batch_norm:
            x = keras.layers.ReLU()(keras.layers.BatchNormalization(epsilon=1e-5, scale=False)(x))
        weights += [stage.kernel, stage.bias]
    scores = keras.layers.Dense(1, use_bias=False)(x)
    model = keras.Model(images, keras.layers.GlobalMaxPool2D()(scores))
    weights.append(problem.output_weights[:, None])
    for variable, value in zip(model.trainable_variables, weights, strict=True):
        variable.assign(value)
    return model


class Runner:
    """Calls traced functions directly, which spares Keras the overhead of `fit` and `predict`."""

    def __init__(self, problem: Problem, variant: Variant) -> None:
        tf.config.experimental.enable_tensor_float_32_execution(False)
        self.problem = problem
        model = build(problem, batch_norm=False)
        self.apply = tf.function(model, jit_compile=USE_XLA, autograph=False)

    def on_device(self, images: np.ndarray) -> tf.Tensor:
        return tf.identity(images)

    def predict(self, images: Any) -> np.ndarray:
        return self.apply(images).numpy()[:, 0]

    def trainer(
        self, images: np.ndarray, targets: np.ndarray, batch_size: int, batch_norm: bool
    ) -> Trainer:
        x, y = tf.constant(images), tf.constant(targets)
        model = build(self.problem, batch_norm)
        weights = model.trainable_variables
        optimizer = keras.optimizers.Adam(LEARNING_RATE, epsilon=1e-8)
        optimizer.build(weights)

        @tf.function(jit_compile=USE_XLA, autograph=False)
        def step(batch: tf.Tensor) -> tf.Tensor:
            with tf.GradientTape() as tape:
                errors = model(tf.gather(x, batch), training=True)[:, 0] - tf.gather(y, batch)
                loss = tf.reduce_mean(tf.square(errors))
            optimizer.apply(tape.gradient(loss, weights), weights)
            return loss

        def train(steps: int) -> float:
            for batch in batch_indices(len(images), steps, batch_size):
                loss = step(batch)
            return float(loss)

        return train
