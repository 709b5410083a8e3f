import pytest

from bench.redises import HAS_TLS, redis_cluster, redis_server

PASSWORD = "p@ss/word"


@pytest.fixture(scope="package")
def standalone():
    with redis_server(password=PASSWORD, tls=HAS_TLS, enable_debug_command="local") as server:
        yield server


@pytest.fixture(scope="package")
def cluster():
    with redis_cluster(password=PASSWORD, tls=HAS_TLS) as running:
        yield running


def emptied(nodes):
    for node in nodes:
        node.client.flushall()
    return nodes


@pytest.fixture
def redis(standalone):
    return emptied([standalone])[0]


@pytest.fixture(params=["standalone", "cluster"])
def nodes(request):
    """The primaries of an empty Redis of each kind, with a password and TLS. Any one's URL leads to all."""
    running = request.getfixturevalue(request.param)
    return emptied(getattr(running, "nodes", [running]))
