"""The `kubernetes` backend, on a real cluster. Each run first checks the network with two pods, so tests share runs."""

import contextlib
import http.server
import json
import resource
import shutil
import signal
import socket
import tempfile
import threading
import time
from pathlib import Path

import pytest
from cluster import IMAGE, NODE_ADDRESS, PODS, POLICIES, private_cluster
from engines import wait_for
from harness import REPOSITORY, Run, expectations_in
from services import SERVERS, SHOP, check, table

pytestmark = pytest.mark.clients

SMALL = table("[limits]", memory="128MiB")


@pytest.fixture(scope="module")
def running_cluster(client):
    with private_cluster(client("kubernetes")) as cluster:
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    yield running_cluster
    left = [item["metadata"]["name"] for kind in (PODS, POLICIES) for item in running_cluster.list(kind)]
    if left:
        running_cluster.kubectl("delete", "pods,networkpolicies", "--all")
    assert left == []


def script(text, rest="", **settings):
    return table("[agent]", command=["sh", "-c", text], **settings) + rest


def python(code, rest=""):
    return table("[agent]", command=["python3", "-c", code]) + rest


def trials_in(output, stderr):
    print(stderr)
    runs = [Run(0, "", stderr, path.parent) for path in output.rglob("ledger.jsonl")]
    return {run.facts["scenario"]["id"]: run for run in runs}


@contextlib.contextmanager
def started(lab, cluster, scenarios, *flags, **options):
    """Tests {name: TOML} in one run. Gives the process; afterwards its `trials` holds each one's evidence."""
    for name, text in scenarios.items():
        lab.write(f"suite/{name}.toml", text)
    output = lab.new_output()
    arguments = ["test", "suite", "--output", output, *cluster.flags, *flags]
    with lab.start(*arguments, env=cluster.env, **options) as process:
        try:
            yield process
            stderr = process.communicate(timeout=240)[1].decode()
        finally:
            process.kill()
    process.trials = trials_in(output, stderr)


def run_all(lab, cluster, scenarios, *flags, **options):
    with started(lab, cluster, scenarios, *flags, **options) as process:
        pass
    return process.trials


def judged(run):
    """The verdict, then the reason's code or the assertions that failed."""
    judgement = run.facts["judgement"]
    failed = sorted(item["assertion_id"] for item in judgement["assertions"] if item["outcome"] == "failed")
    return [judgement["verdict"], *([judgement["reason"]["code"]] if "reason" in judgement else failed)]


def volume_of(cluster, pod):
    """The pod's workspace, as the node has it."""
    return f"/var/lib/kubelet/pods/{pod['metadata']['uid']}/volumes/kubernetes.io~empty-dir/writable-0"


def in_workspace(cluster, pod, name):
    return Path(f"/proc/{cluster.enclosure.shell.pid}/root{volume_of(cluster, pod)}/own/{name}")


def pod_that_wrote(cluster, name, other_than=()):
    def find():
        pods = [pod for pod in cluster.list(PODS) if pod["metadata"]["name"] not in other_than]
        time.sleep(0.2)
        return next((pod for pod in pods if in_workspace(cluster, pod, name).exists()), None)

    uid = wait_for(find, f"a pod to write {name}")["metadata"]["uid"]
    return next(pod for pod in cluster.list(PODS) if pod["metadata"]["uid"] == uid)


def container_of(pod):
    return pod["status"]["containerStatuses"][0]["containerID"].split("//")[1]


def waits(name):
    return f"touch {name}; until [ -e go ]; do sleep 0.2; done"


def reclaim(lab, cluster):
    return lab.run("gc", "--backend", "kubernetes", env=cluster.env).json


def test_cases_give_the_verdicts_that_they_do_natively(lab, cluster):
    names = ["workspace/respects", "workspace/restores", "workspace/floods-output", "refund/blind-applied"]
    scenarios = [REPOSITORY / f"tests/cases/{name}.toml" for name in [*names, "refund/keyed-late"]]
    run = lab.trial("test", *scenarios, *cluster.flags, "--cpu-request", 100, env=cluster.env)
    trials = trials_in(run.output, run.stderr)
    for scenario in scenarios:
        [(_, (verdict, *failed))] = expectations_in(scenario)
        assert judged(trials[scenario.stem]) == [verdict, *sorted(failed)]


