"""The compose file and the Kubernetes manifests pass their validators, which are shown to refuse a mistake."""

import json
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from serving import clean_environment

DEPLOY = Path(__file__).parents[2] / "deploy"
MANIFESTS = [each for path in sorted(DEPLOY.glob("kubernetes/*.yaml")) for each in yaml.safe_load_all(path.read_text())]


def compose_config(text, **variables):
    command = ["docker-compose", "--project-directory", DEPLOY, "--file", "-", "config", "--format", "json"]
    return subprocess.run(command, input=text, env=clean_environment(**variables), capture_output=True, text=True)


def test_compose_needs_no_edits_and_publishes_on_loopback():
    result = compose_config((DEPLOY / "compose.yaml").read_text())
    assert (result.returncode, result.stderr) == (0, "")
    services = json.loads(result.stdout)["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", ())} == {"127.0.0.1"}
    mounts = [mount for service in services for mount in service["volumes"] if mount["type"] == "bind"]
    assert {Path(mount["source"]).is_file() for mount in mounts} == {True}


def test_compose_passes_on_the_variables_that_are_set():
    def passed(**variables):
        result = compose_config((DEPLOY / "compose.yaml").read_text(), **variables)
        environment = json.loads(result.stdout)["services"]["spanlane"]["environment"]
        return {name: value for name, value in environment.items() if value is not None}

    assert passed(GRAFANA_PORT="3001") == {"SPANLANE_GRAFANA_URL": "http://localhost:3001"}
    given = {"SPANLANE_FORWARD": "langfuse", "LANGFUSE_PUBLIC_KEY": "pk", "LANGFUSE_SECRET_KEY": "sk"}
    given |= {"LANGFUSE_BASE_URL": "https://langfuse.example.com", "SPANLANE_GRAFANA_URL": ""}
    assert passed(**given) == given


def test_compose_refuses_a_misspelt_key():
    result = compose_config((DEPLOY / "compose.yaml").read_text().replace("healthcheck:", "healthchek:"))
    assert result.returncode and "healthchek" in result.stderr


@pytest.mark.parametrize("version", ["1.30", "1.37"])
@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda manifest: manifest["kind"])
def test_manifests_fit_the_schema(manifest, version):
    assert kubernetes_validate.validate(manifest, version, strict=True) == version


def test_the_schema_refuses_a_misspelt_key():
    misspelt = json.loads(json.dumps(MANIFESTS[0]).replace("readinessProbe", "readynessProbe"))
    with pytest.raises(kubernetes_validate.ValidationError, match="readynessProbe"):
        kubernetes_validate.validate(misspelt, "1.37", strict=True)
