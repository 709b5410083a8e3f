"""The Dockerfile and the shell scripts. check-wheel runs the image's own scripts."""

import re

from tools import ROOT, attempt, config_from, output_of, refusal_of

DOCKERFILE = (ROOT / "docker/Dockerfile").read_text()


def test_hadolint_passes_the_dockerfile_and_not_a_broken_one():
    output_of("hadolint", "-", text=DOCKERFILE)
    assert "unexpected" in refusal_of("hadolint", "-", text=DOCKERFILE.replace("EXPOSE", "EXPOS"))


def test_the_image_ends_as_a_numbered_user_other_than_root():
    last_stage = DOCKERFILE.rpartition("\nFROM ")[2]
    assert re.findall(r"^USER (.*)", last_stage, re.MULTILINE)[-1:] == ["10001:10001"]


def test_both_images_have_the_torch_that_the_tests_run_on():
    (pin,) = re.findall(r"^torch_pin=(.*)", (ROOT / "run").read_text(), re.MULTILINE)
    assert re.findall(r"torch==\S+", DOCKERFILE) == [pin, pin]


def test_the_files_that_the_build_reads_are_in_its_context():
    allowed = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    paths = re.findall(r"/source/(\S+)", DOCKERFILE)
    assert paths
    for path in [*paths, "pyproject.toml", "README.md", "client", "models", "service"]:
        assert (ROOT / path).exists() and path.partition("/")[0] in allowed


def test_the_server_knows_the_images_variables():
    config = config_from(dict(re.findall(r"(MOTECAST_\w+)=(\S+)", DOCKERFILE)))
    assert config.host == "0.0.0.0"
    assert f"\nEXPOSE {config.port}\n" in DOCKERFILE


def test_shellcheck_passes_the_scripts_and_not_a_broken_one():
    scripts = ["run", "docker/entrypoint", "deploy/make-secrets", ".ci/run", ".ci/check-wheel", ".ci/check-deploy"]
    output_of("shellcheck", *scripts)
    assert "SC2068" in refusal_of(
        "shellcheck", "-", text=(ROOT / "docker/entrypoint").read_text().replace('"$@"', "$@")
    )


def test_secrets_are_long_private_distinct_and_never_overwritten(secrets_file, secrets):
    assert secrets_file.stat().st_mode & 0o777 == 0o600
    assert len({secret for secret in secrets.values() if re.fullmatch("[0-9a-f]{48}", secret)}) == 4
    assert attempt(ROOT / "deploy/make-secrets", secrets_file).returncode == 1
    assert secrets["REDIS_PASSWORD"] in secrets_file.read_text()
