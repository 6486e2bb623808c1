import copy
import json

import pytest

from decision import globs
from routed_extproc.snapshots.files import load
from tests.support.resources import compiled, resource, snapshot_of

CLEAN = """\
apiVersion: routed.io/v1alpha1
kind: DataClass
metadata: {name: personal}
spec:
  rank: 3
  detection: {piiEntities: [IBAN], headerValues: [pii]}
  constraints:
    requireJurisdiction: [EU]
---
apiVersion: routed.io/v1alpha1
kind: ModelTier
metadata: {name: eu}
spec:
  gatewayModel: eu-model
  contextWindow: 128000
  cost: {inputPerMillion: 2, outputPerMillion: 2}
  sovereignty: {jurisdiction: EU, operatorControl: on-prem, dataResidency: NO, allowedDataClasses: [personal]}
---
apiVersion: routed.io/v1alpha1
kind: RoutingPolicy
metadata: {name: main}
spec:
  match: {modelAliases: [auto]}
  hardConstraints:
    denyIfRiskScoreAbove: 0.95
"""
CLASS = {"rank": 3, "detection": {"piiEntities": ["IBAN"], "headerValues": ["pii"]}}
PLACE = {"jurisdiction": "EU", "operatorControl": "on-prem", "dataResidency": "NO", "allowedDataClasses": ["personal"]}
TIER = {
    "gatewayModel": "eu-model",
    "contextWindow": 128000,
    "cost": {"inputPerMillion": 2, "outputPerMillion": 2},
    "sovereignty": PLACE,
}
POLICY = {"match": {"modelAliases": ["auto"]}, "hardConstraints": {"denyIfRiskScoreAbove": 0.95}}
OBJECTS = [
    resource("DataClass", "personal", CLASS | {"constraints": {"requireJurisdiction": ["EU"]}}),
    resource("ModelTier", "eu", TIER),
    resource("RoutingPolicy", "main", POLICY),
]
US = {"jurisdiction": "US", "operatorControl": "us-entity"}


