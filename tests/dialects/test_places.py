"""A match's place cuts its value out of the string that was sent, and an edit there changes nothing else."""

import json
import re
import unicodedata
from urllib.parse import quote

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from classifiers.heuristic import Heuristics
from classifiers.heuristic.pii import RULES
from classifiers.heuristic.pii.detector import WINDOW, Detector
from decision.findings import MOST_PLACES, Place
from routed_extproc.dialects import read
from routed_extproc.dialects.body import strings
from routed_extproc.dialects.parts import BodyPart
from routed_extproc.ground.traffic import Incoming
from tests.support import bodies
from tests.support.bodies import CHAT, MESSAGES, assistant, tool_call, tool_use, user
from tests.support.detection import entities_in
from tests.support.service import INJECTION
from tests.support.spots import edit_of

CARD = "5555555555554444"
VALUES = {"CREDIT_CARD": CARD, r"PRJ-\d{4}-é": "PRJ-2041-é"}
HEURISTICS = Heuristics([r"PRJ-\d{4}-é"])
EVERY_PATH = (*bodies.KNOWN_PATHS, bodies.UNKNOWN_PATH)


def scalars(value):
    if isinstance(value, dict):
        return [each for key, member in value.items() for each in (key, *scalars(member))]
    if isinstance(value, list):
        return [each for member in value for each in scalars(member)]
    return [] if value is None or isinstance(value, bool) else [value]


def cut(body, place):
    """By the manual's account of a place, and the standard library's parser."""
    document = json.loads(body, parse_float=str, parse_int=str)
    field, _, index = place.where.removesuffix("]").partition("[")
    part = document[field][int(index)] if index else document[field]
    return scalars(part)[place.string][place.start : place.end]


def findings_of(sent):
    return HEURISTICS.scan(read(sent, 1 << 25).texts)


def posted(fields, path=CHAT, headers=(), **options):
    return Incoming("POST", path, headers, json.dumps({"model": "auto", **fields}, **options).encode())


def unescaped(text):
    while "\\" in text:
        text = json.loads(f'"{text}"')
    return text


@settings(max_examples=500)
@given(st.data(), st.sampled_from(sorted(VALUES.items())))
def test_each_span_cuts_out_the_planted_value_and_its_edit_changes_nothing_else(data, planted):
    key, value = planted
    # With its cue, since a bare number under the key `id` is taken for an id.
    sent = data.draw(bodies.requests_with(f"card {value}", paths=EVERY_PATH))
    reading = read(sent.incoming(), 1 << 25)
    matches = [(each.part, each.spot) for each in HEURISTICS.quotes(reading.texts) if each.key == key]
    assert matches
    before = scalars(json.loads(sent.body))
    for part, spot in matches:
        edit = edit_of(reading, part, spot, "<X>")
        edited = reading.edited([edit])
        assert edited == sent.body[: edit[0]] + b"<X>" + sent.body[edit[1] :]
        ((old, new),) = [pair for pair in zip(before, scalars(json.loads(edited)), strict=True) if pair[0] != pair[1]]
        assert unescaped(old[spot[1] : spot[2]]) == value
        assert new == f"{old[: spot[1]]}<X>{old[spot[2] :]}"
        assert key not in findings_of(Incoming("POST", sent.path, (), edited)).places


_NOISE = st.lists(
    st.sampled_from(
        ["e\u0301", "é", "\u200b", "１x", "\xa0", "😀", "\x1b[31m", "\x1b[2;1H", "\\n", "\n", "word ", "漢" * 900]
    ),
    max_size=12,
).map("".join)
_DISGUISES = st.sampled_from(
    [
        lambda text: text,
        lambda text: text.translate({code: code + 0xFEE0 for code in range(0x30, 0x3A)}),
        lambda text: "\u200b".join(text),
        lambda text: f"{text[:3]}\x1b[1m{text[3:]}",
        lambda text: unicodedata.normalize("NFD", text),
    ]
)


@settings(max_examples=400)
@given(_NOISE, _NOISE, _DISGUISES, st.sampled_from(sorted(VALUES.items())), st.sampled_from(["user", "tool"]))
def test_a_span_is_followed_through_normalisation(before, after, disguise, planted, role):
    key, value = planted[0], disguise(planted[1])
    sent = posted({"messages": [user("Hello."), {"role": role, "content": f"{before} card {value} now {after}"}]})
    assert [cut(sent.body, place) for place in findings_of(sent).places[key]] == [value]


