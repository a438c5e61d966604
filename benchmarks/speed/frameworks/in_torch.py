"""The network in PyTorch; several copies of it run as one network of grouped convolutions."""

import functools
import os
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from ..problem import Problem
from ..stages import Stage
from . import LEARNING_RATE, Trainer, Variant, batch_indices

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")

Step = Callable[[torch.Tensor], torch.Tensor]


class GroupedNetwork(nn.Module):
    """Maps (N, C, H, W), or (N, copies·C, H, W) with images for each copy, to (N, copies)."""

    def __init__(self, problem: Problem, copies: int) -> None:
        super().__init__()
        self.stages = problem.stages
        self.kernels = nn.ParameterList(
            torch.tensor(stage.kernel).permute(3, 2, 0, 1).repeat(copies, 1, 1, 1)
            for stage in self.stages
        )
        self.biases = nn.ParameterList(
            torch.tensor(stage.bias).repeat(copies) for stage in self.stages
        )
        self.output = nn.Parameter(torch.tensor(problem.output_weights).repeat(copies, 1))
        # cuDNN normalises only if it is given gains.
        self.ones = torch.ones(max(map(len, self.biases)), device=DEVICE)

    def forward(self, x: torch.Tensor, batch_norm: bool = False) -> torch.Tensor:
        for stage, kernel, bias in zip(self.stages, self.kernels, self.biases, strict=True):
            if any(stage.padding):
                x = functional.pad(x, (0, stage.padding[1], 0, stage.padding[0]))
            groups = x.shape[1] // kernel.shape[1]
            x = functional.conv2d(
                x, kernel, None if batch_norm else bias, stage.stride, groups=groups
            )
            if stage.pool > 1:
                x = max_pool(x, stage)
            if batch_norm:
                gains = self.ones[: len(bias)]
                x = functional.batch_norm(x, None, None, gains, bias, training=True)
            x = x.relu_()
        x = x.unflatten(1, self.output.shape)
        scores = (x * self.output[:, :, None, None]).sum(2).flatten(2)
        return scores.max(2).values if scores.requires_grad else scores.amax(2)


def max_pool(x: torch.Tensor, stage: Stage) -> torch.Tensor:
    """`max_pool2d` also finds where each maximum is. Without a gradient, slices are far faster."""
    size = stage.pool
    if x.requires_grad or x.is_cuda:
        return functional.max_pool2d(x, size, ceil_mode=True)
    if any(stage.overhang):
        x = functional.pad(x, (0, stage.overhang[1], 0, stage.overhang[0]), value=-torch.inf)
    x = functools.reduce(torch.maximum, (x[:, :, row::size] for row in range(size)))
    return functools.reduce(torch.maximum, (x[..., column::size] for column in range(size)))


class Runner:
    def __init__(self, problem: Problem, variant: Variant) -> None:
        torch.set_num_threads(len(os.sched_getaffinity(0)))
        torch.set_flush_denormal(True)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False
        self.copies, self.reads = variant.copies, problem.stages[0].reads
        self.layout = torch.channels_last if variant.channels_last else torch.contiguous_format
        self.network = GroupedNetwork(problem, self.copies).to(DEVICE, memory_format=self.layout)
        if variant.framework == "torch-compile":
            # Otherwise PyTorch stops compiling after eight shapes of one function.
            torch.compiler.reset()
            self.network.compile(dynamic=False, fullgraph=True, options={"freezing": True})

    def on_device(self, images: Any) -> torch.Tensor:
        return torch.as_tensor(images, device=DEVICE)

    def cropped(self, images: Any) -> torch.Tensor:
        """The pixels that the network reads, as (N, C, H, W)."""
        return self.on_device(images)[:, : self.reads[0], : self.reads[1]].permute(0, 3, 1, 2)

    def predict(self, images: Any) -> np.ndarray:
        """Each copy takes its share of the images, whose number must be a multiple of theirs."""
        with torch.inference_mode():
            x = self.cropped(images).reshape(len(images) // self.copies, -1, *self.reads)
            return self.network(x.contiguous(memory_format=self.layout)).flatten().cpu().numpy()

    def trainer(
        self, images: np.ndarray, targets: np.ndarray, batch_size: int, batch_norm: bool
    ) -> Trainer:
        x = self.cropped(images).contiguous(memory_format=self.layout)
        y = self.on_device(targets)
        optimizer = torch.optim.Adam(
            self.network.parameters(), LEARNING_RATE, fused=True, capturable=DEVICE.type == "cuda"
        )

        def step(batch: torch.Tensor) -> torch.Tensor:
            losses = (self.network(x[batch], batch_norm) - y[batch, None]).square().mean(0)
            optimizer.zero_grad()
            losses.sum().backward()
            optimizer.step()
            return losses.detach()

        take_step: Step = step
        if DEVICE.type == "cuda":
            start = deepcopy(self.network.state_dict())
            take_step = GraphedStep(step, batch_size)
            self.network.load_state_dict(start)  # undoes the steps that recording took
            for state in optimizer.state.values():
                for tensor in state.values():
                    tensor.zero_()

        def train(steps: int) -> float:
            for batch in torch.from_numpy(batch_indices(len(x), steps, batch_size)).to(DEVICE):
                losses = take_step(batch)
            return losses.mean().item()

        return train


class GraphedStep:
    """The same step as one launch. Small networks would otherwise wait for Python."""

    def __init__(self, step: Step, batch_size: int) -> None:
        self.step = step  # a graph does not keep alive the data and the state that it reads
        self.batch = torch.arange(batch_size, dtype=torch.int32, device=DEVICE)
        self.graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(3):  # cuDNN chooses its kernels, and Adam makes its state
                step(self.batch)
        with torch.cuda.graph(self.graph, stream=stream):
            self.losses = step(self.batch)

    def __call__(self, batch: torch.Tensor) -> torch.Tensor:
        self.batch.copy_(batch)
        self.graph.replay()
        return self.losses