def from_kubectl():
    items = copy.deepcopy(OBJECTS)
    for item in items:
        item["status"] = {"conditions": [{"type": "Ready", "status": "True"}]}
        item["metadata"] |= {"uid": "1", "resourceVersion": "7", "generation": 2, "creationTimestamp": None}
        item["metadata"] |= {"annotations": {"a": "b"}, "managedFields": [{"manager": "kubectl"}]}
    return json.dumps({"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}, "items": items})


SAME = {
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "comments": "# café\n" + CLEAN.replace("rank: 3", "rank: 3  # high"),
    "empty documents": "---\n---\n# nothing\n---\n" + CLEAN + "---\n...\n",
    "anchors": CLEAN.replace("inputPerMillion: 2, outputPerMillion: 2", "inputPerMillion: &p 2, outputPerMillion: *p"),
    "merge key": CLEAN.replace("{inputPerMillion: 2,", "{<<: {inputPerMillion: 2, outputPerMillion: 9},"),
    "quoted numbers": CLEAN.replace("128000", '"128000"').replace("0.95", "'0.95'"),
    "explicit null": CLEAN + "  fallbackDecision: null\n",
    "explicit defaults": CLEAN + "    respectDataClass: yes\n  priority: 0\n",
    "json": json.dumps(OBJECTS),
    "json with tabs": json.dumps(OBJECTS, indent="\t"),
    "kubectl list": from_kubectl(),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_users_save_it_compiles_like_a_clean_one(form):
    result = compiled(SAME[form])
    assert result.diagnostics == ()
    assert result.snapshot.hash == snapshot_of(CLEAN).hash


def test_paths_are_compared_as_requests_are():
    (policy,) = snapshot_of(CLEAN.replace("[auto]", "[auto], paths: [/V1/Messages/, /OpenAI/*]")).policies
    assert policy.scope.paths == ("/openai/*", "/v1/messages")


def test_the_hash_is_fixed_across_releases():
    assert snapshot_of(CLEAN).hash == "sha256:3e0ca859956af1c996445b82e1764e04ba746a201fd0aef9d7b07b6fcd73af13"


@pytest.mark.parametrize(
    ("old", "new", "line", "field", "words"),
    [
        (
            "requireJurisdiction",
            "requireJurisdication",
            8,
            "spec.constraints.requireJurisdication",
            "'requireJurisdiction'",
        ),
        ("    requireJurisdiction", "  requireJurisdiction", 8, "spec.requireJurisdiction", "check the indentation"),
        (
            "requireJurisdiction: [EU]",
            "requireJurisdiction:",
            8,
            "spec.constraints.requireJurisdiction",
            "has no value",
        ),
        ("requireJurisdiction: [EU]", "requireJurisdiction: EU", 8, "spec.constraints.requireJurisdiction", "a list"),
        ("[EU]", "[eu]", 8, "spec.constraints.requireJurisdiction[0]", "did you mean 'EU'"),
        ("[IBAN]", "[IBAN, E-MAIL]", 6, "spec.detection.piiEntities[1]", "did you mean 'EMAIL'"),
        ("[pii]", "['pii, gdpr']", 6, "spec.detection.headerValues[0]", "own list item"),
        ("[pii]", "[pii], patterns: ['(?=a)']", 6, "spec.detection.patterns[0]", "look-around"),
        ("[pii]", "[pii], patterns: ['a*']", 6, "spec.detection.patterns[0]", "empty text"),
        ("[pii]", '[pii], patterns: ["\\bID"]', 6, "spec.detection.patterns[0]", "single quotes"),
        ("  rank: 3\n", "", 4, "spec.rank", "is required"),
        ("rank: 3", "rank: true", 5, "spec.rank", "must be a number"),
        ("rank: 3", "rank: 3\n  rank: 4", 6, "", "duplicate key 'rank'"),
        ("rank: 3", "<<: {description: a}\n  rank: 3\n  rank: 4", 7, "", "duplicate key 'rank'"),
        ("rank: 3", "rank: 3\n  description: 2026-13-01", 1, "", "quotes"),
        ("rank: 3", "rank:\xa03", 6, "", "line 5 holds a no-break space"),
        ("  rank", "\trank", 5, "", "spaces, not tabs"),
        ("kind: DataClass", "kind:", 2, "kind", "is required"),
        ("kind: DataClass", "kind: Dataclass", 2, "kind", "did you mean 'DataClass'"),
        ("v1alpha1\nkind: DataClass", "v1\nkind: DataClass", 1, "apiVersion", "routed.io/v1alpha1"),
        ("{name: eu}", "{name: eu, namepsace: a}", 12, "metadata.namepsace", "did you mean 'namespace'"),
        ("{name: eu}", '{name: "eu\\r\\nx: y"}', 12, "metadata.name", "not accepted"),
        ("128000", "128.000", 15, "spec.contextWindow", "whole number"),
        ("128000", "128k", 15, "spec.contextWindow", "digits only"),
        ("inputPerMillion: 2", "inputPerMillion: 0,15", 16, "spec.cost.15", "0.75"),
        ("inputPerMillion: 2", "inputPerMillion: .nan", 16, "spec.cost.inputPerMillion", "not accepted"),
        ("{inputPerMillion", "{currency: USD, inputPerMillion", 16, "spec.cost.currency", "fxToEUR.USD"),
        ("[personal]", "[personel]", 17, "spec.sovereignty.allowedDataClasses[0]", "did you mean 'personal'"),
        ("0.95", "95", 25, "spec.hardConstraints.denyIfRiskScoreAbove", "less than or equal to 1"),
        ("0.95", "0.95\n  fallbackDecision: {tier: EU}", 26, "spec.fallbackDecision.tier", "did you mean 'eu'"),
        ("0.95", "0.95\n  candidates: {exclude: [eu]}", 26, "spec.candidates", "no tier is a candidate"),
        ("{name: main}", "{name: main, namespace: other}", 22, "spec.candidates", "namespace 'other'"),
        ("[auto]", "[*]", 23, "", "quote a value"),
        ("[auto]", "[auto], paths: [v1/messages]", 23, "spec.match.paths", "start it with /"),
        ("[EU]\n---", "[EU]", 9, "", "---"),
    ],
)
def test_a_mistake_is_reported_with_its_place_and_a_hint(old, new, line, field, words):
    assert old in CLEAN
    result = compiled(CLEAN.replace(old, new, 1))
    assert result.snapshot is None
    here = [
        each for each in result.diagnostics if (each.file, each.line, each.field) == ("resources.yaml", line, field)
    ]
    assert here, result.diagnostics
    assert here[0].hint
    assert words in str(here[0])


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"just text",
        b"[[1]]",
        b"\xff\x00\x01",
        "# café\n".encode("cp1252"),
        b"a: " + b"[\n" * 600,
        b"&a [*a]",
        b"kind: [x]",
        b"? [a]\n: 1",
        b"a: !!python/object:os.system x",
        b"%YAML 2.0\n---\na: 1",
        CLEAN.replace("rank: 3", 'rank: 3\n  description: "\\ud83d"').encode(),
    ],
    ids=lambda content: repr(content[:16]),
)
def test_anything_else_is_an_error_and_never_a_crash(content):
    result = compiled(content)
    assert result.snapshot is None
    assert all(each.level == "error" and each.hint for each in result.diagnostics)


def test_json_may_escape_an_emoji():
    described = resource("DataClass", "mood", {"rank": 1, "description": "🙂"})
    assert snapshot_of(json.dumps([*OBJECTS, described])).data_classes["mood"].description == "🙂"


def test_every_fault_is_reported_at_once_and_only_once():
    text = CLEAN.replace("rank: 3", "rank: high").replace("0.95", "0.95\n  fallbackDecision: {tier: none}")
    assert [each.field for each in compiled(text).diagnostics] == ["spec.rank", "spec.fallbackDecision.tier"]


@pytest.mark.parametrize(
    "upstream", [{"url": "https://u:sk-123@a.example"}, {"url": "http://a", "apiKeyEnv": "sk-123"}]
)
def test_a_pasted_key_is_not_echoed(upstream):
    (problem,) = compiled(json.dumps([*OBJECTS, resource("ModelTier", "b", TIER | {"upstream": upstream})])).diagnostics
    assert "sk-123" not in str(problem)


def tier(name, **changes):
    return resource("ModelTier", name, TIER | {"gatewayModel": name} | changes)


def policy(name, **changes):
    return resource("RoutingPolicy", name, POLICY | {"priority": 1, "match": {"tenants": ["a"]}} | changes)


@pytest.mark.parametrize(
    ("added", "level", "words"),
    [
        ([resource("ModelTier", "eu", TIER, "other")], "error", "already defined at"),
        ([resource("DataClass", "b", CLASS | {"detection": {"headerValues": ["PII"]}})], "error", "also declares"),
        ([tier("us", gatewayModel="eu-model", sovereignty=US)], "error", "sovereignty differs"),
        ([policy("b", objective={"weights": {"cost": 0, "quality": 0, "latency": 0}})], "error", "all weights are 0"),
        ([resource("RouterProfile", "p", {"classifier": {"type": "http"}})], "error", "required for type http"),
        ([policy("b", priority=-1)], "warning", "never applies"),
        ([resource("DataClass", "b", {"rank": 3})], "warning", "ties with"),
        ([resource("DataClass", "b", {"rank": 1})], "warning", "no tier can serve"),
        ([tier("us", sovereignty=US | {"allowedDataClasses": ["personal"]})], "warning", "will never receive it"),
        ([tier("us", sovereignty=US), policy("b", fallbackDecision={"tier": "us"})], "warning", "cannot serve"),
        ([tier("b", latency={"p50Ms": 9})], "warning", "weighs latency"),
        ([tier("b", quality={"byTask": {"summarisation": 1}})], "warning", "did you mean 'summarization'"),
        ([policy("b", priority=-1, overridable=True, hardConstraints={})], "warning", "looser in denyIfRisk"),
        ([resource("DataClass", "b", {"rank": 9, "constraints": {"maxRetentionDays": 0}})], "warning", "not enforced"),
        ([policy("b", match={"tenants": ["a-*-eu"]})], "warning", "literal star"),
        ([resource("RouterProfile", "p", {"embedder": {"uri": "x"}})], "warning", "has no effect"),
        ([resource("RouterProfile", "p", {"learnedRouter": {"calibration": {"heat": 2}}})], "warning", "'heat' is"),
        (
            [resource("DataClass", "b", {"rank": 1, "detection": {"piiEntities": ["PERSON"], "minConfidence": 1}})],
            "warning",
            "PERSON is never reported",
        ),
    ],
)
def test_rules_across_resources(added, level, words):
    result = compiled(json.dumps(OBJECTS + added))
    assert [each.level for each in result.diagnostics if words in str(each)] == [level], result.diagnostics
    assert (result.snapshot is None) == (level == "error")


def test_prices_are_converted_and_halves_round_away_from_zero():
    rates = resource("RouterProfile", "default", {"costModel": {"fxToEUR": {"USD": 0.5}}})
    priced = tier("b", cost={"inputPerMillion": 0.000005, "outputPerMillion": 0.3, "currency": "USD"})
    converted = snapshot_of(json.dumps([*OBJECTS, rates, priced])).tiers["b"]
    assert (converted.input_price, converted.output_price) == (3, 150_000)


def test_a_folder_is_read_whole_and_each_file_once(tmp_path):
    first, second, third = CLEAN.split("---\n")
    (tmp_path / "..2026").mkdir()
    (tmp_path / "..2026" / "a.yaml").write_text(first)
    (tmp_path / "a.yaml").symlink_to("..2026/a.yaml")
    (tmp_path / "nested").mkdir()
    (tmp_path / "nested" / "b.YML").write_text(second)
    (tmp_path / "c.yaml").write_text(third)
    (tmp_path / "README.md").write_text("notes")
    assert load([tmp_path, tmp_path / "c.yaml"]).snapshot.hash == snapshot_of(CLEAN).hash
    (missing,) = load([tmp_path, tmp_path / "gone.yaml"]).diagnostics
    assert missing.file.endswith("gone.yaml")


@pytest.mark.parametrize(
    ("one", "other", "covers", "overlap"),
    [
        ((), ("a",), True, True),
        (("a",), (), False, True),
        (("a*",), ("ab*", "a"), True, True),
        (("a*",), ("*z",), False, True),
        (("a*",), ("b*",), False, False),
        (("a",), ("b",), False, False),
    ],
)
def test_scopes_are_compared(one, other, covers, overlap):
    assert (globs.covers(one, other), globs.overlap(one, other)) == (covers, overlap)
