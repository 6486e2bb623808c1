"""A hint names a field or a value only for a slip of that very one."""

import re

import pytest

from decision.compiler import Document
from decision.compiler.schema import validate
from decision.hints import nearest
from routed_extproc.kubernetes.schemas import FILE_KINDS
from tests.support.resources import resource


def meant(kind, path, value=1, **earlier):
    """What the hint names, for a resource whose spec has this field after the `earlier` ones."""
    for step in reversed(path.split(".")):
        value = [value] if step == "0" else {step: value}
    _, problems = validate(Document({"kind": kind, "spec": earlier | value}), FILE_KINDS[kind])
    (hint,) = (each.hint for each in problems if each.field.removesuffix("[0]") == f"spec.{path}".replace(".0", "[0]"))
    found = re.match(r"did you mean '(.+)'|it belongs at spec\.(.+);", hint)
    return found and (found[1] or found[2])


OTHER_MEANINGS = {
    "ModelTier": {
        "": "maxInputTokens minOutputTokens maxTokens timeoutMs timeoutMinutes model region id tenants name kind "
        "embeddingSize providerName apiBase apiKey contextWindowFallbacks",
        "cost.": "input_cost_per_token output_cost_per_token cache_read_input_token_cost inputPrice inputPerThousand "
        "inputPer1k inputPerBillion inputPerMinute cachedOutputPerMillion audioInputPerMillion cacheWrite1hPerMillion "
        "inputPerMillionUSD cacheWritePerMillion1h",
        "latency.": "p99Ms p90Ms p50S p50Seconds p50Us",
        "sovereignty.": "deniedDataClasses disallowedDataClasses blockedDataClasses cloudActExempt dataRetention",
        "security.": "minRiskScore toolCallingDisallowed toolCallingRequired",
        "capacity.": "minConcurrent maxConnections",
        "upstream.": "apiKey apiVersion api_version apiKeyFile tokenEnv options",
    },
    "DataClass": {
        "": "risk values",
        "detection.": "maxConfidence unmaskable headerNames values",
        "constraints.": "forbidJurisdiction allowCloudActExposed requireCapabilities forbidOperatorControl "
        "minRetentionDays maxRetentionHours forbidDataResidency",
    },
    "RoutingPolicy": {
        "": "model cost latency enabled tier labels minConfidence antiAffinity",
        "hardConstraints.": "maxCostPerRequestUSD minCostPerRequestEUR maxCostPerDayEUR maximumDataClass mode "
        "allowIfRiskScoreAbove denyIfRiskScoreBelow forbidCapabilities inspected",
        "budget.": "amountUSD enabled",
        "reasoningBudget.": "budget disabled max",
        "learnedRouter.": "maxConfidence",
        "candidates.tierSelector.": "matchExpressions",
    },
    "RouterProfile": {"classifier.": "timeoutS timeoutSeconds", "costModel.": "fxToUSD fxFromEUR defaultInputTokens"},
    "RoutingTest": {"cases.0.": "outputTokens mode except dataClass", "cases.0.expect.": "model headers"},
    "RoutingClaim": {"": "tiers alwaysReaches reaches everReaches exceptUnmasked"},
}


@pytest.mark.parametrize("kind", OTHER_MEANINGS)
def test_a_field_with_another_meaning_gets_no_suggestion(kind):
    paths = [section + name for section, names in OTHER_MEANINGS[kind].items() for name in names.split()]
    assert {path: found for path in paths if (found := meant(kind, path))} == {}


@pytest.mark.parametrize(
    ("section", "typed", "field"),
    [
        ("", "context_window ContextWindow contextwindow contextWindw contxetWindow", "contextWindow"),
        ("", "capability capabilites", "capabilities"),
        ("", "maxOutputToken max_output_tokens", "maxOutputTokens"),
        ("", "apiKeyEnv", "upstream.apiKeyEnv"),
        ("sovereignty.", "allowedDataClass alowedDataClases", "allowedDataClasses"),
        ("cost.", "cachedPerMillion cacheReadPerMillion inputCachedPerMillion", "cachedInputPerMillion"),
        ("cost.", "cachdInputPerMilion cacheInputPerMillion cachedinputpermillion", "cachedInputPerMillion"),
        ("cost.", "cacheCreationInputPerMillion cachedWritePerMillion cacheWritesPerMillion", "cacheWritePerMillion"),
        ("cost.", "inputPerMilion uncachedInputPerMillion imputPerMillion promptPerMTok", "inputPerMillion"),
    ],
)
def test_a_slip_gets_its_field(section, typed, field):
    assert {meant("ModelTier", section + name) for name in typed.split()} == {field}


@pytest.mark.parametrize("key", [None, 1.5])
def test_an_unknown_field_under_a_key_that_is_no_string_is_reported(key):
    document = Document({"kind": "ModelTier", "spec": {"parameters": {"byApi": {key: {"dorp": []}}}}})
    assert "did you mean 'drop'?" in [each.hint for each in validate(document, FILE_KINDS["ModelTier"])[1]]


def test_a_common_word_is_placed_only_by_its_indentation():
    assert meant("RoutingPolicy", "tenants", match=None) == "match.tenants"
    assert meant("RoutingClaim", "tiers", neverReaches={}, onlyReaches=None) == "onlyReaches.tiers"
    assert meant("DataClass", "detection.constraints", {}) == "constraints"


@pytest.mark.parametrize(
    ("kind", "path", "values"),
    [
        ("ModelTier", "sovereignty.operatorControl", "uk-entity non-eu-entity off-prem"),
        ("ModelTier", "sovereignty.jurisdiction", "EEA AUS UK"),
        ("RoutingPolicy", "hardConstraints.uninspected", "disallow unrestricted"),
        ("RoutingPolicy", "objective.mode", "quality-last unbalanced"),
        ("RoutingPolicy", "mode", "unenforced"),
    ],
)
def test_a_value_with_another_meaning_gets_no_suggestion(kind, path, values):
    assert {meant(kind, path, value) for value in values.split()} == {None}


@pytest.mark.parametrize(
    "pair", ["us-large eu-large", "eu-small eu-large", "gpt-4 gpt-5", "eu-es eu-se", "non-personal personal", "a-1 a"]
)
def test_a_name_that_is_only_alike_is_not_suggested(pair):
    typed, name = pair.split()
    assert nearest(typed, [name]) is None


def test_a_singular_that_ends_in_s_gets_its_plural():
    assert meant("RoutingPolicy", "match.modelAlias") == "modelAliases"


def test_a_field_of_the_spec_is_placed_even_if_the_keys_were_sorted():
    _, (problem,) = validate(
        Document({"apiVersion": "routed.io/v1alpha1", "constraints": {}} | resource("DataClass", "a", rank=1)),
        FILE_KINDS["DataClass"],
    )
    assert problem.hint.startswith("it belongs at spec.constraints")


def test_a_slip_that_is_as_near_to_two_names_gets_neither():
    assert (nearest("proe", ["probe", "prove"]), nearest("proe", ["prove", "test"])) == (None, "prove")
