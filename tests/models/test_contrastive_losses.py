import math

import numpy as np
import pytest
import torch
from torch import nn

from motecast.models.contrastive.losses import MARGIN, Contrast, info_nce, nce, triplet
from motecast.models.contrastive.momentum import Queue, follow
from motecast.models.contrastive.objectives import consistency


def random(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=shape))


def unit(vector):
    return vector / np.linalg.norm(vector)


def info_nce_of(anchor, positive, negatives):
    return math.log(sum(math.exp(anchor @ other) for other in [positive, *negatives])) - anchor @ positive


def nce_of(anchor, positive, negatives):
    def chance(other):
        return 1 / (1 + len(negatives) * math.exp(-anchor @ other))

    return -math.log(chance(positive)) - sum(math.log(1 - chance(other)) for other in negatives)


def triplet_of(anchor, positive, negatives):
    def distance(other):
        return np.sum((unit(anchor) - unit(other)) ** 2)

    return np.mean([max(0, distance(positive) - distance(other) + 0.2) for other in negatives])


def looped(formula, first, second):
    """Over lists of vectors, each an anchor in turn."""
    terms = [
        formula(own[i], twin[i], [view[j] for view in (first, second) for j in range(len(first)) if j != i])
        for own, twin in ((first, second), (second, first))
        for i in range(len(first))
    ]
    return np.mean(terms)


def test_identical_embeddings_give_the_known_losses():
    same = torch.ones(5, 3)
    assert Contrast(info_nce, 0.2).in_batch(same, same).item() == pytest.approx(math.log(9))
    assert Contrast(info_nce, 0.2).against(same, same, torch.ones(7, 3)).item() == pytest.approx(math.log(8))
    assert Contrast(triplet).in_batch(same, same).item() == pytest.approx(MARGIN)
    assert consistency(Contrast(info_nce, 0.2), [same, same], [same, same]).item() == pytest.approx(3)


def test_worked_examples():
    axes, zeros = torch.eye(3), torch.zeros(2, 4, 3)
    assert Contrast(info_nce, 0.5).against(axes[:1], axes[:1], axes[1:]).item() == pytest.approx(0.239545, abs=1e-6)
    assert nce(torch.full((1, 5), math.log(4)), torch.tensor([0]), 4).item() == pytest.approx(5 * math.log(2))
    assert Contrast(info_nce).hierarchical(zeros, zeros).item() == pytest.approx(1.056727, abs=1e-6)


@pytest.mark.parametrize(("loss", "formula"), [(info_nce, info_nce_of), (nce, nce_of), (triplet, triplet_of)])
def test_each_loss_matches_its_formula(loss, formula):
    first, second = random(4, 3), random(4, 3, seed=1)
    scaled = ([unit(row) / math.sqrt(0.3) for row in view.numpy()] for view in (first, second))
    assert Contrast(loss, 0.3).in_batch(first, second).item() == pytest.approx(looped(formula, *scaled))


@pytest.mark.parametrize("series", [1, 3])
def test_the_hierarchy_matches_nested_loops(series):
    views = random(series, 7, 2), random(series, 7, 2, seed=1)
    (a, b), levels = (view.numpy() for view in views), []
    for length in (7, 3, 1):
        instance = np.mean([looped(info_nce_of, a[:, t], b[:, t]) for t in range(length)])
        temporal = np.mean([looped(info_nce_of, a[i], b[i]) for i in range(series)])
        levels.append((instance + temporal) / 2)
        a, b = (np.maximum(view[:, 0 : length - 1 : 2], view[:, 1:length:2]) for view in (a, b))
    assert Contrast(info_nce).hierarchical(*views).item() == pytest.approx(np.mean(levels))


def test_the_frequency_contrast_matches_nested_loops():
    views = random(3, 9, 2), random(3, 9, 2, seed=1)
    a, b = (np.fft.rfft(np.apply_along_axis(unit, 2, view.numpy()), axis=1) for view in views)
    terms = [looped(info_nce_of, part(a[:, f]), part(b[:, f])) for part in (np.abs, np.angle) for f in range(5)]
    assert Contrast(info_nce).frequency(*views).item() == pytest.approx(np.mean(terms), rel=1e-4)


def test_the_frequency_contrast_has_a_gradient_at_an_empty_frequency():
    flat = torch.ones(2, 8, 3, requires_grad=True)
    Contrast(info_nce).frequency(flat, flat).backward()
    assert flat.grad.isfinite().all()


def test_the_follower_closes_the_gap_geometrically():
    leader, follower = nn.Linear(3, 2), nn.Linear(3, 2)
    gap = follower.weight - leader.weight
    for _ in range(10):
        follow(follower, leader, 0.9)
    torch.testing.assert_close(follower.weight - leader.weight, gap * 0.9**10)


def test_keys_join_the_queue_after_their_loss_and_the_oldest_leave():
    queue, keys = Queue(Contrast(info_nce, 0.5), size=6, length=3), torch.eye(6)
    queue(keys[:2], keys[:2])
    queue(keys[2:4], keys[2:4])
    assert queue(keys[4:], keys[4:]).item() == pytest.approx(math.log(1 + 3 * math.exp(-2)))
    assert torch.equal(queue.state_dict()["keys"], keys[3:])