_KEY_BODY = "b3BlbnNzaC1rZXktdjEAAAAA\n" * 200 + "QUJD=="
# At least one for each rule. The value stands between « and ».
MARKED = {
    "EMAIL": [
        "<«J.O'Neil+tax@mail.example.co.uk»>",
        "b'«jürgen.müller@bäckerei.de»'",
        "user=«jane%2Btax%40example.com»&x=1",
        "«jane [dot] doe [at] example [dot] org»",
        "to=«anna+x=y@example.org»&q=a+b&cc=«ma'ayan@example.org»",
        "«bounce-anna=example.org@lists.example.net», «SRS0=a1=XY=example.org=anna@example.net»",
        "请发到«jane@example.com»谢谢",
        "my mail is «jane.doe @ example.com»",
        "«a@example.com»,«bo@example.org»;«cy@example.net»",
    ],
    "IBAN": [
        "«DE89370400440532013000»EUR",
        "«DE89 3704 0044 0532 0130 00» «MT84 MALT 0110 0001 2345 MTLC AST0 01S» 12",
        "«fr14-2004-1010-0505-0001-3m02-606»",
        "«GB82%20WEST%201234%205698%207654%2032»",
        "«61 1090 1014 0000 0712 1981 2874»",
        "cuenta «2100 0418 45 0200051332»",
        "IBAN «DE89, 3704, 0044, 0532, 0130, 00»",
        "\nid,konto\n1,«27114020040000300201355387»\n",
    ],
    "CREDIT_CARD": [
        "«4111 1111 1111 1111» 12/28",
        "«4111 1111 1111 1111» «5555 5555 5555 4444»",
        "«3782-822463-10005»",
        "visa «4111111111111111110»",
        "my card is «55, 55, 55, 55, 55, 55, 44, 44»",
        "\nid,card\n1,«4222222222222»\n",
    ],
    "PHONE": [
        "«+48 601 234 567» 2024",
        "«+44 (0)20 7946 0958» «+33 6 12 34 56 78»",
        "ring «(+44) 20 7946 0958»",
        "«(415) 555-2671», «415.555.2672 x12»",
        "it is «07911123456»",
        "phone: («555-0134»)",
        "call me on «555-0134»",
        "«555 0134» (mobile)",
        "call me on «4 1 5 8 6 7 2 9 3 1»",
        "\nphone,id\n«5550134»,1\n«5550135»,2\n",
    ],
    "NATIONAL_ID": [
        "«536-22-1874»,«AB 12 34 56 C»",
        "PESEL «44051401359» 2024",
        "PESEL «44051401359» «87031245196»",
        "NHS number «943 476 5919» - see",
        "\nid,ssn\n1,«536228714»\n",
        "\nid,passport\n1,«X1234567»\n",
    ],
    "PERSON": [
        "My name is «Ada van der Berg» and",
        "my name is «ada okafor».",
        "Frau Dr. «Özdemir-Lutz»",
        "Mr «O'Neill» Mrs «J. R. Holm»",
        "M. «Dupont» souhaite",
        "first_name: «McDonald-Lee»",
        "Customer: «Okafor, Ada»",
        "Name: «Ada Maria Okafor»",
        "Dear «Ada Okafor», hello",
        "Kind regards,\n«Ada Okafor» \n",
        "my colleague «Łukasz Wójcik»'s desk",
        "on behalf of «Ada Okafor»",
        "\nid,last_name\n1,«Koch»\n",
    ],
    "ADDRESS": [
        "to «Flat 3, 221B Baker Street, London NW1 6XE» by noon",
        "«456 Oak Ave, Apt 12B, Los Angeles, CA 90001-1234»",
        "I live at «12 Willow Close»",
        "send it to «14 elm street» please",
        "«Hauptstraße 5», «Berliner Str. 12a»",
        "die «Uhlandstraße 27» für uns",
        "«HAUPTSTRASSE 5»; «CALLE MAYOR 3»; in der «hauptstraße 7»",
        "«Unter den Linden 77, 10117 Berlin»",
        "au «12 rue du Faubourg Saint-Honoré, 75008 Paris» demain",
        "«ul. Marszałkowska 10/12»",
        "vivo en la «calle mayor 5»",
        "abito in «via Roma 10» a Milano",
        "my address is «7063 Glenn Club»",
        "street: «Lindenhof 4»",
        "street: Lindenhof; house number: «1204»",
        "«PO Box 1234»",
        "\nid,street\n1,«Lindenhof 4»\n",
    ],
    "HEALTH": [
        "I have «type 2 diabetes and asthma» since May",
        "Ich habe seit Jahren «Rückenschmerzen»",
        "Ma mère a la «maladie de Crohn»",
        "I was diagnosed with «epilepsy» last year",
        "I was diagnosed with «Sjögren's syndrome».",
        "I am on «sick leave»",
        "ICD-10: «E11.9»",
        "\nid,diagnosis\n1,«asthma»\n",
        "Patient: 12\nTreatment: «Physical therapy». Next",
    ],
    "SECRET": [
        "postgres://app:«Tn4wq81LzpE»@db.example.com",
        "DB_PASSWORD=«Tn4w" + "q81LzpE»\nDB_PORT=5432",
        "Authorization: Bearer «" + "a1B2c3D4" * 40 + "»",
        "Authorization: Basic «YXBwOlRu" + "NHdxODFMenBF»",
        "curl -u app:«Tn4w" + "q81LzpE» and",
        "app:«Tn4w" + "q81LzpE»@tcp(db)/shop",
        "https://«" + "Tn4wq81Lzp" * 4 + "»@git.test/shop.git",
        "deploy --token «" + "a1B2c3D4" * 4 + "»",
        "mysql -p«Tn4w" + "q81LzpE» shop",
        "the password is «Tn4w" + "q81LzpE».",
        "\nkind: Secret\ndata:\n  signer: «3q2+" + "7wAB»\n",
        "«110201543:AA" + "a1B" * 11 + "»",
        "«AKIA" + "Q7W2E9R4T6Y1U3I8»,«ghp_" + "a1B2c3" * 6 + "».",
        "Bearer «sk-proj-" + "a1B2c3_-" * 20 + "»",
        "aws_secret_access_key = «" + "a1B2/c3+" * 5 + "»",
        "AccountKey=«" + "a1B2/c3+" * 11 + "==»;",
        "«eyJ" + "hbGciOiJIUzI1NiJ9.eyJ" + "zdWIiOiIxMjM0In0" * 400 + ".c2ln».",
        "«-----BEGIN OPENSSH " + f"PRIVATE KEY-----\n{_KEY_BODY}\n-----END OPENSSH PRIVATE KEY-----»",
        "«-----BEGIN " + f"PRIVATE KEY-----\n{_KEY_BODY}»\nand so on",
        "key\n«PuTTY-User-" + f"Key-File-3: ssh-rsa\n{_KEY_BODY}\nPrivate-MAC: 0a1b»\n",
    ],
}
EXAMPLES = [(entity, marked) for entity, each in MARKED.items() for marked in each]


