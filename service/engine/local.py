"""Series kept in memory, for commands that need no server. They change and answer as stored ones do."""

from collections.abc import Mapping, Sequence

import numpy as np

from motecast.service.catalogue import Catalogue
from motecast.service.engine.running import now
from motecast.service.errors import MotecastError
from motecast.service.series.answers import Forecast
from motecast.service.series.delivery import SOLE_TARGET, Delivery
from motecast.service.series.outlook import Answer, Question, answer_all
from motecast.service.series.planning import Change, Outcome, plan_append, plan_with_log
from motecast.service.series.record import Log, Series
from motecast.service.series.rows import Rows
from motecast.service.series.updating import Commit, carry_out
from motecast.service.store.store import prepare
from motecast.service.timeline.stamps import HOUR


class LocalFleet:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.kept: dict[str, tuple[Series, Log]] = {}
        self.last_commits: list[Commit] = []

    def change(self, changes: Mapping[str, Sequence[Change]]) -> dict[str, list[Outcome]]:
        plans, moment = [], now()
        for series_id, each in changes.items():
            series, log = self.kept.setdefault(series_id, (Series(series_id), Log()))
            plan = plan_append(series, each, self.catalogue, moment)
            plans.append(plan or plan_with_log(series, log, each, self.catalogue, moment))
        self.last_commits = carry_out(plans, moment)
        for _, after, appended, rewritten in self.last_commits:
            log = rewritten or self.kept[after.id][1]
            self.kept[after.id] = (
                after,
                log._replace(rows=Rows.joined([log.rows, appended])) if len(appended) else log,
            )
        return {plan.before.id: plan.outcomes for plan in plans}

    def ask(self, questions: Mapping[str, Question]) -> dict[str, Answer | MotecastError]:
        asked = [(self.kept[series_id][0], question) for series_id, question in questions.items()]
        return dict(zip(questions, answer_all(asked, self.catalogue, now()), strict=True))


def warm_up(catalogue: Catalogue) -> None:
    """Compile or load every kernel, so that no request pays for it."""
    steps = np.arange(40)
    plain = Delivery(steps, steps * HOUR, steps * 0, {SOLE_TARGET: np.sin(steps)}, {})
    fleet = LocalFleet(catalogue)
    for part in (slice(38), slice(38, 39), slice(39, None)):
        fleet.change({"plain": [plain.take(part)]})
        for commit in fleet.last_commits:
            prepare(commit)
    fleet.ask({series_id: Question(24, Forecast()) for series_id in fleet.kept})