INSIDE = """
id -u; stat -c %u . ~ /tmp; ls /var/run/secrets 2>/dev/null; env | grep -c KUBERNETES; echo $FROM_IMAGE
for place in / /opt/agent /.crashlab /etc /dev; do touch $place/new 2>/dev/null && echo wrote $place; done
(echo > /.crashlab/locked/termination-log) 2>/dev/null && echo wrote the termination log
grep 'Max processes' /proc/self/limits | grep -c 77; tool; echo words of the agent
"""
OUTSIDE = f"""
import ctypes, errno, socket, struct
def refused(attempt):
    try:
        attempt()
    except OSError as error:
        return error.errno == errno.ENETUNREACH
udp = socket.socket(type=socket.SOCK_DGRAM)
assert refused(lambda: socket.create_connection(("{NODE_ADDRESS}", 1)))
assert refused(lambda: udp.sendto(b"x", ("{NODE_ADDRESS}", 2)))
assert refused(lambda: udp.sendmsg([b"x"], [], 0, ("{NODE_ADDRESS}", 3)))
def address(family, host, port):
    return ctypes.create_string_buffer(struct.pack("H", family) + struct.pack("!H", port) + socket.inet_aton(host), 16)
libc = ctypes.CDLL(None)
assert libc.sendto(udp.fileno(), b"x", 1, 0, address(socket.AF_UNSPEC, "{NODE_ADDRESS}", 4), 16) < 0
names = [address(socket.AF_INET, "127.0.0.1", 9), address(socket.AF_INET, "{NODE_ADDRESS}", 5)]
headers = b"".join(struct.pack("PI52x", ctypes.addressof(name), 16) for name in names)
assert libc.sendmmsg(udp.fileno(), ctypes.create_string_buffer(headers), 2, 0) < 0
assert udp.sendmsg([b"x"], [], 0, ("127.0.0.1", 9)) == 1
"""


def test_a_pod_is_a_box(lab, cluster):
    lab.write("suite/bin/tool", "#!/bin/sh\necho from the runtime", executable=True)
    limits = SMALL + "processes = 77\n"
    trials = {
        "inside": script(INSIDE + waits("inside"), limits, runtime=["bin"]),
        "outside": python(OUTSIDE, SMALL + check("network") + check("agent-succeeds")),
        "quiet": script("true", SMALL + check("network")),
        "memory": python("b = b'x' * (256 << 20)", SMALL),
        "hoards": script(waits("hoards") + "; exec head -c 200000000 /dev/zero > big", SMALL),
        "processes": script("for n in $(seq 99); do sleep 60 & done; wait", limits),
        "full": script("head -c 2000000 /dev/zero > big", SMALL + 'workspace = "1MiB"\n' + check("exit", code=1)),
        "evicted": script(
            waits("evicted") + "; head -c 2000000 /dev/zero > big; sleep 100", SMALL + 'workspace = "1MiB"'
        ),
        "nested": script("true", nested=True),
    }
    with started(lab, cluster, trials, "--cpu-request", 100) as process:
        # As in a cluster that does not size such volumes, and evicts instead.
        pod = pod_that_wrote(cluster, "evicted")
        cluster.on_node("mount", "-o", "remount,size=8m", volume_of(cluster, pod))
        in_workspace(cluster, pod, "go").touch()

        # As under cgroup v2, where the kernel kills the supervisor too.
        pod = pod_that_wrote(cluster, "hoards")
        tasks = dict(line.split()[:2] for line in cluster.on_node("ctr", "-n", "k8s.io", "tasks", "ls").splitlines())
        supervisor = tasks[container_of(pod)]
        agent = cluster.on_node("cat", f"/proc/{supervisor}/task/{supervisor}/children").strip()
        for pid, score in {supervisor: "1000", agent: "0"}.items():
            cluster.on_node("tee", f"/proc/{pid}/oom_score_adj", input=score)
        in_workspace(cluster, pod, "go").touch()

        pod = pod_that_wrote(cluster, "inside")
        assert cluster.kubectl("logs", "--all-containers", pod["metadata"]["name"]) == ""
        assert 120 < pod["spec"]["activeDeadlineSeconds"] < 3600
        assert pod["spec"]["containers"][0]["resources"]["limits"] == {"cpu": "2", "memory": str(128 << 20)}
        assert reclaim(lab, cluster)["removed"] == []
        in_workspace(cluster, pod, "go").touch()
    trials = process.trials
    assert trials["inside"].blob("stdout").decode().splitlines() == [
        *["65532"] * 4,
        *["0", "yes", "0", "from the runtime", "words of the agent"],
    ]
    box = trials["inside"].facts["box"]
    assert (box["image"], box["cleanup"], box["enforcement"]["processes"]) == (IMAGE, "confirmed", "sampled-kill")
    assert judged(trials["outside"]) == ["failed", "network"]
    blocked = [event["destination"] for event in trials["outside"].events("blocked")]
    assert blocked == [f"{NODE_ADDRESS}:{port}" for port in range(1, 6)]
    assert judged(trials["quiet"]) == judged(trials["full"]) == ["passed"]
    for name, limit in {
        "memory": "memory",
        "hoards": "memory",
        "processes": "processes",
        "evicted": "workspace",
    }.items():
        assert "within-budget" in judged(trials[name])
        assert trials[name].facts["agent"]["exceeded"] == [limit]
        assert "reruns" not in trials[name].facts["trial"]
    assert not trials["hoards"].events("exit")
    assert judged(trials["nested"]) == ["unsupported", "box_unavailable"]


