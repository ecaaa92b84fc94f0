"""The optimisers for autograd. Each takes its rate as a tensor, so that a replayed CUDA graph can follow a schedule.

They use PyTorch's multi-tensor operations directly: its SGD applies the rate outside the velocity, unlike Caffe's,
and making any `torch.optim.Optimizer` imports the compiler, which takes longer than a short run.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from inkdigit.models.optimisers import AdamW, Muon, Optimiser, Sgd


class SgdUpdate:
    """Carries out `Sgd` on the biases, or on the other parameters."""

    def __init__(self, settings: Sgd, parameters: list[Tensor], biases: bool) -> None:
        self.parameters = parameters
        self.momentum = settings.momentum
        self.decay = settings.weight_decay if settings.decay_biases or not biases else 0.0
        self.rate_factor = settings.bias_rate_factor if biases else 1.0
        self.state = [torch.zeros_like(parameter) for parameter in parameters if self.momentum]

    def step(self, rate: Tensor) -> None:
        """Move the parameters along their gradients, which this spoils."""
        moves = _gradients(self.parameters)
        if self.decay:
            torch._foreach_add_(moves, self.parameters, alpha=self.decay)
        torch._foreach_mul_(moves, rate)
        if self.momentum:
            torch._foreach_mul_(self.state, self.momentum)
            torch._foreach_add_(self.state, moves)
        torch._foreach_add_(self.parameters, self.state or moves, alpha=-self.rate_factor)


class AdamWUpdate:
    """Carries out `AdamW` on the biases, or on the other parameters, in one fused kernel."""

    def __init__(self, settings: AdamW, parameters: list[Tensor], biases: bool) -> None:
        self.parameters = parameters
        self.settings = settings
        self.decay = 0.0 if biases else settings.weight_decay
        self.means = [torch.zeros_like(parameter) for parameter in parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in parameters]
        self.counts = [parameter.new_zeros(()) for parameter in parameters]
        self.state = self.means + self.squares + self.counts

    def step(self, rate: Tensor) -> None:
        """Move the parameters along their gradients."""
        adamw(
            self.parameters,
            _gradients(self.parameters),
            self.means,
            self.squares,
            [],
            self.counts,
            fused=True,
            amsgrad=False,
            beta1=self.settings.beta1,
            beta2=self.settings.beta2,
            lr=rate,
            weight_decay=self.decay,
            eps=self.settings.epsilon,
            maximize=False,
        )


class MuonUpdate:
    """Carries out `Muon` on all the parameters."""

    def __init__(self, settings: Muon, parameters: list[Tensor]) -> None:
        self.settings, self.hidden = settings, hidden_weights(parameters)
        others = [each for each in parameters if all(each is not weight for weight in self.hidden)]
        self.others = updates_for(settings.adam(), others)
        self.velocities = [torch.zeros_like(weight) for weight in self.hidden]
        self.state: list[Tensor] = self.velocities + [moment for update in self.others for moment in update.state]

    def step(self, rate: Tensor) -> None:
        """Move the parameters along their gradients, those of the hidden weights made nearly orthogonal."""
        settings = self.settings
        for weight, velocity, gradient in zip(self.hidden, self.velocities, _gradients(self.hidden), strict=True):
            velocity.mul_(settings.momentum).add_(gradient)
            rows = gradient.add(velocity, alpha=settings.momentum).flatten(1)
            rows = newton_schulz(rows[None], settings.rounds)
            weight.sub_(rate * rows.view(weight.shape).add(weight, alpha=settings.weight_decay))
        for update in self.others:
            update.step(rate * settings.adam_rate_factor)


def newton_schulz(matrices: Tensor, rounds: int, *, bfloat16: bool = False) -> Tensor:
    """Push the singular values of a batch of matrices towards 1, by the iteration of Jordan et al. (2024)."""
    a, b, c = Muon.POLYNOMIAL
    x: Tensor = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-15)
    x = x.bfloat16() if bfloat16 else x
    for _ in range(rounds):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def hidden_weights(parameters: Iterable[Tensor]) -> list[Tensor]:
    """Return the weights of every layer that is not frozen, but the output layer, which is the last."""
    return [each for each in [each for each in parameters if each.ndim > 1][:-1] if each.requires_grad]


def updates_for(optimiser: Optimiser, parameters: list[Tensor]) -> list[SgdUpdate | AdamWUpdate | MuonUpdate]:
    """Return the updates that together cover `parameters`. Frozen ones are left out, or they would still decay."""
    if isinstance(optimiser, Muon):
        return [MuonUpdate(optimiser, parameters)]
    trained = [each for each in parameters if each.requires_grad]
    groups = {biases: [each for each in trained if (each.ndim == 1) == biases] for biases in (False, True)}
    return [
        SgdUpdate(optimiser, group, biases) if isinstance(optimiser, Sgd) else AdamWUpdate(optimiser, group, biases)
        for biases, group in groups.items()
        if group
    ]


def _gradients(parameters: list[Tensor]) -> list[Tensor]:
    return [torch.zeros_like(each) if each.grad is None else each.grad for each in parameters]
