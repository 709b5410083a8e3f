import json
import shutil

import numpy as np
import pytest
import torch
from torch.nn.functional import conv1d, gelu, pad

from motecast.models.contrastive.cost import Season, Trend
from motecast.models.contrastive.loading import SHIPPED_ENCODER, build_encoder, load_encoder, standardised
from motecast.models.errors import ModelError
from motecast.models.folders import SHIPPED

CPU = torch.device("cpu")
KINDS = [{"method": "ts2vec"}, {"method": "ts2vec", "summarises": True}, {"method": "cost"}, {"method": "tfc"}]


def small(**description):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return build_encoder({"channels": 2, "size": 8, "window": 21, "width": 8, "depth": 5} | description).eval()


def random(*shape):
    return torch.from_numpy(np.random.default_rng(0).standard_normal(shape, np.float32))


def test_the_papers_ts2vec_has_its_number_of_parameters():
    encoder = small(method="ts2vec", channels=1, size=320, width=64, depth=10)
    assert sum(parameter.numel() for parameter in encoder.parameters()) == 637_248


def test_the_backbone_matches_plain_dilated_convolutions():
    def convolved(layer, x, dilation):
        weight = layer.taps.weight.unflatten(1, (3, -1)).transpose(1, 2)
        return conv1d(gelu(x).mT, weight, layer.taps.bias, padding=dilation, dilation=dilation).mT

    encoder, x = small(method="ts2vec"), random(3, 16, 2)
    hidden = encoder.backbone.project(x)
    for level, block in enumerate(encoder.backbone.blocks):
        hidden = block.skip(hidden) + convolved(block.second, convolved(block.first, hidden, 2**level), 2**level)
    torch.testing.assert_close(encoder.steps(x), hidden)


@pytest.mark.parametrize("length", [1, 2, 7, 64, 201])
def test_the_shortcut_to_the_last_step_is_exact(length):
    encoder, x = small(method="ts2vec"), random(3, length, 2)
    torch.testing.assert_close(encoder.last(x), encoder.steps(x)[:, -1])


def test_a_masked_value_has_no_effect_and_counts_as_missing():
    encoder, x = small(method="ts2vec"), random(1, 30, 2)
    mask = torch.arange(30)[None] == 12
    hidden = encoder.steps(x, mask)
    assert not torch.allclose(hidden, encoder.steps(x))
    assert torch.equal(hidden, encoder.steps(x.masked_fill(mask[..., None], 99), mask))
    assert torch.equal(hidden, encoder.steps(x.masked_fill(mask[..., None], torch.nan)))


@pytest.mark.parametrize("kind", KINDS)
def test_a_feature_in_a_batch_of_sliding_windows_ignores_the_future(kind):
    encoder, series = small(**kind), random(60, 2)
    changed = torch.cat([series[:41], series[41:] + 3])
    before, after = (encoder.last(values.unfold(0, 21, 1).mT) for values in (series, changed))
    assert torch.equal(before[:21], after[:21])  # the windows that end at step 40 or sooner
    assert not torch.allclose(before[21], after[21])


def test_encoding_a_whole_series_at_once_does_see_the_future():
    encoder, x = small(method="ts2vec"), random(1, 60, 2)
    assert not torch.allclose(encoder.steps(x)[:, 40], encoder.steps(torch.cat([x[:, :41], x[:, 41:] + 3], 1))[:, 40])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("length", [1, 21, 50])
def test_any_series_gives_finite_features_and_gradients(kind, length):
    encoder, x = small(**kind), random(3, length, 2)
    x[0], x[1, 0] = torch.nan, torch.nan
    features = torch.stack([encoder.embed(x), encoder.last(x)])
    assert features.shape == (2, 3, 8)
    features.sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in encoder.parameters())
    assert features.isfinite().all()
    assert build_encoder(encoder.description()).description() == encoder.description()


def test_identity_fourier_weights_return_the_input():
    season, x = Season(3, 3, 21), random(2, 21, 3)
    identity = torch.stack([torch.eye(3), torch.zeros(3, 3)], -1).expand(11, 3, 3, 2)
    season.load_state_dict({"weight": identity, "bias": torch.zeros(11, 1, 3, 2)})
    torch.testing.assert_close(season(x), x)


