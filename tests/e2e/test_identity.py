import pytest

from tests.support.certificates import Issuer
from tests.support.service import PLAIN, Service, chat, eu_only_policy


@pytest.fixture(scope="module")
def issuer():
    return Issuer()


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, issuer):
    with Service(tmp_path_factory.mktemp("jwt")) as service:
        (jwks := service.folder / "jwks.json").write_text(issuer.jwks())
        (tokens := service.folder / "tokens").write_text("hr hr-token\n")
        service.write([*service.resources(), eu_only_policy(tenants=["hr"])])
        yield service.start(
            *("--identity", "jwt", "--jwt-issuer", issuer.url, "--jwt-audience", issuer.audience, "--jwks", jwks),
            *("--tenant-claim", "org", "--api-token-file", tokens),
            environment={"ROUTED_API_TOKEN": "operator-token"},
        )


def bearer(token):
    return {"authorization": f"Bearer {token}"}


@pytest.mark.parametrize(("tenant", "claimed", "place"), [("hr", "sales", "eu"), ("sales", "hr", "us")])
def test_the_verified_claim_chooses_the_policy_not_the_header(guarded, issuer, tenant, claimed, place):
    token = issuer.token(org=tenant)
    assert guarded.ask(PLAIN, headers=bearer(token) | {"x-routed-tenant": claimed}).status_code == 200
    assert token not in repr(guarded.arrival(place))


BAD_CREDENTIALS = {
    "none": lambda issuer: {"x-routed-tenant": "sales"},
    "garbage": lambda issuer: bearer("not-a-token"),
    "another-key": lambda issuer: bearer(Issuer().token(org="sales")),
    "expired": lambda issuer: bearer(issuer.token(org="sales", exp=1)),
    "another-audience": lambda issuer: bearer(issuer.token(org="sales", aud="other")),
    "no-tenant": lambda issuer: bearer(issuer.token(sub="someone")) | {"x-routed-tenant": "sales"},
}


@pytest.mark.parametrize("case", BAD_CREDENTIALS)
def test_without_a_verified_tenant_nothing_is_forwarded(guarded, issuer, case):
    response = guarded.ask(PLAIN, headers=BAD_CREDENTIALS[case](issuer))
    assert (response.status_code, response.json()["error"]["code"]) == (401, "routed_unauthenticated")
    assert guarded.arrivals() == []


def test_the_api_takes_its_own_tokens(guarded):
    def decide(headers):
        return guarded.api.post("/v1/decide", json=chat(PLAIN), headers=headers)

    assert decide({}).status_code == 401
    assert decide(bearer("hr-token")).json()["selectedTier"] == "eu"
    assert decide(bearer("operator-token")).json()["selectedTier"] == "us"


def test_header_identity_set_by_an_environment_variable(own):
    own.write([*own.resources(), eu_only_policy(tenants=["hr"])])
    own.start(environment={"ROUTED_IDENTITY": "header"})
    own.ask(PLAIN, headers={"x-routed-tenant": "hr"})
    own.arrival("eu")
    own.ask(PLAIN, headers={"x-routed-tenant": "sales"})
    own.arrival("us")
