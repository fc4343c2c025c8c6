"""Muon for convolutions, which learns more from each scene than Adam does.

``torch.optim.Muon`` takes only matrices.
"""

import torch


class Muon(torch.optim.Optimizer):
    """Momentum whose steps are made orthogonal, and scaled to the usual size of Adam's."""

    def __init__(self, weights: list[torch.nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 0.07)
            change = _orthogonal(weight.grad.lerp(momentum, 0.93).flatten(1))
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(
                change.view(weight.shape), alpha=0.2 * group["lr"] * max(change.shape) ** 0.5
            )


def fast_precision(tensor: torch.Tensor) -> torch.dtype:
    """Return the type to compute in. Many processors only emulate bfloat16, and slowly."""
    is_emulated = tensor.is_cpu and not torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.float32 if is_emulated else torch.bfloat16


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    """Bring all singular values near 1, by Newton-Schulz iterations."""
    matrix = (matrix / (matrix.norm() + 1e-12)).to(fast_precision(matrix))
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix.float()
