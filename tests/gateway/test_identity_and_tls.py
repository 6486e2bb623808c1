"""Envoy's jwt_authn in front of the router, and TLS between the two."""

import codecs
import functools
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest

from routed_extproc.demo.providers import MockProvider
from routed_extproc.gateway.bootstrap import static_config
from routed_extproc.gateway.options import GatewayOptions, JwtOptions
from routed_extproc.ground.traffic import TIER_HEADER, Forward
from routed_extproc.runtime.envoy import InlineEnvoy
from tests.support.certificates import Authority, Issuer
from tests.support.envoy import Script, client_for, envoy, free_address, router, run, tiers
from tests.support.service import CHAT

TO_EU = Forward(((TIER_HEADER, "eu"),), None)


@contextmanager
def routed(router_options, **settings):
    script = Script(TO_EU)
    with MockProvider() as provider:
        options = GatewayOptions(free_address(), free_address(), default_upstream=provider.url, **settings)
        with router(script, options.extproc, **router_options):
            yield SimpleNamespace(script=script, provider=provider, options=options, snapshot=tiers({"eu": None}))


@pytest.fixture(scope="module")
def issuer():
    return Issuer()


@pytest.fixture(scope="module")
def shared(issuer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("jwt")
    (folder / "keys.json").write_bytes(codecs.BOM_UTF8 + issuer.jwks().encode() + b"\r\n")
    jwt = JwtOptions(issuer.url, issuer.audience, str(folder / "keys.json"), claims_key="who")
    with routed({"claims_key": "who"}, jwt=jwt) as gateway, client_for(gateway.options.listen) as gateway.client:
        inline = InlineEnvoy(gateway.options, folder)
        run(inline.start(gateway.snapshot))
        try:
            yield gateway
        finally:
            run(inline.stop(grace=0))


@pytest.fixture
def gateway(shared):
    shared.script.seen.clear()
    shared.provider.take()
    return shared


@pytest.mark.parametrize(("header", "prefix"), [("authorization", "Bearer "), ("x-api-key", ""), ("api-key", "")])
def test_verified_claims_reach_the_router_and_the_token_goes_no_further(gateway, issuer, header, prefix):
    claims = {"tenant": "acme", "org": {"id": 42, "share": 0.5}, "roles": ["a", True, None]}
    token = issuer.token(**claims)
    assert gateway.client.post(CHAT, json={}, headers={header: prefix + token}).status_code == 200
    seen = gateway.script.seen[0].claims
    assert {name: seen[name] for name in claims} == claims
    assert str(seen["org"]["id"]) == "42"
    assert token not in repr(gateway.provider.take()[0])


@pytest.mark.parametrize(
    "token",
    [
        lambda _: None,
        lambda _: 'not"a-token',
        lambda _: Issuer().token(),
        lambda issuer: issuer.token(exp=1),
        lambda issuer: issuer.token(aud="other"),
        lambda issuer: issuer.token(iss="https://other.example"),
    ],
    ids=["missing", "malformed", "forged", "expired", "audience", "issuer"],
)
def test_a_bad_token_is_a_401_in_our_shape(gateway, issuer, token):
    value = token(issuer)
    answer = gateway.client.post(CHAT, json={}, headers={"authorization": f"Bearer {value}"} if value else {})
    assert (answer.status_code, answer.json()["error"]["code"]) == (401, "routed_unauthenticated")
    assert not gateway.script.seen + gateway.provider.received


@pytest.mark.parametrize(
    ("method", "headers"), [("OPTIONS", {}), ("GET", {"connection": "upgrade", "upgrade": "websocket"})]
)
def test_no_kind_of_request_goes_without_a_token(gateway, method, headers):
    assert gateway.client.request(method, "/v1/realtime", headers=headers).status_code == 401


def test_keys_can_come_from_a_url(issuer, tmp_path):
    (tmp_path / "keys").write_text(issuer.jwks())
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)) as keys:
        threading.Thread(target=keys.serve_forever, args=(0.02,), daemon=True).start()
        jwt = JwtOptions(issuer.url, issuer.audience, f"http://127.0.0.1:{keys.server_port}/keys?v=1")
        with (
            routed({}, jwt=jwt) as gateway,
            envoy(static_config(gateway.snapshot, gateway.options), tmp_path) as client,
        ):
            assert client.post(CHAT, json={}, headers={"x-api-key": issuer.token(tenant="acme")}).status_code == 200
            assert gateway.script.seen[0].claims["tenant"] == "acme"
        keys.shutdown()


@pytest.mark.parametrize(
    ("routers", "envoys", "status"),
    [
        ("plain-tls", "plain-tls", 200),
        ("mutual", "mutual", 200),
        ("mutual", "without-certificate", 503),
        ("mutual", "strangers-certificate", 503),
        ("stranger", "mutual", 503),
        ("plain-tls", None, 503),
    ],
)
def test_tls_to_the_router(tmp_path, routers, envoys, status):
    ours, theirs = Authority(), Authority("stranger")
    ours.issue(tmp_path / "plain-tls")
    ours.issue(tmp_path / "mutual", with_ca=True)
    theirs.issue(tmp_path / "stranger")
    (theirs.issue(tmp_path / "strangers-certificate") / "ca.crt").write_bytes(ours.pem)
    (tmp_path / "without-certificate").mkdir()
    (tmp_path / "without-certificate" / "tls.crt").write_bytes(ours.pem)
    with routed({"tls_dir": tmp_path / routers}) as gateway:
        options = replace(gateway.options, tls_dir=envoys and tmp_path / envoys)
        with envoy(static_config(gateway.snapshot, options), tmp_path) as client:
            assert client.post(CHAT, json={}).status_code == status
        assert len(gateway.script.seen) == len(gateway.provider.received) == (status == 200)