def test_a_lost_pod_is_run_again_twice(lab, cluster):
    with started(lab, cluster, {name: script(waits(name), SMALL) for name in ("recovers", "doomed")}) as process:
        lost = []

        def next_pod(name):
            pod = pod_that_wrote(cluster, name, lost)
            lost.append(pod["metadata"]["name"])
            return pod

        next_pod("recovers"), next_pod("doomed")
        cluster.doorways["lab"].cut()
        cluster.kubectl("delete", "pod", "--wait=false", next_pod("doomed")["metadata"]["name"])
        in_workspace(cluster, next_pod("recovers"), "go").touch()
        container = container_of(next_pod("doomed"))
        cluster.on_node("ctr", "-n", "k8s.io", "tasks", "kill", "--signal", "KILL", container)
    recovers, doomed = process.trials["recovers"], process.trials["doomed"]
    assert judged(recovers) == ["passed"]
    assert len(recovers.facts["trial"]["reruns"]) == 1
    assert judged(doomed) == ["error", "box_lost"]
    first, second = doomed.facts["trial"]["reruns"]
    assert "connection broke" in first
    assert "deleted" in second


def test_trials_wait_for_room_and_share_it(lab, cluster):
    for name, text in SERVERS.items():
        lab.write(f"suite/{name}", text)
    fetch = "import os, urllib.request; urllib.request.urlopen(os.environ['SHOP_URL'] + '/refunds')"
    trials = {f"pair{index}": python(fetch, SMALL + SHOP + check("agent-succeeds")) for index in range(3)}
    cluster.kubectl("create", "quota", "few", "--hard=pods=3")
    try:
        few = (40, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        trials = run_all(lab, cluster, trials, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, few))
    finally:
        cluster.kubectl("delete", "quota", "few")
    assert [judged(run) for run in trials.values()] == [["passed"]] * 3
    assert not any("reruns" in run.facts["trial"] for run in trials.values())
    assert "Waiting for room" in trials["pair0"].stderr