def test_the_fourier_layer_without_bias_commutes_with_circular_shifts():
    season, x = Season(3, 2, 21), random(2, 21, 3)
    torch.nn.init.zeros_(season.bias)
    torch.testing.assert_close(season(x.roll(5, 1)), season(x).roll(5, 1))


def test_the_trend_is_a_mean_of_causal_convolutions():
    trend, x = Trend(3, 2, 21), random(2, 21, 3)
    convolutions = [
        conv1d(pad(x.mT, (kernel - 1, 0)), expert.weight.unflatten(1, (kernel, 3)).mT, expert.bias)
        for kernel, expert in zip([1, 2, 4, 8, 16], trend.experts, strict=True)
    ]
    torch.testing.assert_close(torch.stack([trend(x, t) for t in range(21)], -1), torch.stack(convolutions).mean(0))
    assert torch.equal(trend(x, 9), trend(torch.cat([x[:, :10], -x[:, 10:]], 1), 9))


def test_a_circular_shift_changes_only_tfcs_time_half():
    encoder, x = small(method="tfc", size=32, depth=2), random(3, 21, 2)
    plain, shifted = encoder.embed(x), encoder.embed(x.roll(5, 1))
    torch.testing.assert_close(plain[:, 16:], shifted[:, 16:])
    assert (plain[:, :16] - shifted[:, :16]).abs().max() > 1e-3


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1, 1e12), (1e300, 0)])
def test_standardising_ignores_units(scale, offset):
    values = np.random.default_rng(0).normal(size=(500, 2))
    plain = (values - values.mean(0)) / values.std(0)
    np.testing.assert_allclose(standardised(values * scale + offset), plain, rtol=0.04, atol=0.02)


def test_a_wild_value_spoils_only_itself():
    values = np.sin(np.arange(50.0))[:, None]
    scores = standardised(np.vstack([values, [[1e308], [np.inf]]]))[:, 0]
    np.testing.assert_allclose(scores[:50], standardised(values)[:, 0], atol=0.1)
    assert 5 < scores[50] < 20
    assert np.isnan(scores[51])


def test_constant_empty_and_sparse_channels_are_standardised():
    scores = standardised(np.column_stack([np.full(300, 7.0), np.full(300, np.nan), np.arange(300) == 5]))
    assert not scores[:, 0].any()
    assert np.isnan(scores[:, 1]).all()
    assert scores[5, 2] > 5


def test_the_shipped_encoder_pairs_series_by_kind_whatever_their_phase():
    rng, time = np.random.default_rng(0), np.arange(512)
    kinds = [
        lambda: np.sin(2 * np.pi * (time / 24 + rng.random())) + 0.3 * rng.normal(size=512),
        lambda: np.sin(2 * np.pi * (time / 7 + rng.random())) + 0.3 * rng.normal(size=512),
        lambda: rng.normal(size=512).cumsum(),
        lambda: rng.normal(size=512),
        lambda: rng.normal(size=512) + 15 * (rng.random(512) < 0.03),
    ]
    series = np.stack([standardised(draw()[:, None]) for draw in kinds for _ in range(4)])
    embeddings = torch.nn.functional.normalize(load_encoder(None, CPU)[0].embed(torch.from_numpy(series)))
    cosines, is_alike = embeddings @ embeddings.T, torch.block_diag(*[torch.ones(4, 4, dtype=torch.bool)] * 5)
    assert cosines[is_alike].min() > cosines[~is_alike].max()
    assert sum(path.stat().st_size for path in SHIPPED_ENCODER.iterdir()) < 2e6


def test_a_folder_without_a_usable_encoder_is_refused_with_the_cause(tmp_path):
    with pytest.raises(ModelError, match=r"no model\.json"):
        load_encoder(tmp_path, CPU)
    with pytest.raises(ModelError, match="another kind of model"):
        load_encoder(SHIPPED / "default", CPU)
    path = shutil.copytree(SHIPPED_ENCODER, tmp_path / "edited") / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"width": 9}))
    with pytest.raises(ModelError, match="does not fit its weights"):
        load_encoder(path.parent, CPU)
