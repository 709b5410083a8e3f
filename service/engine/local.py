"""Series kept in memory, for commands that need no server. They change and answer as stored ones do."""

from collections.abc import Mapping, Sequence

from motecast.service.catalogue import Catalogue
from motecast.service.engine.running import now
from motecast.service.errors import MotecastError
from motecast.service.series.appending import plan_appends
from motecast.service.series.outlook import Answer, Question, answer_all
from motecast.service.series.planning import Change, Outcome, plan_with_log
from motecast.service.series.record import Log, Series
from motecast.service.series.rows import Rows
from motecast.service.series.updating import carry_out


class LocalFleet:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.kept: dict[str, tuple[Series, Log]] = {}

    def change(self, changes: Mapping[str, Sequence[Change]]) -> dict[str, list[Outcome]]:
        known = {key: self.kept.setdefault(key, (Series(key), Log()))[0] for key in changes}
        appends = plan_appends(known, changes, self.catalogue, moment := now())
        plans = [
            appends.get(key) or plan_with_log(*self.kept[key], each, self.catalogue, moment)
            for key, each in changes.items()
        ]
        for _, after, appended, rewritten in carry_out(plans, moment):
            log = rewritten or self.kept[after.id][1]
            self.kept[after.id] = (
                after,
                log._replace(rows=Rows.joined([log.rows, appended])) if len(appended) else log,
            )
        return {plan.before.id: plan.outcomes for plan in plans}

    def ask(self, questions: Mapping[str, Question]) -> dict[str, Answer | MotecastError]:
        asked = [(self.kept[series_id][0], question) for series_id, question in questions.items()]
        return dict(zip(questions, answer_all(asked, self.catalogue, now()), strict=True))