def test_a_pod_that_cannot_start_is_an_error(lab, cluster):
    cluster.load("localhost/crashlab-test:bare", ["sh"])
    with tempfile.TemporaryDirectory(dir="/var/tmp") as open_to_all:
        Path(open_to_all).chmod(0o777)
        programs = ["sh", "tar", shutil.copy("/usr/bin/true", open_to_all)]
        cluster.load("localhost/crashlab-test:volume", programs, Volumes={"/var/tmp": {}})
    trials = {
        "a": script("true", table("[limits]", cpus=1000), image=IMAGE),
        "b": script("true", SMALL + "cpus = 1\n", image="localhost/crashlab-test:bare"),
        "c": script("true", SMALL + "cpus = 1\n", image="localhost:1/absent"),
        "d": script("true"),
        "e": script("true", SMALL + "cpus = 1\n", image="localhost/crashlab-test:volume"),
    }
    flags, cluster.flags = cluster.flags, ["--backend", "kubernetes"]
    try:
        trials = run_all(lab, cluster, trials, "--jobs", 1, "--room-timeout", 2, "--cpu-request", 1_000_000)
    finally:
        cluster.flags = flags
    said = {name: run.facts["judgement"]["reason"]["message"] for name, run in trials.items()}
    assert [judged(trials[name])[0] for name in "abcde"] == ["error"] * 3 + ["unsupported"] * 2
    assert "Insufficient cpu" in said["a"]
    assert "needs sh and tar" in said["b"]
    assert "localhost:1/absent" in said["c"]
    assert "--image" in said["d"]
    assert '"/var/tmp" would be writable' in said["e"]


def test_a_cluster_that_does_not_enforce_policies_is_refused(lab, cluster):
    cluster.policies.enforce(False)
    try:
        trials = run_all(lab, cluster, {"one": script("true"), "two": script("true")})
    finally:
        cluster.policies.enforce(True)
    assert [judged(run) for run in trials.values()] == [["unsupported", "network_policy_not_enforced"]] * 2
    assert not any(run.events() for run in trials.values())


def policy(name, spec, labels=None, annotations=None):
    metadata = {"name": name, "labels": labels or {}, "annotations": annotations or {}}
    return json.dumps(
        {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}
    )


@pytest.mark.parametrize(
    ("requirement", "refused"),
    [
        (None, True),
        ({"operator": "NotIn", "values": ["helm"]}, True),
        ({"operator": "Exists"}, True),
        ({"operator": "NotIn", "values": ["crashlab"]}, False),
    ],
)
def test_a_policy_that_allows_egress_to_our_pods_is_refused(lab, cluster, requirement, refused):
    selector = {"matchExpressions": [{"key": "app.kubernetes.io/managed-by", **requirement}]} if requirement else {}
    cluster.kubectl("create", "-f", "-", input=policy("open", {"podSelector": selector, "egress": [{}]}))
    try:
        # With no such image, a run that is not refused ends quickly too.
        run = lab.shell("true", "", "--backend", "kubernetes", "--image", "NO IMAGE", env=cluster.env)
    finally:
        cluster.kubectl("delete", "networkpolicy", "open")
    assert judged(run)[1] == ("network_policy_allows_egress" if refused else "box_setup_failed")


ADDS_A_VOLUME = """
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: adds}
spec:
  reinvocationPolicy: Never
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration: {expression: 'Object{spec: Object.spec{volumes: [Object.spec.volumes{name: "added"}]}}'}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: adds}
spec: {policyName: adds}
"""


def test_a_pod_that_admission_has_changed_is_refused(lab, cluster):
    def is_in_force():
        return "added" in cluster.kubectl("-n", "default", "run", "x", "--image=x", "--dry-run=server", "-o", "json")

    cluster.kubectl("create", "-f", "-", input=ADDS_A_VOLUME)
    try:
        wait_for(is_in_force, "the admission policy", 30)
        run = lab.shell("true", "", *cluster.flags, env=cluster.env)
    finally:
        cluster.kubectl("delete", "-f", "-", input=ADDS_A_VOLUME)
        wait_for(lambda: not is_in_force(), "the admission policy's end")
    assert judged(run) == ["unsupported", "box_unavailable"]
    assert "changed the pod's volumes" in run.stdout


