"""Embedding stored series, and finding those that behave alike."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from torch import Tensor

from motecast.models.arrays import Singles
from motecast.models.contrastive.encoder import ContrastiveEncoder
from motecast.models.errors import ModelError
from motecast.models.representation.embedding import FEWEST_VALUES, RECENT_STEPS, embeddings, recent_stretch
from motecast.service.engine.running import compute
from motecast.service.errors import MotecastError, NotReadyError
from motecast.service.offline.histories import History
from motecast.service.series.record import Log, Series
from motecast.service.similarity.index import EmbeddingIndex, Entry
from motecast.service.store.store import Store

SMALL_FLEET = 32  # so few series are brought up to date by the search itself
_RECIPE = 1  # raise it when a series is read in another way, so that stored embeddings are made again


class Search:
    def __init__(self, store: Store, encoder: ContrastiveEncoder, fingerprint: str) -> None:
        self.store, self.encoder, self.fingerprint = store, encoder, f"{fingerprint}.{_RECIPE}"
        self.index = EmbeddingIndex(store, self.fingerprint, encoder.size)

    def embedding(self, series: Series, log: Log) -> Singles:
        return np.asarray(embeddings(self.encoder, [self._stretch_of(series, log)])[0])

    async def similar(self, series: Series, log: Log, count: int) -> list[tuple[str, float]]:
        """The nearest other series, best first, with their cosines."""
        vector, found = self.embedding(series, log), list[tuple[str, float]]()
        if len(fleet := await self.store.ids("", None, SMALL_FLEET + 1)) <= SMALL_FLEET:
            await self.refresh(fleet)
        ids, scores = await self.index.scores(vector)
        order, start = np.argsort(-scores), 0
        # A deleted series keeps its entry until the next sweep, so each candidate is looked up.
        while len(found) < count and start < len(order):
            places = order[start : (start := 2 * start + count + 1)]
            best = {ids[i].decode(): min(float(scores[i]), 1.0) for i in places}
            pairs = zip(best.items(), await self.store.tokens(list(best)), strict=True)
            found += [(other, score) for (other, score), token in pairs if token and other != series.id]
        return found[:count]

    async def refresh(self, ids: Sequence[str]) -> None:
        """Bring the entries of these series up to date."""
        if outdated := await self.index.outdated(ids):
            loaded = [each for each in await self.store.load_with_logs(outdated) if not isinstance(each, MotecastError)]
            await self.index.write(await compute(lambda: self._entries(loaded), is_long=True))

    def _entries(self, loaded: Sequence[tuple[Series, Log]]) -> dict[str, Entry]:
        stretches = {}
        for series, log in loaded:
            with suppress(NotReadyError):
                stretches[series.id] = self._stretch_of(series, log)
        vectors = list(embeddings(self.encoder, list(stretches.values()))) if stretches else []
        by_id = dict(zip(stretches, vectors, strict=True))
        return {series.id: Entry(series.token, by_id.get(series.id)) for series, _ in loaded}

    def _stretch_of(self, series: Series, log: Log) -> Tensor:
        definition = series.definition
        try:
            if definition.grid is None or not len(log.rows):
                raise ModelError(f"it has {len(log.rows)} values, and an embedding needs {FEWEST_VALUES}")
            observed = History(series.id, definition, log.rows, definition.steps_of(log.rows.stamps), []).observations()
            return recent_stretch(self.encoder, observed.steps, observed.values, RECENT_STEPS)
        except ModelError as error:
            raise NotReadyError(f"series {series.id!r} has no embedding: {error}") from None
