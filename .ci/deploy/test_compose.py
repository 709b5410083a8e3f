"""docker-compose.yml, as Compose itself reads it."""

import json
from pathlib import Path

import pytest
import yaml
from tools import KEYS, ROOT, assert_durable_and_locked, config_from, output_of, refusal_of

SERVICE_OF_PROFILE = {None: "motecast", "gpu": "motecast-gpu"}


@pytest.fixture(scope="module", params=SERVICE_OF_PROFILE)
def profile(request):
    return request.param


@pytest.fixture(scope="module")
def project(profile, secrets_file):
    chosen = ["--profile", profile] if profile else []
    return json.loads(output_of("docker-compose", "--env-file", secrets_file, *chosen, "config", "--format", "json"))


@pytest.fixture(scope="module")
def service(project, profile):
    return project["services"][SERVICE_OF_PROFILE[profile]]


def test_compose_refuses_a_broken_file(secrets_file):
    broken = (ROOT / "docker-compose.yml").read_text().replace("read_only", "readonly")
    assert "readonly" in refusal_of("docker-compose", "--env-file", secrets_file, "-f", "-", "config", text=broken)


def test_no_secret_has_a_default(secrets, tmp_path):
    for missing in secrets:
        (tmp_path / "env").write_text("".join(f"{name}={secrets[name]}\n" for name in secrets if name != missing))
        assert missing in refusal_of("docker-compose", "--env-file", tmp_path / "env", "config")


def test_a_profile_runs_one_image_and_only_the_gpu_one_asks_for_a_gpu(project, service, profile):
    assert project["services"].keys() == {SERVICE_OF_PROFILE[profile], "redis", "prometheus", "grafana"}
    torch = service["build"].get("args", {}).get("TORCH", "cpu")
    assert f" AS torch-{torch}\n" in Path(service["build"]["context"], service["build"]["dockerfile"]).read_text()
    assert (torch == "cuda") == ("nvidia" in str(service.get("deploy"))) == (profile == "gpu")


def test_only_the_service_and_grafana_are_published_and_on_loopback(project):
    ports = [port for each in project["services"].values() for port in each.get("ports", [])]
    assert {(port["host_ip"], port["target"]) for port in ports} == {("127.0.0.1", 8000), ("127.0.0.1", 3000)}


def test_the_service_has_its_keys_and_the_password_of_a_durable_redis(project, service, secrets, tmp_path):
    redis, password = project["services"]["redis"], secrets["REDIS_PASSWORD"]
    assert all(service["environment"][name] == secrets[name] for name in KEYS)
    assert config_from(service["environment"]).redis_url == f"redis://:{password}@redis:6379"
    assert service["networks"].keys() & redis["networks"].keys()
    assert [(volume["type"], volume["target"]) for volume in redis["volumes"]] == [("volume", "/data")]
    assert_durable_and_locked(redis["command"], password, tmp_path)


def test_prometheus_finds_the_service_and_has_the_read_key_alone(project, service, secrets):
    prometheus = project["services"]["prometheus"]
    (job,) = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())["scrape_configs"]
    (secret,) = prometheus["secrets"]
    assert job["authorization"]["credentials_file"] == f"/run/secrets/{secret['source']}"
    assert project["secrets"][secret["source"]]["environment"] == "MOTECAST_READ_KEY"
    assert job["static_configs"] == [
        {"targets": [f"{alias}:8000" for alias in service["networks"]["default"]["aliases"]]}
    ]
    assert secrets["MOTECAST_API_KEY"] not in str(prometheus)


def test_mounted_folders_exist(project):
    volumes = [volume for each in project["services"].values() for volume in each.get("volumes", [])]
    assert {Path(volume["source"]).is_dir() for volume in volumes if volume["type"] == "bind"} == {True}
