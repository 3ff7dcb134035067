"""The Muon optimizer (Jordan et al., 2024), in float32.

torch.optim.Muon works in bfloat16. On a CPU without it, that takes as long as the rest of a training step.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
WEIGHT_DECAY = 0.05
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    """Momentum whose singular values are all brought near 1. Its steps are about as large as Adam's."""

    def __init__(self, matrices: Iterable[Tensor]) -> None:
        super().__init__(matrices, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        # Matrices of one shape go together, or a GPU would spend its time waiting for small pieces of work.
        by_shape = defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                by_shape[matrix.shape].append(matrix)
        for shape, matrices in by_shape.items():
            for matrix, direction in zip(
                matrices, orthogonalized(torch.stack(list(map(self._ahead, matrices)))), strict=True
            ):
                matrix.mul_(1 - group["lr"] * WEIGHT_DECAY)
                matrix.sub_(direction, alpha=0.2 * group["lr"] * max(shape) ** 0.5)

    def _ahead(self, matrix: Any) -> Tensor:
        """Nesterov's momentum."""
        state = self.state[matrix]
        if not state:
            state["momentum"] = torch.zeros_like(matrix)
        return matrix.grad.lerp(state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)


def orthogonalized(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalized(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(4):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(matrices, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices
