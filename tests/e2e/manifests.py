"""Isolation manifests with no conflict."""

ROOTS = ("config", "state", "logs", "cache", "workspace", "memory")


def agent(name, port, host="node"):
    return {
        "id": name,
        "host": host,
        "execution_user": f"user-{name}",
        "process_manager": {"mode": "standalone", "domain": f"domain-{name}", "bootstrap_test_plan": []},
        "roots": {root: f"{name}:{root}" for root in ROOTS},
        "credential_refs": [f"key-{name}"],
        "channel_refs": [f"channel-{name}"],
        "listeners": [{"service": "gateway", "port": port}],
        "teardown": {"remove": [f"jobs-{name}"], "preserve": [f"notes-{name}"]},
    }


def manifest(names=("a", "b")):
    return {
        "schema_version": 1,
        "testbed_id": "bed",
        "agents": [agent(name, 4001 + index) for index, name in enumerate(names)],
        "authoritative_stores": [
            {
                "id": "vault",
                "shared": True,
                "writable": True,
                "owner": names[0],
                "writers": [names[0]],
                "readers": list(names),
                "transport": "sync",
            }
        ],
        "shared_inference": {
            "id": "model",
            "clients": list(names),
            "request_identity": "per-client",
            "contention_test": "busy",
            "failure_test": "down",
        },
    }
