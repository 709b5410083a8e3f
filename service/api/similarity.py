"""The calls that compare series by their embeddings."""

from fastapi import APIRouter, Request, Response
from pydantic import Field

from motecast.service.api.exchange import engine_of, from_query, json_response, series_id_of
from motecast.service.api.openapi import described
from motecast.service.api.schemas import Options
from motecast.service.limits import MAX_PAGE
from motecast.service.similarity.search import Search

router = APIRouter(tags=["similarity"])


class SimilarQuery(Options):
    k: int = Field(default=5, ge=1, le=MAX_PAGE, description="How many series to list.")


def _search_of(request: Request) -> Search:
    search: Search = request.app.state.search
    return search


@router.get("/v1/series/{id}/embedding", openapi_extra=described())
async def embedding(request: Request) -> Response:
    """A unit vector for how the series has behaved lately, whatever its level and scale."""
    search, (series, log) = _search_of(request), await engine_of(request).series_with_log(series_id_of(request))
    vector = search.embedding(series, log)
    return json_response({"version": series.version, "encoder": search.fingerprint, "embedding": vector})


@router.get("/v1/series/{id}/similar", openapi_extra=described(query=SimilarQuery))
async def similar(request: Request) -> Response:
    """The other series that behave most like this one, best first. A score is the cosine of two embeddings."""
    query = from_query(SimilarQuery, request)
    series, log = await engine_of(request).series_with_log(series_id_of(request))
    found = await _search_of(request).similar(series, log, query.k)
    return json_response({"similar": [{"id": other, "score": round(score, 6)} for other, score in found]})
