"""Does pooling data sets help TF-C, and does mixup? AUROC on a set left out, at an equal budget of samples.

A small TF-C is pretrained on each of the 15 subsets of four sets, with and without mixup, and with and without the
target's unlabelled training series. Every channel is a series, resampled to one length. A logistic regression on the
frozen embeddings is then fitted to the target's training series, and scored on its test series, one class against
the rest. A lone set has no partner to be mixed with, so it is the same with and without mixup.

The argument is a number of seeds. Finished runs are kept in the folder MOTECAST_BENCH_CACHE, if it is set, and not
repeated.
"""

from functools import cache
from itertools import combinations

import numpy as np
from scipy.signal import resample
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.contrastive import features_of, names_and_seeds, pretrained
from bench.keeping import kept
from bench.report import print_table
from bench.ucr import Split, train_and_test

SOURCES, TARGET = ("ACSF1", "BasicMotions", "GunPoint", "ItalyPowerDemand"), "OSULeaf"
LENGTH, STEPS, ALPHA = 128, 100, 0.2
SMALL = {"window": LENGTH, "batch_size": 32, "width": 16, "size": 128}
ARMS = {"Plain": (0.0, False), "Mixup": (ALPHA, False), "With target": (0.0, True), "Both": (ALPHA, True)}


@cache
def _resampled(name: str) -> list[Split]:
    return [Split(resample(split.series, LENGTH, axis=1), split.labels) for split in train_and_test(name)]


def _auroc(pooled: str, mixup: float, steps: int, seed: int) -> float:
    datasets = [_resampled(name)[0].series.transpose(0, 2, 1).reshape(-1, LENGTH, 1) for name in pooled.split("+")]
    encoder = pretrained("tfc", datasets, mixup=mixup, steps=steps, seed=seed, **SMALL)
    train, test = _resampled(TARGET)
    probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    probe.fit(features_of(encoder.embed, train.series), train.labels)
    chances = probe.predict_proba(features_of(encoder.embed, test.series))
    return float(roc_auc_score(test.labels, chances, multi_class="ovr"))


def _scores(names: tuple[str, ...], mixup: float, seeds: range, steps: int = STEPS) -> list[float]:
    return [kept("pooling", _auroc, "+".join(names), mixup * (len(names) > 1), steps, seed) for seed in seeds]


def _summary(by_seed: np.ndarray) -> str:
    return f"{np.mean(by_seed):.3f} ± {np.std(by_seed, ddof=min(len(by_seed) - 1, 1)):.3f}"


def main(*part: str) -> None:
    _, seeds = names_and_seeds(part, (), 3, __doc__)
    subsets = [subset for count in range(1, len(SOURCES) + 1) for subset in combinations(SOURCES, count)]
    scores = np.array(  # [subset, arm, seed]
        [
            [_scores(subset + (TARGET,) * with_target, mixup, seeds) for mixup, with_target in ARMS.values()]
            for subset in subsets
        ]
    )
    print(f"AUROC on {TARGET} after {STEPS * SMALL['batch_size']:,} samples; mean ± deviation over {len(seeds)} seeds.")
    print(f"Untrained: {_summary(_scores((TARGET,), 0.0, seeds, steps=0))}.")
    print(f"Pretrained on the target alone: {_summary(_scores((TARGET,), 0.0, seeds))}.")
    counts = np.array([len(subset) for subset in subsets])
    print_table(["Sets pooled", *ARMS], ([n, *map(_summary, scores[counts == n].mean(0))] for n in np.unique(counts)))
    rows = ([", ".join(subset), *map(_summary, arms)] for subset, arms in zip(subsets, scores, strict=True))
    print_table(["Subset", *ARMS], rows)
    plain, mixed, with_target, both = scores.transpose(1, 0, 2)
    gains = {
        "Mixup": (mixed - plain)[counts > 1],
        "Target": with_target - plain,
        "Mixup, with target": both - with_target,
    }
    rows = (
        [name, _summary(gain.mean(0)), f"{(gain.mean(1) > 0).sum()} of {len(gain)}"] for name, gain in gains.items()
    )
    print_table(["Switch", "Gain in AUROC", "Subsets that gain"], rows)
