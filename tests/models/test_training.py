"""The ELBO and its parts against independent answers, and training as a whole."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.integrate import quad
from scipy.stats import multivariate_normal, norm

from bench import oracle
from bench.models import model_loss, pinball, windows_of
from bench.processes import TEST_FROM, draw_process
from bench.reference_filters import Model, exact_filter, simulate
from bench.training import CPU, dynamic_and_static, example_of, train
from motecast.models.errors import ModelError
from motecast.models.training.dynaconf import Recipe, Training
from motecast.models.training.elbo import BLOCK, Timing, blocks_of, elbo, noise_for
from motecast.models.training.posteriors import POSTERIORS
from motecast.models.training.recurrence import recur
from motecast.models.training.validation import normal_crps
from motecast.models.windowed.network import Reading
from motecast.models.windowed.prior import LearntPrior, filter_prior
from tests.models.trained import hourly_example


def randomised(module, deviation):
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.normal_(0, deviation, generator=generator)
    return module


def first_of(steps):
    return torch.eye(steps)[0]


def test_the_recurrence_has_the_gradient_of_a_plain_loop():
    rng = np.random.default_rng(0)
    gates, drives = (torch.tensor(rng.random(size), requires_grad=True) for size in ((7, 2), (3, 7, 2, 4)))
    looped = [drives[:, 0]]
    for step in range(1, 7):
        looped.append(gates[step, :, None] * looped[-1] + drives[:, step])
    results = recur(gates.float(), drives.float()).double(), torch.stack(looped, 1)
    ours, plain = ((each, *torch.autograd.grad(each.sin().sum(), (gates, drives))) for each in results)
    torch.testing.assert_close(ours, plain, rtol=1e-4, atol=1e-5)


def test_the_gated_posterior_is_the_gaussian_that_its_recurrence_implies():
    posterior = randomised(POSTERIORS["gated"](6, 1, 1), 0.5)
    posterior.common_log_scale.data.zero_()
    chi, log_q = posterior(noise_for(posterior, 3, np.random.default_rng(0)), first_of(6))
    gates = np.r_[0, posterior.gate_logits.sigmoid().detach().ravel()[1:].numpy()]
    means, scales = (part.detach().ravel().numpy() for part in (posterior.means, posterior.log_scales.exp()))
    unrolled = np.linalg.inv(np.eye(6) - np.diag(gates[1:], -1))
    dense = multivariate_normal(unrolled @ ((1 - gates) * means), unrolled * scales**2 @ unrolled.T)
    np.testing.assert_allclose(log_q.detach(), dense.logpdf(chi.detach().flatten(1)), atol=1e-4)


@pytest.mark.parametrize("name", POSTERIORS)
def test_log_q_agrees_with_the_explicit_jacobian(name):
    posterior = randomised(POSTERIORS[name](10, 2, 2), 0.7)
    noise = noise_for(posterior, 1, np.random.default_rng(0))[:1]
    jacobian = torch.autograd.functional.jacobian(lambda each: posterior(each, first_of(10))[0], noise).view(40, 40)
    expected = norm.logpdf(noise).sum() - jacobian.double().slogdet().logabsdet.item()
    assert posterior(noise, first_of(10))[1].item() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", POSTERIORS)
@pytest.mark.parametrize(("restart", "largest_gap"), [(1e-6, 0.5), (0.05, 4.0)])
def test_the_elbo_climbs_towards_the_exact_log_likelihood_and_never_past_it(name, restart, largest_gap):
    rng, steps, model = np.random.default_rng(1), 30, Model(restart, np.array([1.0]), np.array([0.05]))
    features, innovations = simulate(model, steps, rng)
    innovations[7] = np.nan
    prior = LearntPrior(1, 1)
    prior.adopt([filter_prior(restart, model.walk_variance, model.start_variance)])
    reading = Reading(torch.zeros(steps, 1), torch.ones(steps, 1), torch.tensor(features).float()[:, None])
    given = reading, torch.tensor(innovations).float()[:, None], Timing(torch.ones(steps), first_of(steps)), prior
    posterior = randomised(POSTERIORS[name](steps, 1, 1), 0.1)
    optimiser = torch.optim.Adam(posterior.parameters())
    for rate in np.geomspace(0.2, 0.005, 300):
        optimiser.param_groups[0]["lr"] = rate
        optimiser.zero_grad()
        (-elbo(*given, posterior, noise_for(posterior, 16, rng)).mean()).backward()
        optimiser.step()
    bounds = elbo(*given, posterior, noise_for(posterior, 2000, rng)).detach().numpy()
    gap = exact_filter(model, features, innovations)[1] - bounds.mean()
    assert -3 * bounds.std() / np.sqrt(2000) < gap < largest_gap


def test_the_validation_score_is_the_integral_that_defines_crps():
    below, above = quad(lambda x: norm.cdf(x, 0, 2) ** 2, -30, 1.5), quad(lambda x: norm.sf(x, 0, 2) ** 2, 1.5, 30)
    assert normal_crps(np.array(1.5), np.array(2.0)) == pytest.approx(below[0] + above[0])


@pytest.mark.parametrize(("series", "length"), [(1, 100), (1, 500_000), (5000, 90)])
def test_the_posterior_covers_a_bounded_share_of_any_corpus(series, length):
    blocks = [np.concatenate(block) for block in blocks_of(np.split(np.arange(series * length), series), 1)]
    covered = np.concatenate(blocks)
    assert max(map(len, blocks)) <= BLOCK
    assert min(series * length, 32_000) <= len(np.unique(covered)) == len(covered) <= 70_000


@pytest.mark.parametrize("posterior", POSTERIORS)
def test_a_trained_model_nears_the_exact_filter_and_beats_its_static_version(posterior):
    draw = draw_process("dynamic", 50)
    recipe = Recipe("pointwise", posterior, window=1, rounds=6, held_out=1 / 3)
    models = dynamic_and_static([example_of(draw.values[:TEST_FROM])], recipe)
    dynamic, static = (model_loss(model, draw, 2, 5) for model in models)
    starts, actual = windows_of(draw, 2, 5)
    paths = oracle.exact_paths(oracle.model_of(0.01, 3**-0.5, 0.0, 1), draw, starts, 2)
    exact = pinball(np.moveaxis(np.quantile(paths, np.arange(1, 10) / 10, axis=-1), 0, 2), actual)
    assert dynamic < 1.04 * exact
    assert dynamic < 0.95 * static


class StoppedError(Exception):
    pass


def interrupt(training, stage, rounds):
    def report(progress):
        if (progress.stage, progress.rounds) == (stage, rounds):
            raise StoppedError

    with pytest.raises(StoppedError):
        training.run(report)


def test_an_interrupted_run_ends_with_the_same_weights(tmp_path):
    examples, recipe = [hourly_example(2, 1, seed) for seed in (0, 1)], Recipe("mlp", "iaf", 4, 8, rounds=3)
    for stop in (("static", 1), ("static", 3), ("dynamic", 1)):
        interrupt(Training(examples, recipe, tmp_path, CPU), *stop)
    resumed, unbroken = Training(examples, recipe, tmp_path, CPU), Training(examples, recipe, tmp_path / "other", CPU)
    reports = []
    trained = resumed.run(lambda progress: reports.append((progress.stage, progress.rounds)))
    assert reports == [("dynamic", 2), ("dynamic", 3)]
    torch.testing.assert_close(
        [each.weights for each in trained], [each.weights for each in unbroken.run()], rtol=0, atol=0
    )
    torch.testing.assert_close(resumed.weights.state_dict(), unbroken.weights.state_dict(), rtol=0, atol=0)
    for other in ((examples[:1], recipe), (examples, replace(recipe, seed=1))):
        with pytest.raises(ModelError, match="unfinished run with other data or options"):
            Training(*other, tmp_path, CPU)


def test_training_stops_when_validation_no_longer_improves(tmp_path):
    noise, last = example_of(np.random.default_rng(0).standard_normal(200)), {}
    recipe = Recipe("mlp", rounds=100, patience=2)
    Training([noise], recipe, tmp_path, CPU).run(lambda progress: last.update({progress.stage: progress}))
    assert [each.rounds - each.best_round for each in last.values()] == [2, 2]


def test_held_out_values_do_not_reach_the_weights(tmp_path):
    example, changed = hourly_example(), hourly_example()
    changed.observations.values[320:] += 50
    runs = [
        Training([each], Recipe("mlp", rounds=1), tmp_path / str(i), CPU) for i, each in enumerate((example, changed))
    ]
    scores = [run.run().static.description["training"]["validation_crps"] for run in runs]
    assert scores[0] != scores[1]
    torch.testing.assert_close(*(run.weights.state_dict() for run in runs), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("examples", "cause"),
    [
        ([example_of(np.arange(12.0))], "too little to train on"),
        ([example_of(np.zeros(300))], "too little to train on"),
        ([example_of(np.full(300, np.nan))], "too little to train on"),
        ([hourly_example(), hourly_example(2)], "unlike the others.*targets"),
        ([hourly_example(), hourly_example(1, 1)], "unlike the others.*x00"),
    ],
)
def test_data_that_cannot_be_trained_on_is_refused(examples, cause):
    with pytest.raises(ModelError, match=cause):
        train(examples, Recipe("mlp"))
