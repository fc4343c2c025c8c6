"""The small U-Net that tells defects from sound material, and the object from its surroundings.

It is wired here once, from layers that are torch's for training and on a GPU, and numpy's on a
processor, where importing torch would take several times as long as the network does.
"""

from typing import Any, Protocol

CHANNELS = (24, 40, 64, 96, 128)  # at each halving of the image
DILATIONS = {"wide": 2}


class Layers(Protocol):
    """Operations on stacks of images, which are (batch, channels, height, width)."""

    def layer(self, name: str, images: Any) -> Any:
        """Apply the trained layer of this name."""

    def pointwise(self, first: str, second: str, images: Any) -> Any:
        """Apply two layers in turn, which treat each pixel alone."""

    def shrink(self, images: Any) -> Any:
        """Average squares of four pixels, or what there is of them at an odd edge."""

    def enlarge(self, images: Any) -> Any:
        """Interpolate linearly to twice the size."""

    def squash(self, images: Any) -> Any:
        """Take the hyperbolic tangent."""

    def join(self, first: Any, second: Any) -> Any:
        """Put two stacks' channels together."""


def run_network(net: Layers, inputs: Any, coarser: Any = None) -> tuple[Any, Any]:
    """Map `network_inputs`, (batch, N_INPUTS, height, width), to the channels in `outputs`.

    ``coarser`` is its own answer for pixels twice as large, enlarged to this size. It tells what a
    wide area is, and what is too faint for the finer pixels alone. With the answer come, at a
    quarter of its size, the logarithm of how many pixels heat diffuses sideways, and the logarithm
    of that estimate's mean error.
    """
    # Averaging lowers the noise, so the second level mixes the inputs anew.
    inputs, x = net.shrink(inputs), net.pointwise("mix", "narrow_mix", inputs)
    if coarser is not None:
        x = x + net.layer("recall", net.squash(coarser / 6))
    levels, steps = [net.layer("first", x)], range(len(CHANNELS) - 1)
    x = net.layer("remix", net.join(inputs, net.shrink(levels[0])))
    for n in steps:
        x = net.layer(f"down.{n}.1", net.layer(f"down.{n}.0", net.shrink(x) if n else x))
        levels.append(x)
    # The mean of the squares keeps a small part of the view from being averaged away.
    view = net.layer("view", net.join(x.mean((2, 3)), ((x**2).mean((2, 3)) + 1e-4) ** 0.5))
    x = x + net.layer("wide", x + net.layer("context", view)[..., None, None])
    for n in reversed(steps):
        height, width = levels[n].shape[2:]
        x = levels[n] + net.enlarge(net.layer(f"narrow.{n}", x))[..., :height, :width]
        levels[n] = x = net.layer(f"up.{n}", x)
    return net.layer("outputs", net.layer("last", x)), net.layer("diffusion", levels[2])
