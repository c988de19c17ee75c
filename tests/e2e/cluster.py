"""A real Kubernetes cluster of one node, in namespaces of its own, with no route to anywhere else. Starting one takes
root. `python3 tests/e2e/cluster.py` keeps one up for trying things by hand, until its input ends."""

import contextlib
import ctypes
import http.client
import json
import os
import secrets
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from engines import PATH, Enclosure, wait_for
from harness import REPOSITORY
from images import PROGRAMS, pack_image

IMAGE = "localhost/crashlab-test:pod"
NAMESPACE = "trials"
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
POLICIES = f"/apis/networking.k8s.io/v1/namespaces/{NAMESPACE}/networkpolicies"
NODE_ADDRESS = "10.200.0.1"
API_PORT = 6443
CLONE_NEWNET = 0x40000000
# The kubelet would write these, which belong to the whole machine, so it is shown files that already hold them.
SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
CONTAINERD = f"""version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "/run/pod-network" }}
"""
POD_NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [
        {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.201.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}
    ],
}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "makeIPTablesUtilChains": False,
    "oomScoreAdj": 0,
    "failSwapOn": False,
    "resolvConf": "",
    "evictionHard": {"memory.available": "1Mi"},
    "volumeStatsAggPeriod": "2s",
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
}


def in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def documented_role():
    """The lab gets only the rights that the manual asks for."""
    return (REPOSITORY / "docs/kubernetes.md").read_text().split("```yaml\n")[1].split("```")[0]


class Doorway:
    """A port on our loopback that leads to the API server."""

    def __init__(self, network):
        self.network = network
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = self.listener.getsockname()[1]
        self.connections = set()
        in_background(self.serve)

    def serve(self):
        # Only this thread moves, and the listener stays where it was made.
        with open(self.network) as network:
            assert ctypes.CDLL(None).setns(network.fileno(), CLONE_NEWNET) == 0
        with contextlib.suppress(OSError):
            while True:
                in_background(self.join, self.listener.accept()[0])

    def join(self, outer):
        with contextlib.suppress(OSError), outer, socket.create_connection((NODE_ADDRESS, API_PORT)) as inner:
            self.connections.add(outer)
            in_background(self.copy, inner, outer)
            self.copy(outer, inner)
        self.connections.discard(outer)

    @staticmethod
    def copy(source, destination):
        with contextlib.suppress(OSError):
            destination.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while block := source.recv(1 << 18):
                destination.sendall(block)
        with contextlib.suppress(OSError):
            destination.shutdown(socket.SHUT_RDWR)

    def cut(self):
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


