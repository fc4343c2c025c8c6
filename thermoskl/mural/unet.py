"""The U-Net as a torch module. It draws no number from torch's global generator."""

import torch
from torch import nn
from torch.nn import functional

# The standard deviation of a unit normal cut off at two, for which Keras's he_normal corrects.
_TRUNCATED_STD = 0.87962566


class UNet(nn.Module):
    """A U-Net of one width throughout, on tiles of any size, with Keras's defaults.

    With ``width=128, depth=1, outer_kernel_size=5, batch_norm=True, dropout=0.5`` it is the
    mural paper's Table 1, less the sigmoid, which the loss applies.
    """

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        width: int,
        depth: int,
        outer_kernel_size: int,
        batch_norm: bool,
        dropout: float,
    ) -> None:
        super().__init__()

        def block(n_in: int, first: int = 3, second: int = 3) -> nn.Sequential:
            return nn.Sequential(
                nn.utils.skip_init(nn.Conv2d, n_in, width, first, padding=first // 2),
                nn.ELU(),
                nn.BatchNorm2d(width, eps=1e-3, momentum=0.01) if batch_norm else nn.Identity(),
                nn.utils.skip_init(nn.Conv2d, width, width, second, padding=second // 2),
                nn.ELU(),
            )

        self.encoder = nn.ModuleList(
            [block(n_inputs, first=outer_kernel_size), *(block(width) for _ in range(depth))]
        )
        self.upsamplers = nn.ModuleList(
            nn.utils.skip_init(nn.ConvTranspose2d, width, width, 3, stride=2) for _ in range(depth)
        )
        self.decoder = nn.ModuleList(
            block(2 * width, second=outer_kernel_size if level == depth - 1 else 3)
            for level in range(depth)
        )
        self.head = nn.utils.skip_init(nn.Conv2d, width, n_outputs, 1)
        self.dropout = dropout
        self.generator: torch.Generator | None = None

    def initialize(self, seed: int, silent: bool) -> None:
        """Draw the first weights. A ``silent`` net starts with an output of zero."""
        generator = self.generator = torch.Generator(self.head.weight.device).manual_seed(seed)
        for layer in self.modules():
            if not isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                continue
            if layer is self.head or isinstance(layer, nn.ConvTranspose2d):
                nn.init.xavier_uniform_(layer.weight, generator=generator)
            else:
                std = (2 / layer.weight[0].numel()) ** 0.5 / _TRUNCATED_STD
                nn.init.trunc_normal_(layer.weight, 0, std, -2 * std, 2 * std, generator=generator)
            nn.init.zeros_(layer.get_parameter("bias"))
        if silent:
            nn.init.zeros_(self.head.weight)

    def forward(self, inputs: torch.Tensor, start: torch.Tensor) -> torch.Tensor:
        """Add the net's outputs to ``start``. All are (n_tiles, height, width, n_channels)."""
        # Left in this memory order, channels last, convolutions on a CPU are at their fastest.
        x = self.encoder[0](inputs.permute(0, 3, 1, 2))
        skips = []
        for block in self.encoder[1:]:
            skips.append(x)
            x = block(functional.max_pool2d(x, 2, ceil_mode=True))
        for upsample, block, skip in zip(self.upsamplers, self.decoder, skips[::-1], strict=True):
            # Cropping the far edges is what padding="same" means for Keras's transposed layer.
            x = functional.elu(upsample(x))[..., : skip.shape[2], : skip.shape[3]]
            x = block(torch.cat([skip, x], dim=1))
        if self.training and self.dropout:
            kept = torch.empty_like(x).bernoulli_(1 - self.dropout, generator=self.generator)
            x = x * kept / (1 - self.dropout)
        return start + self.head(x).permute(0, 2, 3, 1)
