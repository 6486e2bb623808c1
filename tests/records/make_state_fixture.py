"""Keeps all that this version stores, for every later version to open in `test_kept_states.py`.

python -m tests.records.make_state_fixture VERSION

Run it once for each release, after teaching it what the release newly stores. Never remake a released one.
The archive is a state directory, with these beside the router's own files:

    starter/, starter.json   what `routedctl init` wrote, and what `validate` said of it
    signed/                  resources, their signed snapshot and the public key
    callers.jsonl            callers' keys
    expected.json            what the test must find
"""

import json
import shutil
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from routed_extproc.demo.answers import Usage
from routed_extproc.demo.process import ServeProcess
from routed_extproc.records.record import Kind
from routed_extproc.records.retention import expire
from routed_extproc.records.views import Reported
from routed_extproc.snapshots.files import load
from tests.support.cli import routedctl
from tests.support.records import Store, answer_to
from tests.support.resources import resource
from tests.support.service import CHAT, INJECTION, KEYS, PERSONAL, PLAIN, Service, as_yaml, eventually, tier
from tests.support.snapshots import KeyPair

STATES = Path(__file__).with_name("states")
EXAMPLES = Path(__file__).parents[2] / "examples"
# Brought by its holder, and so stored under a slow hash. The other keys are generated.
CHOSEN_KEY = "a-key-that-acme-chose"


def printed(*arguments, stdin=None):
    result = routedctl(*arguments, stdin=stdin)
    assert result.exit_code == 0, result.output
    return result.stdout.strip()


def served_resources(service):
    eu, us, personal, everyone = service.resources()
    us["spec"] |= {"answersTo": ["small-*"], "maxOutputTokens": 4096, "efforts": ["low"], "timeoutSeconds": 60}
    us["spec"]["parameters"] = {"drop": ["top_k"], "rename": {"max_tokens": "max_completion_tokens"}}
    eu["spec"]["cost"] |= {"cachedInputPerMillion": 0.1, "cacheWritePerMillion": 1.25}
    eu["spec"]["sovereignty"]["dataResidency"] = "eu-de"
    eu["spec"]["providerState"] = [{"id": "vs_*", "tenants": ["acme"]}]
    eu["spec"]["upstream"] |= {"operations": ["GET /v1/batches/*"], "query": {"v": "1"}, "headers": {"x-team": "a"}}
    personal["spec"]["detection"] |= {"maskable": ["EMAIL"], "ignore": {"emailDomains": ["acme.example"]}}
    personal["spec"]["constraints"]["requireDataResidency"] = ["eu-*"]
    everyone["spec"]["attempts"] = 2
    everyone["spec"]["hardConstraints"]["namedModels"] = "reroute"

    def policy(tenant, **spec):
        match = {"modelAliases": ["auto"], "tenants": [tenant]}
        return resource("RoutingPolicy", tenant, priority=5, match=match, **spec)

    budget = {"amountEUR": 1e-6, "period": "month", "per": "agent"}
    own = [policy("masked", masking=True), policy("watched", mode="observe"), policy("capped", budget=budget)]
    return [eu, us, personal, everyone, *own]


def cloud_tiers():
    """Only ever signed: an Envoy that served them would look for credentials."""
    aws, rotating = (tier(name, f"https://{name}.example/v1", eu=False) for name in ("aws", "rotating"))
    aws["spec"]["upstream"]["aws"] = {"region": "us-east-1"}
    rotating["spec"]["upstream"] |= {"tokenFile": "/run/secrets/token", "keyHeader": "api-key"}
    return [aws, rotating]


def sign(folder, pair, resources, revision):
    (folder / "resources.yaml").write_text(as_yaml(resources))
    shutil.copy(pair.public, folder)
    more = ("--key", pair.private, "--revision", revision, "--out", folder / "snapshot.json")
    printed("snapshot", "sign", "--resources", folder / "resources.yaml", *more)


def make_keys(file):
    """By tenant. acme has a chosen key too."""
    keys = {}
    for name in ("acme", "masked", "watched", "capped", "gone"):
        keys[name] = printed("keys", "add", "--file", file, "--tenant", name, "--agent", "bot")
    printed("keys", "add", "--file", file, "--tenant", "acme", "--stdin", stdin=CHOSEN_KEY)
    return keys


