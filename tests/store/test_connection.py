"""Which Redis is refused at start-up, and in what words."""

import re

import pytest

from bench.redises import HAS_TLS
from bench.servers import free_port
from motecast.service.errors import MotecastError
from motecast.service.store.connection import cause_of, check_redis


def refusal_of(url):
    with pytest.raises(MotecastError) as refusal:
        check_redis(url)
    return str(refusal.value)


@pytest.mark.parametrize("policy", ["allkeys-lru", "volatile-ttl"])
def test_an_evicting_policy_on_any_node_is_refused_without_config(nodes, policy):
    for node in nodes:
        node.client.execute_command("ACL SETUSER managed on >secret ~* +@all -config")
    url = re.sub("//.*@", "//managed:secret@", nodes[0].url)
    check_redis(url)
    nodes[-1].client.config_set("maxmemory-policy", policy)
    try:
        assert f"maxmemory-policy {policy}" in refusal_of(url)
    finally:
        nodes[-1].client.config_set("maxmemory-policy", "noeviction")


@pytest.mark.skipif(not HAS_TLS, reason="needs redis-server on PATH")
def test_a_refusal_names_its_cause_and_never_the_password(redis):
    address, nobody = redis.url.partition("@")[2], f"127.0.0.1:{free_port()}"
    causes = {
        f"rediss://:hunter2@{address}": "password is wrong",
        f"rediss://:hunter2@{address.partition('?')[0]}": "certificate verify failed",
        f"redis://:hunter2@{nobody}": "connecting",
        f"redis://:hunter2/x@{nobody}": "percent-escape",
        f"redis://:hunter2#x@{nobody}": "percent-escape",
        f"hunter2@{nobody}": "not of the form",
        f"redis://:hunter2@{nobody}?colour=red": "not of the form",
    }
    for url, cause in causes.items():
        assert cause in (refusal := refusal_of(url))
        assert "hunter2" not in refusal


def test_a_password_that_a_server_echoes_is_hidden():
    assert cause_of(OSError("unknown command HELLO 3 AUTH a@b"), "redis://:a%40b@host").endswith("AUTH ***")