@pytest.mark.parametrize("margin", ["{:6}\t", "{}→", "ssl/example.com.key-{}-", "> ", "-- ", "-", "10:00:0{} app[1]: "])
@pytest.mark.parametrize("kind", ["PRIVATE KEY-----", "PGP PRIVATE KEY BLOCK-----\nVersion: GnuPG v2\n"])
@pytest.mark.parametrize("end", ["\nQk9PS1Mx\n-----END PRIVATE KEY-----", ""])
def test_a_private_key_is_found_whole_behind_what_a_tool_puts_before_its_lines(margin, kind, end):
    body = ["MC4CAQAwBQYDK2VwBCIEI" + letter * 43 for letter in "abc"]
    lines = "\n".join([f"-----BEGIN {kind}", *body]) + end
    text = "".join(f"{margin.format(number)}{line}\n" for number, line in enumerate(lines.split("\n"), 1))
    (value,) = values_cut("SECRET", posted({"messages": [user(text + "and so on")]}))
    assert value.endswith("END PRIVATE KEY-----" if end else body[-1])
    assert all(line in value for line in body)


def values_cut(entity, sent):
    quotes = HEURISTICS.quotes(read(sent, 1 << 25).texts)
    return [cut(sent.body, Place(each.part.where, *each.spot)) for each in quotes if each.key == entity]


@pytest.mark.parametrize(("entity", "marked"), EXAMPLES, ids=lambda each: ascii(each[:24]))
@settings(max_examples=10)
@given(_NOISE, st.integers(0, 200), _NOISE, _DISGUISES, st.booleans(), st.booleans())
def test_every_entity_has_the_span_of_its_whole_value_and_no_more(
    entity, marked, before, shift, after, disguise, as_json, only_ascii
):
    pieces = re.split("[«»]", marked)
    pieces[1::2] = values = [disguise(value) for value in pieces[1::2]]
    # An odd shift puts the text near the edge of a window.
    padding = " " * (WINDOW - shift) if shift % 2 else before
    text = f"{padding}; {''.join(pieces)} ; {after}"
    if as_json:
        message = assistant(None, tool_calls=[tool_call(json.dumps({"note": text}, ensure_ascii=only_ascii))])
        values = [json.dumps(value, ensure_ascii=only_ascii)[1:-1] for value in values]
    else:
        message = user(text)
    assert values_cut(entity, posted({"messages": [user("Hello."), message]}, ensure_ascii=only_ascii)) == values


