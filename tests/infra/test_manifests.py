"""What the manifests promise, and that they agree with each other and with the command."""

import shlex
from pathlib import Path

import ray
import yaml

from steadyreel.cli.commands.videos import Stabilize
from steadyreel.cli.flags import parse_command
from steadyreel.corpus.contract import Stage
from steadyreel.runtime.division import divide
from steadyreel.runtime.sizing import Demand, Node

INFRA = Path(__file__).parents[2] / "infra"
RAY_JOB = yaml.safe_load((INFRA / "rayjob.yaml").read_text())
CRON_JOB = yaml.safe_load((INFRA / "cronjob.yaml").read_text())
CLUSTER = RAY_JOB["spec"]["rayClusterSpec"]
SCHEDULER = CRON_JOB["spec"]["jobTemplate"]["spec"]["template"]["spec"]
WORKER = CLUSTER["workerGroupSpecs"][0]["template"]["spec"]


def test_the_entrypoint_and_its_settings_are_a_valid_call():
    python, dash_m, module, *flags = shlex.split(RAY_JOB["spec"]["entrypoint"].replace("/nightly/", f"'{INFRA}'/"))
    assert (python, dash_m, module) == ("python", "-m", "jobs.stabilize")
    command = parse_command("stabilize", Stabilize, flags)
    assert command.input.startswith("s3://")
    assert command.corpus.scratch == WORKER["containers"][0]["volumeMounts"][0]["mountPath"]


def test_the_cluster_wants_a_token_and_names_the_tested_ray():
    assert CLUSTER["authOptions"] == {"mode": "token"}
    assert CLUSTER["rayVersion"].split(".")[:2] == ray.__version__.split(".")[:2]


def test_nights_cannot_overlap():
    assert CRON_JOB["spec"]["concurrencyPolicy"] == "Forbid"
    target = f"rayjob/{RAY_JOB['metadata']['name']}"
    steps = [container["args"][:2] for container in SCHEDULER["initContainers"]]
    assert steps == [["delete", target], ["create", "--filename=/nightly/rayjob.yaml"], *[["wait", target]] * 2]


def test_a_night_that_cannot_start_fails_within_the_hour():
    assert RAY_JOB["spec"]["preRunningDeadlineSeconds"] <= 3600
    first_wait = next(step["args"] for step in SCHEDULER["initContainers"] if step["args"][0] == "wait")
    assert first_wait[2:] == ["--for=jsonpath={.status.startTime}", "--timeout=10m"]


def test_a_worker_fits_a_20_gib_disk_and_no_limit_evicts_it():
    resources = WORKER["containers"][0]["resources"]
    assert int(resources["requests"]["ephemeral-storage"].removesuffix("Gi")) < 17  # what is left for pods
    assert "ephemeral-storage" not in resources["limits"] and WORKER["volumes"][0]["emptyDir"] == {}


def test_a_gpu_costs_a_pod_none_of_its_workers():
    limits = WORKER["containers"][0]["resources"]["limits"]
    demand = Demand(device="auto", memory_bytes=Stage.worker_memory_bytes)
    for memory_gib, on_gpus in ((int(limits["memory"].removesuffix("Gi")), 1), (32, 8)):
        pods = [Node(int(limits["cpu"]), 1, memory_gib << 30)]
        division = divide(demand, pods, jobs=100)
        assert (division.room(pods), division.room_on_gpus(pods)) == (8, on_gpus)


def test_no_pod_runs_as_root_and_each_has_an_account():
    documents = yaml.safe_load_all((INFRA / "accounts.yaml").read_text())
    accounts = {document["metadata"]["name"] for document in documents if document["kind"] == "ServiceAccount"}
    pods = [SCHEDULER, WORKER, CLUSTER["headGroupSpec"]["template"]["spec"]]
    assert {pod["serviceAccountName"] for pod in pods} == accounts
    assert all(pod["securityContext"]["runAsNonRoot"] for pod in pods)
    assert "\nUSER 1000\n" in (INFRA / "Dockerfile").read_text()
