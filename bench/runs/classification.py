"""TS2Vec's accuracy on six classification sets, beside the published one and an untrained encoder.

The paper's protocol: pretrain on the training series without their labels, and fit an SVM to the frozen embeddings.
The one departure is that training crops are at most 512 steps, which shortens only ACSF1's.

Arguments choose a part: names of sets and a number of seeds. Finished runs are kept in the folder
MOTECAST_BENCH_CACHE, if it is set, and not repeated.
"""

import time

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from bench.contrastive import features_of, names_and_seeds, pretrained
from bench.keeping import kept
from bench.report import print_table
from bench.ucr import Split, train_and_test
from motecast.models.contrastive.encoder import ContrastiveEncoder

PUBLISHED = {
    "GunPoint": 0.980,
    "ItalyPowerDemand": 0.925,
    "ArrowHead": 0.817,
    "OSULeaf": 0.843,
    "ACSF1": 0.910,
    "BasicMotions": 0.975,
}
HARD_MARGIN = 1e8  # stands for C = ∞


def _accuracy(encoder: ContrastiveEncoder, train: Split, test: Split) -> float:
    classifier, count = SVC(C=HARD_MARGIN), len(train.labels)
    if count >= 50 and count // len(set(train.labels)) >= 5:
        classifier = GridSearchCV(classifier, {"C": [*np.logspace(-4, 4, 9), HARD_MARGIN]}, cv=5)
    classifier.fit(features_of(encoder.embed, train.series), train.labels)
    return float(classifier.score(features_of(encoder.embed, test.series), test.labels))


def _run(name: str, seed: int) -> list[float]:
    (train, test), began = train_and_test(name), time.process_time()
    trained = pretrained("ts2vec", [train.series], seed=seed)
    seconds = time.process_time() - began
    untrained = pretrained("ts2vec", [train.series], seed=seed, steps=0)
    return [_accuracy(trained, train, test), _accuracy(untrained, train, test), seconds]


def main(*part: str) -> None:
    names, seeds = names_and_seeds(part, PUBLISHED, 1, __doc__)
    means = {
        name: [PUBLISHED[name], *np.mean([kept("classification", _run, name, seed) for seed in seeds], 0)]
        for name in names
    }
    means["Mean"] = np.mean(list(means.values()), 0)
    rows = ([name, *accuracies, f"{seconds:.0f}"] for name, (*accuracies, seconds) in means.items())
    print_table(["Set", "Published", "TS2Vec", "Untrained", "CPU seconds to train"], rows)
