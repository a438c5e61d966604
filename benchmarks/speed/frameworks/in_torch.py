"""The network in PyTorch; several copies of it run as one network of grouped convolutions."""

import os
from collections.abc import Callable
from copy import deepcopy

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from ..problem import Problem
from . import LEARNING_RATE, Trainer, Variant, batch_indices

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")

Step = Callable[[torch.Tensor], torch.Tensor]


class GroupedNetwork(nn.Module):
    """Maps (N, C, H, W), or (N, copies·C, H, W) with images for each copy, to (N, copies)."""

    def __init__(self, problem: Problem, copies: int) -> None:
        super().__init__()
        self.steps = [(kind, 0 if kind == "conv" else size) for kind, size, *_ in problem.layers]
        self.bounds = problem.bounds
        convolutions = [layer for layer in problem.layers if layer[0] == "conv"]
        self.kernels = nn.ParameterList(
            torch.tensor(layer[1]).permute(3, 2, 0, 1).repeat(copies, 1, 1, 1)
            for layer in convolutions
        )
        self.biases = nn.ParameterList(
            torch.tensor(layer[2]).repeat(copies) for layer in convolutions
        )
        self.output = nn.Parameter(torch.tensor(problem.output_weights).repeat(copies, 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        done = 0
        for kind, size in self.steps:
            if kind == "conv":
                kernel, bias = self.kernels[done], self.biases[done]
                reach, groups = kernel.shape[-1] - 1, x.shape[1] // kernel.shape[1]
                padded = functional.pad(x, (0, reach, 0, reach))
                x = functional.conv2d(padded, kernel, bias, groups=groups).relu_()
                done += 1
            elif kind == "sub":
                x = x[:, :, ::size, ::size]
            elif size > 1:
                x = functional.max_pool2d(x, size, ceil_mode=True)
        x = x[:, :, : self.bounds[0], : self.bounds[1]].unflatten(1, self.output.shape)
        return (x * self.output[:, :, None, None]).sum(2).flatten(2).max(2).values


class Runner:
    def __init__(self, problem: Problem, variant: Variant) -> None:
        torch.set_num_threads(len(os.sched_getaffinity(0)))
        torch.set_flush_denormal(True)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False
        self.copies = variant.copies
        self.layout = torch.channels_last if variant.channels_last else torch.contiguous_format
        self.network = GroupedNetwork(problem, self.copies).to(DEVICE, memory_format=self.layout)
        if variant.framework == "torch-compile":
            # Otherwise PyTorch stops compiling after eight shapes of one function.
            torch.compiler.reset()
            self.network.compile(dynamic=False, fullgraph=True)

    def predict(self, images: np.ndarray) -> np.ndarray:
        """Each copy takes its share of the images, whose number must be a multiple of theirs."""
        x = torch.from_numpy(images).to(DEVICE).permute(0, 3, 1, 2)
        x = x.reshape(len(x) // self.copies, -1, *x.shape[2:])
        with torch.inference_mode():
            return self.network(x.contiguous(memory_format=self.layout)).flatten().cpu().numpy()

    def trainer(self, images: np.ndarray, targets: np.ndarray, batch_size: int) -> Trainer:
        x = torch.from_numpy(images).to(DEVICE).permute(0, 3, 1, 2)
        x, y = x.contiguous(memory_format=self.layout), torch.from_numpy(targets).to(DEVICE)
        optimizer = torch.optim.Adam(
            self.network.parameters(), LEARNING_RATE, fused=True, capturable=DEVICE.type == "cuda"
        )

        def step(batch: torch.Tensor) -> torch.Tensor:
            losses = (self.network(x[batch]) - y[batch, None]).square().mean(0)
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
