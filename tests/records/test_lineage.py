import re

import pytest

from tests.support.records import Store, two_tiers
from tests.support.resources import resource, snapshot_of
from tests.support.service import PERSONAL, as_yaml

IMAGE = {
    "model": "auto",
    "messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://x.example/a.png"}}]}],
}


def delegate(store, parent, tenant="a"):
    child = store.decide(tenant=tenant, parent=parent)
    link = store.reader.trace(tenant, child.id).parent
    return child, link.attestation if link else "none"


@pytest.mark.parametrize("prompt", [PERSONAL, IMAGE], ids=["found", "assumed"])
def test_classes_follow_a_chain_of_delegations(local, prompt):
    record = local.decide(prompt, tenant="a")
    for _ in range(3):
        assert re.fullmatch(r"[\w.-]+", local.tokens[record.id], re.ASCII)
        record, attestation = delegate(local, local.tokens[record.id])
        assert (attestation, record.decision.selected_tier) == ("verified", "eu")
        assert record.inputs.facts.parent_classes == ("personal",)


def test_a_clean_parent_and_a_bare_id_restrict_nothing(local):
    parent = local.decide(tenant="a")
    for sent, expected in ((local.tokens[parent.id], "verified"), (parent.id, "claimed"), ("0" * 26, "none")):
        child, attestation = delegate(local, sent)
        assert (attestation, child.decision.selected_tier) == (expected, "us")


def test_a_token_that_fails_gives_no_link_and_launders_nothing(local, tmp_path):
    token = local.tokens[local.decide(PERSONAL, tenant="a").id]
    version, decision_id, _, signature = token.split(".")
    with Store(tmp_path / "elsewhere") as elsewhere:
        foreign = elsewhere.tokens[elsewhere.decide(PERSONAL, tenant="a").id]
    stripped = f"{version}.{decision_id}..{signature}"
    for sent, tenant in ((token, "b"), (token[:-1], "a"), (stripped, "a"), (foreign, "a"), ("sk-secret", "a")):
        child, attestation = delegate(local, sent, tenant)
        assert (attestation, child.decision.selected_tier) == ("none", "eu")
        assert (child.decision.data_class, child.decision.assumed_data_classes) == (None, ("personal",))
        assert delegate(local, local.tokens[child.id], tenant)[0].decision.selected_tier == "eu"
    assert "sk-secret" not in str(local.sql("SELECT * FROM decisions"))


def test_a_class_that_cannot_be_detected_survives_a_failed_token(local):
    local.use(snapshot_of(as_yaml([*two_tiers(), resource("DataClass", "board", rank=9)])))
    token = local.tokens[local.decide(tenant="a", data_class="board").id]
    assert delegate(local, token, "b")[0].decision.data_class == "board"
