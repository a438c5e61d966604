"""Two kinds of layer that were added as docs/architecture.md says, and that declare nothing.

Zeros past the border change a log-sum-exp, and a sigmoid lets no factor through as a ReLU does.
So each goes wrong under a shortcut that is taken for granted.
"""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import expit

from poolcnn.kernels.pooling import window_means
from poolcnn.layers.base import kind
from poolcnn.layers.kinds import Filter, Pooling
from theory import reference


@kind
class LogSumExpPool(Pooling):
    tag = "logsumexp"

    def forward(self, x, given, wanted):
        sums = window_means(jnp.exp(x), (self.size, self.size)) * self.size**2
        return wanted.take(jnp.log(sums))

    def to_onnx(self, graph, x, shape):
        windows = self._onnx_windows(shape)
        means = graph("AveragePool", graph("Exp", x), count_include_pad=1, **windows)
        return graph("Log", graph("Mul", means, float(self.size**2)))


@kind
class SigmoidConv(Filter):
    tag = "sigmoid"

    def forward(self, x, given, wanted):
        return jax.nn.sigmoid(self.affine(x, given, wanted))

    def to_onnx(self, graph, x, shape):
        return graph("Sigmoid", self.affine_to_onnx(graph, x))


reference.LAYERS |= {
    "logsumexp": lambda x, size: np.log(reference.average_pool(np.exp(x), size) * size**2),
    "sigmoid": lambda *arguments: expit(reference.linear_conv(*arguments)),
}
