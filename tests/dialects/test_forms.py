import gzip

import pytest

from routed_extproc.dialects.body import multipart
from tests.support.bodies import CHAT, FORM_TYPE, field, form

PATH = "/v1/audio/transcriptions"
LABEL = [("content-type", FORM_TYPE)]
MODEL = field("model", "whisper")
FILE = field("file", b"RIFF\xff\r\n\r\nunread", '; filename="a.wav"\r\nContent-Type: audio/wav')
PLAIN = form(MODEL, FILE)


def test_a_form_names_its_model_and_its_file_is_uninspected(reading, scanned):
    facts = reading(PLAIN, PATH, LABEL).facts
    assert (facts.model, facts.uninspected, facts.routable, facts.steering) == ("whisper", ("file",), False, ())
    assert "unread" not in scanned(PLAIN, PATH, LABEL)
    assert reading(gzip.compress(PLAIN), PATH, [*LABEL, ("content-encoding", "gzip")]).facts == facts
    text_only = reading(form(MODEL), PATH, LABEL).facts
    assert (text_only.uninspected, text_only.bodiless) == ((), False)


def test_a_model_in_the_path_comes_first(reading):
    facts = reading(PLAIN, "/openai/deployments/eu/images/edits", LABEL).facts
    assert (facts.model, facts.further_models) == ("eu", ("whisper",))


@pytest.mark.parametrize(
    "part",
    [
        field("prompt", "ann@example.com"),
        field("prompt", '{"to": "ann\\u0040example.com"}', "\r\nContent-Type: application/json"),
        field("prompt", "ann@example.com", '; filename=""'),
        field("prompt", "ann@example.com", "\r\nContent-Type: application/octet-stream"),
        field("ann@example.com", ""),
        field("file", "a", '; filename="ann@example.com.wav"'),
        field("file", "a", '; filename="ann%40example.com.wav"'),
        field("file", "a", "; filename=a.wav; filename*=UTF-8''ann%40example.com"),
        field("file", "a", '; filename="a.wav"\r\nX-Speaker: ann@example.com'),
    ],
)
def test_all_text_is_scanned_and_has_a_place(reading, part):
    (found,) = reading(form(MODEL, part), PATH, LABEL).texts.parts
    at = found.segments[0].text.index(b"ann@example.com")
    ((string, start, end),) = found.spots(0, [(at, at + 15)])
    assert string >= 2
    assert end - start in (15, 20)


@pytest.mark.parametrize(
    ("label", "body"),
    [
        ('Multipart/Form-Data;charset=UTF-8;Boundary="b7";', PLAIN),
        (FORM_TYPE, b"\r\n" + PLAIN.rstrip()),
        (
            FORM_TYPE,
            form(b"Content-Type: text/plain\r\ncontent-disposition: form-data; name=model\r\n\r\nwhisper"),
        ),
        (FORM_TYPE, form(field("model", "whisper", "\r\nContent-Length: 7\r\nContent-Transfer-Encoding: 8bit"))),
        (FORM_TYPE, form(field("model", "whisper", "\r\nContent-Type: text/plain; charset=ISO-8859-1"))),
        (FORM_TYPE, form(MODEL, field("file", "", '; filename="Größe; \\"1\\".wav"'), field("language", ""))),
        (
            FORM_TYPE,
            form(MODEL, field("include[]", "a"), field("include[]", "b")),
        ),
    ],
)
def test_what_real_clients_write_is_read(reading, label, body):
    assert reading(body, PATH, [("content-type", label)]).facts.model == "whisper"