def send_traffic(service, keys):
    def ask(tenant, prompt, status=200, **headers):
        answer = service.ask(prompt, headers={"authorization": f"Bearer {keys[tenant]}", **headers})
        assert answer.status_code == status, answer.text

    service.eu.usage = service.us.usage = Usage(cached=400, written=100)
    ask("acme", PERSONAL, **{"x-routed-session": "s1"})
    ask("masked", "Write to ana.berg@example.org.")
    ask("watched", PERSONAL)
    ask("gone", PLAIN)
    ask("capped", PLAIN)
    ask("capped", PLAIN, 429)
    service.us.fail_with = 500
    ask("acme", "Name three lakes.")
    unreported = "/api/org/-/routing/decisions?delivery=unknown"
    eventually(lambda: not service.api.get(unreported).json()["decisions"])


def serve(service):
    """Real traffic through Envoy, on a signed snapshot and with callers' keys."""
    signed, callers = service.state / "signed", service.state / "callers.jsonl"
    signed.mkdir(parents=True)
    pair, keys = KeyPair(service.folder / "keys"), make_keys(callers)
    sign(signed, pair, served_resources(service), 1)
    arguments = ["--mode", "inline", "--listen", service.listen, "--http-addr", service.http]
    arguments += ["--extproc-addr", service.extproc, "--state-dir", service.state]
    arguments += ["--snapshot-url", signed / "snapshot.json", "--snapshot-key", pair.public]
    arguments += ["--identity", "key", "--caller-keys-file", callers]
    with ServeProcess(list(map(str, arguments)), service.folder / "routed.log", KEYS):
        send_traffic(service, keys)
    sign(signed, pair, [*served_resources(service), *cloud_tiers()], 2)
    printed("records", "erase", "--state-dir", service.state, "--tenant", "gone", "--agent", "bot")
    printed("keys", "revoke", "--file", callers, "--stdin", stdin=keys["gone"])
    return {"keys": {**keys, "chosen": CHOSEN_KEY}, "erased": 1}


def fill(store):
    """A checkpoint, more snapshots, lineage, feedback, and a spool that is partly loaded."""
    now, served = datetime.now(UTC), msgspec.to_builtins(store.reader.list(None).decisions)
    assert {"failover", "masked", "observed", "forbiddenThen", "jurisdiction"} <= {key for row in served for key in row}
    assert {"exact", "upperBound"} <= {row.get("costKind") for row in served}
    store.decide(at=now - timedelta(days=9))
    parent = store.decide(PERSONAL, tenant="acme", agent="planner", session="s1", instance="i1", step="plan")
    child = store.decide(tenant="acme", session="s1", parent=store.tokens[parent.id])
    store.reader.add_feedback("acme", child.id, Reported(success=True, tokens_in=9), "app")
    expire(store.database, store.keys, now - timedelta(days=7))
    store.use(load([EXAMPLES / "resources.yaml"]).snapshot)
    for request in sorted(EXAMPLES.glob("*/request.json")):
        path = json.loads(request.with_name("scenario.json").read_text()).get("path", CHAT)
        store.decide(json.loads(request.read_text()), path=path)
    store.spool.append_outcomes([answer_to(parent)])
    rows = [{"row": row, "actual": msgspec.to_builtins(store.reader.trace(None, row["id"]).actual)} for row in served]
    store.spool.append_outcomes([answer_to(child)])
    store.decide(INJECTION, dry_run="true")
    store.decide(kind=Kind.DECIDE, parent=parent.id)
    lineage = {"tenant": "acme", "parent": parent.id, "child": child.id, "token": store.tokens[parent.id]}
    return {"records": len(served) + len(store.tokens) - 1, **lineage, "time": now.timestamp(), "served": rows}


def main(version):
    with tempfile.TemporaryDirectory() as scratch, Service(Path(scratch)) as service:
        state, expected = service.state, serve(service)
        with Store(state) as store:
            expected |= fill(store)
        printed("init", state / "starter")
        (state / "starter.json").write_text(printed("validate", state / "starter", "--json"))
        (state / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")
        print(shutil.make_archive(str(STATES / version), "xztar", state))


if __name__ == "__main__":
    main(*sys.argv[1:])
