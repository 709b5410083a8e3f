"""Encoders: from a window [batch, step, channel] and its context [batch, input] to a summary [batch, size].

Another encoder is one more subclass, entered in ENCODERS.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from motecast.models.contrastive.loading import build_encoder
from motecast.models.devices import per_call
from motecast.models.representation.channels import read_targets, readings_for
from motecast.models.windowed.design import Design

HEADS = 4
PRETRAINED = "pretrained"
_KNEE = 8.0
_ATTENDED_PER_CALL = 128  # windows; more would leave a CPU's cache, and CUDA's attention takes at most 65,535


def soft_limit(values: Tensor) -> Tensor:
    """The paper's tanh, stretched so that ordinary values pass almost unchanged."""
    return _KNEE * torch.tanh(values / _KNEE)


class Encoder(nn.Module):
    widens_each_step = True  # so that a window needs far more memory than its values do

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size


def _flat_size(design: Design) -> int:
    return design.window * design.channels + design.context_size


class Pointwise(Encoder):
    """tanh(a·y + b) of each input by itself."""

    widens_each_step = False

    def __init__(self, design: Design) -> None:
        super().__init__(_flat_size(design))
        self.gain, self.shift = nn.Parameter(torch.ones(self.size)), nn.Parameter(torch.zeros(self.size))

    def forward(self, window: Tensor, context: Tensor) -> Tensor:
        return soft_limit(torch.addcmul(self.shift, self.gain, torch.cat([window.flatten(1), context], 1)))


class Perceptron(Encoder):
    widens_each_step = False

    def __init__(self, design: Design) -> None:
        super().__init__(design.width)
        self.first, self.second = nn.Linear(_flat_size(design), self.size), nn.Linear(self.size, self.size)

    def forward(self, window: Tensor, context: Tensor) -> Tensor:
        return torch.tanh(self.second(torch.tanh(self.first(torch.cat([window.flatten(1), context], 1)))))


class Recurrent(Encoder):
    """A two-layer LSTM that starts afresh at each window."""

    def __init__(self, design: Design) -> None:
        super().__init__(design.width)
        self.lstm = nn.LSTM(design.channels, self.size, num_layers=2, batch_first=True)
        self.join = nn.Linear(self.size + design.context_size, self.size)

    def forward(self, window: Tensor, context: Tensor) -> Tensor:
        return torch.tanh(self.join(torch.cat([self.lstm(window)[0][:, -1], context], 1)))


class LastTokenLayer(nn.TransformerEncoderLayer):
    """The layer's output for the last token alone, at a tenth of the cost.

    With one query, the key and value maps can act on it and on its result rather than on every token.
    """

    def forward(self, tokens: Tensor) -> Tensor:  # type: ignore[override]
        attention, normed = self.self_attn, self.norm1(tokens)
        to_query, to_key, to_value = attention.in_proj_weight.unflatten(0, (3, HEADS, -1))
        query_bias, _, value_bias = attention.in_proj_bias.unflatten(0, (3, HEADS, -1))  # softmax ignores the key's
        query = (torch.einsum("bw,hdw->bhd", normed[:, -1], to_query) + query_bias) / attention.head_dim**0.5
        weights = (torch.einsum("bhd,hdw->bhw", query, to_key) @ normed.mT).softmax(-1)
        heard = torch.einsum("bhw,hdw->bhd", weights @ normed, to_value) + value_bias
        last: Tensor = tokens[:, -1] + attention.out_proj(heard.flatten(1))
        return last + self._ff_block(self.norm2(last))


class Transformer(Encoder):
    """Two layers over the window's steps and one more token, which holds the context and gathers the summary."""

    def __init__(self, design: Design) -> None:
        super().__init__(design.width)
        self.step, self.query = nn.Linear(design.channels, self.size), nn.Linear(design.context_size, self.size)
        self.positions = nn.Parameter(0.3 * torch.randn(design.window, self.size))
        self.layers = nn.Sequential(
            *(
                kind(self.size, HEADS, 2 * self.size, 0.0, batch_first=True, norm_first=True)
                for kind in (nn.TransformerEncoderLayer, LastTokenLayer)
            )
        )

    def forward(self, window: Tensor, context: Tensor) -> Tensor:
        tokens = torch.cat([self.step(window) + self.positions, self.query(context)[:, None]], 1)
        parts = tokens.split(per_call(_ATTENDED_PER_CALL, tokens.device))
        return torch.tanh(torch.cat([self.layers(part) for part in parts]))


class Pretrained(Encoder):
    """A contrastive encoder reads the targets, and one new layer joins its features with the covariates."""

    def __init__(self, design: Design) -> None:
        super().__init__(design.width)
        if design.pretrained is None:
            raise ValueError("it does not describe its pretrained encoder")
        # Dropout and random masks belong to pretraining: here a window always gives the same features.
        self.backbone, self.targets = build_encoder(design.pretrained).eval(), len(design.targets)
        features = readings_for(self.backbone.channels, self.targets) * self.backbone.size
        self.join = nn.Linear(features + design.window * len(design.covariates) + design.context_size, self.size)

    def forward(self, window: Tensor, context: Tensor) -> Tensor:
        features = read_targets(self.backbone.last, self.backbone.channels, window[..., : self.targets])
        features = nn.functional.layer_norm(features, features.shape[2:])
        return torch.tanh(
            self.join(torch.cat([features.flatten(1), window[..., self.targets :].flatten(1), context], 1))
        )


ENCODERS: dict[str, Callable[[Design], Encoder]] = {
    "pointwise": Pointwise,
    "mlp": Perceptron,
    "lstm": Recurrent,
    "transformer": Transformer,
    PRETRAINED: Pretrained,
}