@pytest.mark.parametrize(
    "body",
    [
        form(MODEL, MODEL),
        *(
            form(MODEL, field(name, "us"))
            for name in ("Model", "model[]", "[model]", "model ", "mod%65l", "mod\\el", "")
        ),
        form(field("model", "us", '; filename="a"')),
        form(field("model", "us", "\r\nContent-Type: application/octet-stream")),
        form(field("model", "us\r\n")),
        form(MODEL, field("a", "us", '; name="model"')),
        form(MODEL, field("a", "us", "; name*=utf-8''model")),
        form(MODEL, field("a", "us", "; name*0=model")),
        form(MODEL, field("a", "us", ';\tfilename="a"')),
        form(MODEL, field("a", "us", '; filename="a; name=model"')),
        form(MODEL, field("a", "us", '; filename="a\\"; name=\\"model"')),
        form(MODEL, field("a", "us", '\r\nContent-Disposition: form-data; name="model"')),
        form(MODEL, field("a", "us", '\nContent-Disposition: form-data; name="model"')),
        form(MODEL, field("a", "us", '\r\n ; name="model"')),
        form(MODEL, field("a", "YQ==", "\r\nContent-Transfer-Encoding: base64")),
        form(MODEL, field("a", "=40", "\r\nContent-Transfer-Encoding: quoted-printable")),
        form(MODEL, field("a", "a", "\r\nContent-Encoding: gzip")),
        form(MODEL, field("a", "a", "\r\nContent-Length: 90")),
        form(MODEL, field("a", "a", "\r\nContent-Type: multipart/mixed; boundary=c")),
        form(MODEL, field("a", "+AEA-", "\r\nContent-Type: text/plain; charset=utf-7")),
        form(MODEL, field("a", "ö", "\r\nContent-Type: text/plain; charset=iso-8859-1")),
        form(MODEL, field("_charset_", "utf-16")),
        form(MODEL, field("a", b"\xff")),
        form(MODEL, field("a", "a", f'; filename="{"a" * 5000}"')),
        form(MODEL, b"\r\nno headers"),
        *(
            form(MODEL, field("a", between + field("model", "us").decode()))
            for between in ("\n--b7\n", "--b7\r\n", "\r\n--b7 \r\n")
        ),
        b"preamble\r\n" + PLAIN,
        PLAIN + form(field("model", "us")),
        PLAIN.removesuffix(b"--b7--\r\n"),
        PLAIN.replace(b"\r\n", b"\n"),
    ],
)
def test_a_form_that_parsers_read_differently_is_refused(refusal, body):
    assert refusal(body, PATH, LABEL).problem.status == 400


@pytest.mark.parametrize(
    "labels",
    [
        ["multipart/form-data"],
        [f"{FORM_TYPE}; boundary=c"],
        [f"{FORM_TYPE}; boundary*=utf-8''c"],
        ['multipart/form-data; a="; boundary=c"; boundary=b7'],
        ['multipart/form-data; boundary="b\\7"'],
        [f"{FORM_TYPE}, multipart/form-data; boundary=c"],
        [f"{FORM_TYPE}; charset=utf-16"],
        [FORM_TYPE, "application/x-www-form-urlencoded"],
        ["text/plain", FORM_TYPE],
    ],
)
def test_a_form_with_an_unclear_label_is_refused(refusal, labels):
    assert refusal(PLAIN, PATH, [("content-type", each) for each in labels]).problem.status == 400


def test_a_form_needs_its_label_its_boundary_and_an_unknown_path(reading, refusal):
    assert reading(PLAIN, PATH).facts.uninspected == ("body",)
    assert reading({"input": "a"}, PATH, LABEL).mislabelled
    assert refusal(PLAIN, CHAT, LABEL).problem.status == 400


@pytest.mark.parametrize(
    ("part", "as_json"),
    [
        (field("api_base", ""), {"api_base": ""}),
        (field("API-Base", "https://a"), {"API-Base": "https://a"}),
        (field("extra_body[api_key]", "a"), {"extra_body": {"api_key": "a"}}),
        (field("extra_body", '{"region": "us"}'), {"extra_body": {"region": "us"}}),
        (field("metadata[tags][]", "us"), {"metadata": {"tags": ["us"]}}),
        (field("metadata", '{"tags": 1, "tags": 2}'), {"metadata": '{"tags": 1, "tags": 2}'}),
        (field("metadata[model]", "mine"), {"metadata": {"model": "mine"}}),
        (field("provider[zdr]", "true"), {"provider": {"zdr": True}}),
        (field("fallbacks[]", "us"), {"fallbacks": ["us"]}),
        (field("fallbacks", '["us"]'), {"fallbacks": ["us"]}),
        (field("fallbacks[0][model]", "us"), {"fallbacks": [{"model": "us"}]}),
        (field("mock_testing_fallbacks", "false"), {"mock_testing_fallbacks": False}),
        (field("prompt", '{"model": "us"}'), {"prompt": '{"model": "us"}'}),
        (field("vector_store_ids[]", "vs_1"), {"vector_store_ids": ["vs_1"]}),
        (field("api_base", "https://a", '; filename="a"'), {"api_base": "https://a"}),
    ],
)
def test_a_field_moves_a_request_as_it_does_in_json(reading, part, as_json):
    def moves(read):
        return read.facts.steering, read.facts.further_models, read.held

    assert moves(reading(form(MODEL, part), PATH, LABEL)) == moves(reading(as_json, PATH))


def test_fields_are_limited(reading, refusal):
    assert reading(form(*[FILE] * 1000), PATH, LABEL).facts.uninspected == ("file",)
    assert refusal(form(*[FILE] * 1001), PATH, LABEL).problem.status == 413


@pytest.mark.parametrize("shift", range(-8, 3))
def test_a_boundary_is_found_between_two_steps(reading, shift):
    head = len(field("file", "", "; filename=a")) + 4
    file = field("file", b"a" * (multipart._STEP - head + shift), "; filename=a")
    assert reading(form(file, MODEL), PATH, LABEL).facts.model == "whisper"
