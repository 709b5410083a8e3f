"""The dilated convolutions that TS2Vec and CoST share."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, gelu, linear


class _Convolution(nn.Module):
    """Three taps over [batch, time, feature], with zeros beyond both ends."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.taps = nn.Linear(3 * inputs, outputs)

    def forward(self, x: Tensor, dilation: int) -> Tensor:
        weight = self.taps.weight.unflatten(1, (3, -1))
        if dilation >= x.shape[1]:  # the outer taps would read only padding
            return linear(x, weight[:, 1], self.taps.bias)
        # As an image with its channels last, nothing is copied, and it runs about twice as fast as Conv1d.
        image, kernel = x[:, None].permute(0, 3, 1, 2), weight[:, None].permute(0, 3, 1, 2)
        image = conv2d(image, kernel, self.taps.bias, padding=(0, dilation), dilation=(1, dilation))
        return image.permute(0, 2, 3, 1).squeeze(1)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, skip: nn.Module) -> None:
        super().__init__()
        self.first, self.second, self.skip = _Convolution(inputs, outputs), _Convolution(outputs, outputs), skip

    def forward(self, x: Tensor, dilation: int) -> Tensor:
        out: Tensor = self.skip(x) + self.second(gelu(self.first(gelu(x), dilation)), dilation)
        return out


class Backbone(nn.Module):
    """`depth` residual blocks of doubling dilation, and one more that widens. They look both back and ahead."""

    def __init__(self, channels: int, width: int, depth: int, size: int) -> None:
        super().__init__()
        self.project = nn.Linear(channels, width)
        self.blocks = nn.ModuleList(_Block(width, width, nn.Identity()) for _ in range(depth))
        self.blocks.append(_Block(width, size, nn.Linear(width, size)))

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """[batch, time, size]. Steps that are missing, or True in `mask` [batch, time], are hidden."""
        hidden = self._projected(x, mask)
        for level, block in enumerate(self.blocks):
            hidden = block(hidden, 2**level)
        return hidden

    def last(self, x: Tensor) -> Tensor:
        """The last step of `forward`, for about the price of two blocks.

        Later blocks reach only every second step of the block before, so the rest need not be computed.
        """
        hidden = self._projected(x, None)
        for block in self.blocks:
            hidden = block(hidden, 1)[:, (hidden.shape[1] - 1) % 2 :: 2]
        return hidden[:, -1]

    def _projected(self, x: Tensor, mask: Tensor | None) -> Tensor:
        is_hidden = x.isnan().any(-1) if mask is None else x.isnan().any(-1) | mask
        projected: Tensor = self.project(torch.where(is_hidden[..., None], 0.0, x))
        return projected * ~is_hidden[..., None]