class EgressPolicies:
    """Enforces the egress half of NetworkPolicies with nftables, as far as `matchLabels` on pods goes."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.objects = {PODS: {}, POLICIES: {}}
        self.lock = threading.Lock()
        self.enforced = True
        self.rules = None
        for collection in self.objects:
            in_background(self.follow, collection)

    def follow(self, collection):
        # The server ends a watch that falls behind. A new one starts with every object.
        with contextlib.suppress(OSError, http.client.HTTPException):
            while True:
                with self.lock:
                    self.objects[collection].clear()
                for line in self.cluster.request("GET", f"{collection}?watch=1&resourceVersion=0&timeoutSeconds=86400"):
                    self.note(self.objects[collection], json.loads(line))

    def note(self, objects, event):
        with self.lock:
            if event["type"] in ("ADDED", "MODIFIED"):
                objects[event["object"]["metadata"]["uid"]] = event["object"]
            elif event["type"] == "DELETED":
                del objects[event["object"]["metadata"]["uid"]]
        self.enforce(self.enforced)

    def addresses(self, selector):
        return [
            pod["status"]["podIP"]
            for pod in self.objects[PODS].values()
            if "podIP" in pod["status"] and selector.get("matchLabels", {}).items() <= pod["metadata"]["labels"].items()
        ]

    def enforce(self, enforced):
        with self.lock:
            self.enforced = enforced
            accepts, drops = [], []
            for policy in (item["spec"] for item in self.objects[POLICIES].values()):
                peers = [peer for rule in policy.get("egress", []) for peer in rule.get("to", [])]
                allowed = [address for peer in peers for address in self.addresses(peer["podSelector"])]
                for source in self.addresses(policy["podSelector"]) if "Egress" in policy["policyTypes"] else []:
                    accepts += [f"ip saddr {source} ip daddr {address} accept" for address in allowed]
                    drops.append(f"ip saddr {source} drop")
            rules = "; ".join(["ct state established accept", *accepts, *drops] if enforced else [])
            if rules != self.rules:
                chain = f"chain egress {{ type filter hook prerouting priority 0; {rules}\n}}"
                self.cluster.on_node("nft", "-f", "-", input=f"flush ruleset\ntable ip policies {{\n{chain}\n}}\n")
                self.rules = rules


class Cluster:
    def __init__(self, programs, directory, enclosure):
        self.programs = programs
        self.directory = directory
        self.enclosure = enclosure
        self.tokens = {"admin": secrets.token_hex(), "lab": secrets.token_hex()}
        self.env = {"KUBECONFIG": str(directory / "lab.json"), "PATH": f"{programs}:{PATH}"}
        self.flags = ["--backend", "kubernetes", "--image", IMAGE]
        self.prepare_node()
        self.doorways = {user: Doorway(f"/proc/{enclosure.shell.pid}/ns/net") for user in self.tokens}
        self.write_kubeconfig("node", "admin", f"{NODE_ADDRESS}:{API_PORT}")
        for user, doorway in self.doorways.items():
            self.write_kubeconfig(user, user, f"127.0.0.1:{doorway.port}")
        self.start_control_plane()
        self.start_node()
        self.make_namespace()
        self.policies = EgressPolicies(self)

    def write(self, name, content):
        (self.directory / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return self.directory / name

    def write_kubeconfig(self, name, user, address):
        cluster = {"server": f"https://{address}", "certificate-authority": f"{self.directory}/server.crt"}
        configuration = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": self.tokens[user]}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user, "namespace": NAMESPACE}}],
            "current-context": "test",
        }
        self.write(f"{name}.json", configuration)

    def start(self, program, *flags):
        self.enclosure.run(f"{program} {' '.join(flags)} </dev/null >{Path(program).name}.log 2>&1 &")

    def prepare_node(self):
        self.enclosure.run(
            f"cd {self.directory}; mount -t tmpfs none /var/log; mkdir /run/pod-network",
            f"cp {self.write('pods.conflist', POD_NETWORK)} /run/pod-network",
            "ip link add node type veth peer name nowhere; ip link set node up; ip link set nowhere up",
            f"ip address add {NODE_ADDRESS}/24 dev node",
            *(
                f"mount --bind {self.write(Path(name).name, value)} /proc/sys/{name} || exit"
                for name, value in SYSCTLS.items()
            ),
            "openssl req -x509 -newkey rsa:2048 -nodes -keyout server.key -out server.crt -subj /CN=test"
            f" -addext subjectAltName=IP:127.0.0.1,IP:{NODE_ADDRESS}; touch prepared",
        )
        wait_for((self.directory / "prepared").exists, "the node's namespaces")

    def start_control_plane(self):
        self.write("tokens.csv", f"{self.tokens['admin']},admin,1,system:masters\n{self.tokens['lab']},lab,2\n")
        self.start(f"{self.programs}/etcd", "--data-dir /var/lib/etcd")
        self.start(
            f"{self.programs}/kube-apiserver",
            f"--etcd-servers http://127.0.0.1:2379 --advertise-address {NODE_ADDRESS} --secure-port {API_PORT}",
            "--tls-cert-file server.crt --tls-private-key-file server.key --token-auth-file tokens.csv",
            "--service-account-key-file server.key --service-account-signing-key-file server.key",
            "--service-account-issuer test --service-cluster-ip-range 10.202.0.0/24 --authorization-mode RBAC",
            "--kubelet-preferred-address-types InternalIP",
            "--feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true",
        )
        self.start("containerd", f"--config {self.write('containerd.toml', CONTAINERD)}")
        wait_for(self.answers, "the API server")
        self.load(IMAGE, [*PROGRAMS, "tar"], Cmd=["sleep", "infinity"], Env=["PATH=/usr/bin", "FROM_IMAGE=yes"])
        shared = "--kubeconfig node.json --leader-elect=false --secure-port 0"
        self.start(f"{self.programs}/kube-scheduler", shared)
        self.start(f"{self.programs}/kube-controller-manager", shared, "--controllers serviceaccount,resourcequota")

    def start_node(self):
        self.start(
            f"{self.programs}/kubelet",
            f"--config {self.write('kubelet.json', KUBELET)} --kubeconfig node.json",
            f"--hostname-override node --node-ip {NODE_ADDRESS}",
        )
        for state in ("create", "condition=Ready"):
            self.kubectl("wait", f"--for={state}", "node/node", "--timeout=120s")
        # The controller that would lift this is not run.
        self.kubectl("taint", "node", "node", "node.kubernetes.io/not-ready-")

    def make_namespace(self):
        self.kubectl("create", "namespace", NAMESPACE)
        self.kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")
        self.kubectl("create", "-f", "-", input=documented_role())
        self.kubectl("create", "rolebinding", "lab", "--role=crashlab", "--user=lab")
        self.kubectl("wait", "--for=create", "serviceaccount/default", "--timeout=120s")

    def load(self, name, *contents, **settings):
        """Takes what `pack_image` does."""
        image = pack_image(self.directory / "image.tar", name, *contents, **settings)
        self.on_node("ctr", "-n", "k8s.io", "images", "import", image)

    def answers(self):
        with contextlib.suppress(OSError, http.client.HTTPException):
            return self.request("GET", "/readyz").status == 200
        return False

    def request(self, method, target):
        trust = ssl.create_default_context(cafile=self.directory / "server.crt")
        connection = http.client.HTTPSConnection("127.0.0.1", self.doorways["admin"].port, context=trust)
        connection.request(method, target, headers={"Authorization": f"Bearer {self.tokens['admin']}"})
        return connection.getresponse()

    def list(self, collection):
        with self.request("GET", collection) as reply:
            return json.load(reply)["items"]

    def kubectl(self, *arguments, input=None):
        own = ["--kubeconfig", self.directory / "admin.json", "--cache-dir", self.directory / "cache"]
        return run([self.programs / "kubectl", *own, *arguments], input)

    def on_node(self, *command, input=None):
        return run(["nsenter", "--net", "--mount", "--target", str(self.enclosure.shell.pid), *command], input)


def run(argv, input):
    done = subprocess.run(argv, input=input, capture_output=True, text=True, env={"PATH": PATH}, check=False)
    assert done.returncode == 0, f"{argv}: {done.stderr}"
    return done.stdout


@contextlib.contextmanager
def private_cluster(installation):
    """The cluster holds `IMAGE`, and `NAMESPACE` admits only restricted pods."""
    assert os.geteuid() == 0, "a cluster of the tests' own needs root"
    with tempfile.TemporaryDirectory(prefix="crashlab-cluster-") as name, open(f"{name}/log", "wb") as log:
        directory = Path(name)
        with contextlib.closing(Enclosure(directory.name, log)) as enclosure:
            try:
                cluster = Cluster(installation / "bin", directory, enclosure)
            except AssertionError:
                for path in directory.glob("*log"):
                    print(path.name, path.read_text()[-2000:], sep="\n", file=sys.stderr)
                raise
            with contextlib.closing(cluster.doorways["admin"]), contextlib.closing(cluster.doorways["lab"]):
                yield cluster


if __name__ == "__main__":
    with private_cluster(REPOSITORY / "build/clients/kubernetes") as by_hand:
        print("export", *(f"{name}={value}" for name, value in by_hand.env.items()), flush=True)
        print("# crashlab test SCENARIO", *by_hand.flags, flush=True)
        sys.stdin.read()
