import pytest

HELLO = {"messages": [{"role": "user", "content": "hi"}]}


@pytest.mark.parametrize(
    ("header", "text"),
    [
        (("x-openwebui-user-email", "anna@corp.example"), "x-openwebui-user-email: anna@corp.example"),
        (("x-openwebui-user-name", "J%C3%BCrgen%20Berg"), "Jürgen Berg"),
        (("x-auth-request-email", "anna@corp.example"), "anna@corp.example"),
        (("helicone-user-id", "+4917123456789"), "+4917123456789"),
        (("x-litellm-metadata", '{"who": "anna\\u0040corp.example"}'), "anna@corp.example"),
    ],
)
def test_a_header_is_scanned(scanned, header, text):
    assert text in scanned(HELLO, headers=[header], source="other")


def test_the_query_is_scanned_decoded(reading):
    last = reading(HELLO, "/v1/chat/completions?api-key=hush&user=anna%40corp.example&for=Anna+Berg").texts.parts[-1]
    assert (last.where, last.segments[0].text) == ("query", b"user: anna@corp.example\nfor: Anna Berg")


def test_headers_are_scanned_when_the_body_cannot_be(scanned):
    assert "anna@corp.example" in scanned(b"--x", "/v1/files", [("from", "anna@corp.example")])


def test_credentials_and_plumbing_add_no_text(reading):
    names = "authorization x-api-key cookie helicone-auth x-portkey-api-key x-amz-security-token user-agent host"
    names += " x-stainless-os anthropic-version anthropic-beta x-request-id x-datadog-trace-id x-routed-session"
    names += " traceparent x-cloud-trace-context x-client-name x-title"
    headers = [(name, "value") for name in names.split()]
    headers += [("x-amzn-oidc-data", "eyJhbGci.eyJzdWIi.c2ln"), ("session_id", "0199a1b2-1234-7abc-8def-0123456789ab")]
    sent = reading(HELLO, "/v1/chat/completions?beta=true&api-version=2024-10-21&key=hush", headers)
    assert [part.where for part in sent.texts.parts] == ["messages[0]", "body"]