def test_the_examples_reach_every_rule():
    texts = [re.sub("[«»]", "", marked).encode() for _, marked in EXAMPLES]
    detectors = {rule.trigger: Detector([rule]) for rule in RULES}
    assert [key for key, each in detectors.items() if not any(entities_in(text, detector=each) for text in texts)] == []


@pytest.mark.parametrize(
    ("message", "written"),
    [
        (assistant([tool_use({"card": int(CARD)})]), CARD),
        (assistant([tool_use({"card": float(CARD)})]), f"{CARD}.0"),
        (assistant([tool_use({"a": {"id": 1}, "b": {f"card {CARD}": 2}})]), CARD),
        (assistant(None, tool_calls=[tool_call(f'{{"a": "x\\ny", "card": {CARD}}}')]), CARD),
        (user(repr("card\xa0" + "\xa0".join(["5555", "5555", "5555", "4444"]))), r"5555\xa05555\xa05555\xa04444"),
        (
            user([{"type": "image_url", "image_url": {"url": f"https://a.example/%C3%A9%20%35{CARD[1:]}"}}]),
            f"%35{CARD[1:]}",
        ),
    ],
)
def test_a_span_is_followed_through_numbers_keys_and_other_escapes(message, written):
    sent = posted({"messages": [message]}, MESSAGES)
    assert [cut(sent.body, place) for place in findings_of(sent).places["CREDIT_CARD"]] == [written]


def test_other_fields_headers_and_the_query_have_places_too():
    headers = (("accept", "*/*"), ("x-note", f"card%20{CARD}"))
    fields = {"messages": [user("Hello.")], "n": 1, "metadata": {"card": CARD}}
    places = findings_of(posted(fields, f"{CHAT}?key=1&note={quote('é card ')}{CARD}", headers)).places["CREDIT_CARD"]
    assert places == (Place("body", 6, 0, 16), Place("headers", 1, 7, 23), Place("query", 1, 16, 32))


def test_findings_keep_the_first_places_and_detectors_give_all():
    sent = posted({"messages": [user(f"card {CARD}, or card {CARD}")] * 20})
    findings = findings_of(sent)
    assert [each.where for each in findings.places["CREDIT_CARD"]] == [
        f"messages[{n // 2}]" for n in range(MOST_PLACES)
    ]
    assert CARD.encode() not in msgspec.json.encode(findings)
    assert len(HEURISTICS.quotes(read(sent, 1 << 25).texts)) == 40


def test_an_injection_has_its_place():
    padding = "Тhе rерort follows. " * 2000
    sent = posted({"messages": [user("Hello."), {"role": "tool", "content": padding + INJECTION + padding}]})
    place = findings_of(sent).risk_place
    assert (place.where, INJECTION in cut(sent.body, place)) == ("messages[1]", True)
    assert place.end - place.start <= 1024


def test_a_value_that_is_found_with_and_without_its_escapes_has_one_place():
    key = "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7\n" * 2
    reading = read(posted({"messages": [user(f"In C:\\keys {key}-----END PRIVATE KEY-----")]}), 1 << 25)
    assert [each.key for each in HEURISTICS.quotes(reading.texts)] == ["SECRET"]


def test_the_escapes_of_a_string_are_followed_once_however_many_values_it_holds(monkeypatch):
    walks = []
    monkeypatch.setattr(
        strings, "before_decoding", lambda *given, real=strings.before_decoding: walks.append(1) or real(*given)
    )
    inner = json.dumps({"a": "\n" * 100 + "a@b.co " * 50})
    reading = read(posted({"messages": [{"role": "tool", "content": inner}]}), 1 << 25)
    assert [inner[slice(*each.spot[1:])] for each in HEURISTICS.quotes(reading.texts)] == ["a@b.co"] * 50
    assert len(walks) == 1


def test_a_part_is_gone_through_once_for_the_places_of_all_that_it_holds(monkeypatch):
    calls = []
    monkeypatch.setattr(BodyPart, "spots", lambda *given, real=BodyPart.spots: calls.append(1) or real(*given))
    findings = findings_of(posted({"messages": [user(f"{CARD} a@b.co PRJ-2041-é. {INJECTION}")]}))
    assert (len(findings.places) >= 3, findings.risk_place is not None, len(calls)) == (True, True, 1)
