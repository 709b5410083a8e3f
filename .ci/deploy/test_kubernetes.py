"""The manifests as kustomize builds them: their schemas, and what schemas cannot see."""

import re
from importlib.metadata import version

import pytest
import yaml
from tools import KEYS, ROOT, assert_durable_and_locked, config_from, output_of, refusal_of

FOLDER = ROOT / "deploy/kubernetes"
OLDEST_KUBERNETES = "1.31"


@pytest.fixture(scope="module", params=["cpu", "gpu"])
def overlay(request):
    return request.param


@pytest.fixture(scope="module")
def objects(overlay):
    built = yaml.safe_load_all(output_of("kubectl", "kustomize", FOLDER / "overlays" / overlay))
    return {(each["kind"], each["metadata"]["name"]): each for each in built}


@pytest.fixture(scope="module")
def pods(objects):
    return {name: each["spec"]["template"] for (_, name), each in objects.items() if "template" in each["spec"]}


@pytest.fixture(scope="module")
def containers(pods):
    return {name: pod["spec"]["containers"][0] for name, pod in pods.items()}


def expanded(text, variables):
    return re.sub(r"\$\((\w+)\)", lambda match: variables[match[1]], text)


def variables_of(container, secrets):
    """As the kubelet works them out: a value can refer only to those before it."""
    variables = {}
    for each in container["env"]:
        assert len(each) == 2
        reference = each.get("valueFrom", {}).get("secretKeyRef")
        variables[each["name"]] = secrets[reference["key"]] if reference else expanded(each["value"], variables)
    return variables


@pytest.mark.parametrize("folder", ["base", "overlays/cpu", "overlays/gpu"])
@pytest.mark.parametrize("options", [(), ("--kubernetes-version", OLDEST_KUBERNETES)])
def test_the_schemas_pass_the_manifests_and_not_broken_ones(folder, options, tmp_path):
    built, file = output_of("kubectl", "kustomize", FOLDER / folder), tmp_path / "built.yaml"
    file.write_text(built)
    # A kind that it has no schema for is only a warning, so the passes are counted.
    report = output_of("kubernetes-validate", "--strict", *options, file)
    assert report.count(" passed ") == len(list(yaml.safe_load_all(built))), report
    file.write_text(built.replace("readinessProbe", "readyProbe"))
    assert "readyProbe" in refusal_of("kubernetes-validate", "--strict", *options, file)


def test_every_selector_finds_the_pods_of_its_name(objects, pods):
    def selected(selector):
        wanted = selector.get("matchLabels", selector).items()
        return [name for name, pod in pods.items() if wanted <= pod["metadata"]["labels"].items()]

    for (kind, name), each in objects.items():
        if kind == "HorizontalPodAutoscaler":
            target = each["spec"]["scaleTargetRef"]
            assert "replicas" not in objects[target["kind"], target["name"]]["spec"]
        else:
            assert selected(each["spec"]["podSelector" if kind == "NetworkPolicy" else "selector"]) == [name]
    (rule,) = objects["NetworkPolicy", "motecast-redis"]["spec"]["ingress"]
    assert [selected(source["podSelector"]) for source in rule["from"]] == [["motecast"]]
    assert {("HorizontalPodAutoscaler", "motecast"), ("PodDisruptionBudget", "motecast")} <= objects.keys()


def test_pods_are_restricted_bounded_and_probed(objects, pods, containers):
    for name, container in containers.items():
        assert pods[name]["spec"]["securityContext"]["runAsNonRoot"]
        assert container["securityContext"] == {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        }
        assert container["resources"]["requests"].keys() >= {"cpu", "memory"}
        assert "memory" in container["resources"]["limits"]
        assert container.keys() >= {"livenessProbe", "readinessProbe"}
        (port,), (offered,) = container["ports"], objects["Service", name]["spec"]["ports"]
        assert offered["targetPort"] == port["name"]


def test_the_service_is_set_up_as_the_server_expects(pods, containers, secrets):
    container = containers["motecast"]
    variables = variables_of(container, secrets)
    config, (port,) = config_from(variables), container["ports"]
    assert all(variables[name] == secrets[name] for name in KEYS)
    assert config.redis_url == f"redis://:{secrets['REDIS_PASSWORD']}@motecast-redis:6379"
    assert config.port == port["containerPort"]
    assert 0 < config.drain_seconds < pods["motecast"]["spec"]["terminationGracePeriodSeconds"]
    assert pods["motecast"]["spec"]["enableServiceLinks"] is False
    assert [mount["mountPath"] for mount in container["volumeMounts"]] == ["/tmp"]
    for probe, path in {"startup": "/healthz", "liveness": "/healthz", "readiness": "/readyz"}.items():
        assert container[f"{probe}Probe"]["httpGet"] == {"path": path, "port": port["name"]}


def test_only_the_gpu_overlay_takes_a_gpu_and_the_cuda_image(overlay, containers):
    container = containers["motecast"]
    assert ("nvidia.com/gpu" in container["resources"]["limits"]) == (overlay == "gpu")
    assert container["image"].rpartition(":")[2] == version("motecast") + ("-cuda" if overlay == "gpu" else "")


def test_redis_is_durable_and_has_the_password(containers, secrets, tmp_path):
    container = containers["motecast-redis"]
    command = [expanded(argument, variables_of(container, secrets)) for argument in container["args"]]
    assert_durable_and_locked(command, secrets["REDIS_PASSWORD"], tmp_path)