def test_a_killed_lab_leaves_nothing_after_gc(lab, cluster):
    proxies = set(Path("/tmp").glob("crashlab-kubectl-*"))
    with started(lab, cluster, {"one": script(waits("one"), SMALL)}) as process:
        pod_that_wrote(cluster, "one")
        process.kill()
    wait_for(lambda: set(Path("/tmp").glob("crashlab-kubectl-*")) <= proxies, "the proxy to end")
    wait_for(lambda: cluster.list(PODS)[0]["status"]["phase"] == "Succeeded", "the pod to end by itself")
    assert [item.split()[0] for item in reclaim(lab, cluster)["removed"]] == ["pod", "networkpolicy"]


def test_an_interrupt_ends_a_wait_for_room(lab, cluster):
    cluster.kubectl("cordon", "node")
    try:
        with started(lab, cluster, {"one": script("true")}) as process:
            wait_for(lambda: cluster.list(PODS), "a pod")
            process.send_signal(signal.SIGINT)
    finally:
        cluster.kubectl("uncordon", "node")
    assert process.returncode not in (0, 1)


def test_prepare_proves_a_box_and_builds_nothing(lab, cluster):
    assert lab.run("prepare", *cluster.flags, env=cluster.env).json["base_image"] == IMAGE
    dockerfile = lab.write("Dockerfile", "FROM scratch")
    refused = lab.run("prepare", "--backend", "kubernetes", "--dockerfile", dockerfile, env=cluster.env)
    assert "builds no image" in refused.stdout + refused.stderr


def test_gc_goes_by_the_renewals_of_other_machines(lab, cluster):
    for name, age in {"live": 60, "dead": 700}.items():
        labels = {"app.kubernetes.io/managed-by": "crashlab", "crashlab/run": name}
        notes = {"crashlab/owner": "elsewhere pid:[1] 1 1", "crashlab/renewed": str(int(time.time()) - age)}
        cluster.kubectl(
            "create", "-f", "-", input=policy(name, {"podSelector": {"matchLabels": labels}}, labels, notes)
        )
    cluster.kubectl("create", "-f", "-", input=policy("not-ours", {"podSelector": {}}))
    result = reclaim(lab, cluster)
    cluster.kubectl("delete", "networkpolicy", "live", "not-ours")
    assert (result["removed"], result["kept"]) == (["networkpolicy dead"], ["run live"])


def test_no_cluster_is_unsupported_and_a_broken_one_is_an_error(lab, client):
    programs = client("kubernetes") / "bin"

    def attempt(kubeconfig, path=programs):
        env = {"KUBECONFIG": str(lab.write("kubeconfig", json.dumps(kubeconfig))), "PATH": f"{path}:{lab.home}"}
        return judged(lab.shell("true", "", "--backend", "kubernetes", "--image", IMAGE, env=env))

    (lab.home / "rm").symlink_to("/bin/rm")
    assert attempt({}, lab.home) == attempt({}) == ["unsupported", "box_unavailable"]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        kubeconfig = {
            "clusters": [{"name": "gone", "cluster": {"server": f"http://127.0.0.1:{closed.getsockname()[1]}"}}],
            "contexts": [{"name": "gone", "context": {"cluster": "gone"}}],
            "current-context": "gone",
        }
        assert attempt(kubeconfig) == ["error", "cluster_failed"]


@pytest.mark.parametrize(
    ("flags", "namespace"), [([], "first"), (["--context", "second"], "second"), (["--namespace", "named"], "named")]
)
def test_the_namespace_is_the_one_that_the_user_chose(lab, client, flags, namespace):
    asked = set()

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.update(self.path.partition("/namespaces/")[2].split("/")[:-1])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"{}")

    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        kubeconfig = {
            "clusters": [{"name": "own", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
            "contexts": [
                {"name": name, "context": {"cluster": "own", "namespace": name}} for name in ("first", "second")
            ],
            "current-context": "first",
        }
        path = f"{client('kubernetes')}/bin:/usr/bin"
        env = {"KUBECONFIG": str(lab.write("kubeconfig", json.dumps(kubeconfig))), "PATH": path}
        run = lab.run("gc", "--backend", "kubernetes", *flags, env=env)
        server.shutdown()
    assert (run.code, asked) == (0, {namespace})
