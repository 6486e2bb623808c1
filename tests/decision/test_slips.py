import json

import pytest

from tests.support.resources import compiled, resource


def warnings(pattern=r"\bCUST-\d{8}\b", url="https://llm.example/v1", **match):
    place = {"jurisdiction": "EU", "operatorControl": "on-prem", "allowedDataClasses": ["own"]}
    cost = {"inputPerMillion": 1, "outputPerMillion": 1}
    tier = {"gatewayModel": "m", "contextWindow": 9000, "cost": cost, "sovereignty": place, "upstream": {"url": url}}
    resources = [
        resource("DataClass", "own", {"rank": 1, "detection": {"patterns": [pattern]}}),
        resource("ModelTier", "eu", tier),
        resource("RoutingPolicy", "main", {"match": {"modelAliases": ["auto"], **match}}),
    ]
    result = compiled(json.dumps(resources))
    assert result.snapshot
    return [str(each) for each in result.diagnostics]


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ({"pattern": r"^CUST-\d{8}$"}, "only at the start or end"),
        ({"pattern": r"/CUST-\d{8}/i"}, "slashes"),
        ({"pattern": r"CUST-\\d{8}"}, "literal backslash"),
        ({"paths": ["/chat/completions"]}, "write /v1/chat/completions"),
        ({"paths": ["/v1/embedding"]}, "write /v1/embeddings"),
        ({"paths": ["/v1/messages?beta=true"]}, "write /v1/messages"),
        ({"paths": ["/v1/"]}, "write /v1/*"),
        ({"tenants": ["hr-.*"]}, "letter for letter"),
        ({"agents": ["${AGENT}"]}, "letter for letter"),
        ({"url": "https://llm.example/v1/chat/completions"}, "without /chat/completions"),
    ],
)
def test_another_tools_syntax_gets_a_warning(written, words):
    (warning,) = warnings(**written)
    assert words in warning


@pytest.mark.parametrize(
    "written",
    [
        {},
        {"pattern": r"(?m)^CUST-\d{8}$"},
        {"pattern": r"[^a-z]\d+\$"},
        {"pattern": r"C:\\secrets"},
        {"paths": ["/v1/*", "*/completions", "/v1/rerank", "/v1/responses/compact"]},
        {"tenants": ["hr-*", "team.*", "*.example.com"]},
    ],
)
def test_our_own_syntax_gets_none(written):
    assert warnings(**written) == []
