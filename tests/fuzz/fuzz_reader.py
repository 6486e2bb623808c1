"""Coverage-guided fuzzing of the request reader: `python tests/fuzz/fuzz_reader.py -max_total_time=60`.

Every input must give facts or a 4xx. What is accepted is checked against the standard library's JSON or MIME parser.
An input's first byte chooses the path and the encoding; the rest is the body. To replay a failing input, give its file
as the only argument.
"""

import email
import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris
import zstandard

sys.path.insert(0, str(Path(__file__).parents[2]))

with atheris.instrument_imports(include=["routed_extproc"]):
    from routed_extproc.dialects import read

from classifiers.memory import PartMemory
from decision.document import Parameters
from decision.vocabulary import Effort
from routed_extproc.ground.refusals import Refusal
from routed_extproc.ground.traffic import Incoming
from tests.support import bodies
from tests.support.spots import edit_of

FORM = "/v1/audio/transcriptions"
# For a form, the body's first line is its content type. For None, it is the path.
PATHS = (*bodies.KNOWN_PATHS, bodies.UNKNOWN_PATH, "/deployments/eu/chat/completions", FORM, None)
CODINGS = ("identity",) * (256 // len(PATHS) - 2) + ("gzip", "zstd", "identity")
EFFORT_FIELDS = {"chat": "reasoning_effort", "responses": "reasoning", "messages": "output_config"}
# It stays filled from one input to the next, and each is also read without it.
MEMORY = PartMemory(2000)
# With its spaces it is never taken for base64 or an id, so it has to be scanned wherever it stands.
PLANTED = "a b c"
WORDS = (
    *("null", "true", "[]", "{}", "1e9", "-1", "\\ud83d", "\\ude00", "\\\\", "\\\\u0041", '\\"', "data:a/b;base64,"),
    *("/../", "%2f", "/responses/", "/deployments/", f'"{PLANTED}"', '"id":"a",', '"Type":"text",', '"n":2,'),
    *('"reasoning":{},', '"output_config":null,', '"reasoning_effort":null,', '"effort":null', '"fallbacks":["a"],'),
    *('"conversation":{"id":"a"},', '"thinking":{"type":"adaptive"},', '"text":{"format":{"type":"json_object"}},'),
    *('"item_reference"', '"compaction"', '"input_audio"', '"base64"', '"source"', '"output"', '"tools"', '"audio"'),
    *("\r\n", "\r\n--b7\r\n", "\r\n--b7--", '; name="model"', "; name*=utf-8''a", '; filename=""', "; charset=utf-16"),
    *("Content-Transfer-Encoding: base64\r\n", "Content-Length: 5\r\n", "Content-Type: text/plain\r\n", "[0]", PLANTED),
    *(
        '"JVBERi0xLjcK"',
        '"max_tokens":9000,',
        '"thinking":{"budget_tokens":5000},',
        '"extra_body":{"n_predict":1e9},',
    ),
)


def check(data):
    if not data:
        return
    path, body = PATHS[data[0] % len(PATHS)], data[1:]
    if path is None:
        line, _, body = body.partition(b"\n")
        path = line.decode(errors="replace")
    headers = (("content-encoding", CODINGS[data[0] // len(PATHS)]),)
    if path is FORM:
        label, _, body = body.partition(b"\n")
        headers += (("content-type", label.decode(errors="replace")),)
    try:
        reading = read(Incoming("POST", path, headers, body), 1 << 20, MEMORY.of(""))
    except Refusal as refusal:
        assert refusal.problem.status in (400, 413, 415)
        assert PLANTED not in refusal.message
        return
    facts = reading.facts
    assert all(value.isprintable() for value in (facts.model, *facts.paths))
    assert 0 <= facts.input_tokens + (facts.output_tokens or 0) * facts.choices < 2**48
    text = b"\n".join(segment.text for segment in bodies.segments_of(reading)).decode()
    fresh = read(Incoming("POST", path, headers, body), 1 << 20)
    assert (facts, reading.issued, reading.held) == (fresh.facts, fresh.issued, fresh.held)
    if facts.bodiless or "body" in facts.uninspected:
        return
    if reading.json is None:
        check_form(reading, headers[-1][1], text)
        return
    document = json.loads(reading.body, parse_float=lambda digits: ("number", digits))
    if any(PLANTED in string and "\\" not in string for string in strings_in(document)):
        assert PLANTED in text
    check_spots(reading, document)
    if facts.routable:
        check_rewrite(reading, document)


def check_form(reading, label, scanned):
    whole = email.message_from_bytes(f"content-type: {label.strip()}\r\n\r\n".encode() + reading.body)
    models = []
    for field in whole.get_payload() if whole.is_multipart() else ():
        content = field.get_payload(decode=True)
        if field.get_param("name", header="content-disposition") == "model":
            models.append(content.decode())
        if field.get_filename() or content is None:
            assert "file" in reading.facts.uninspected
        elif PLANTED.encode() in content and b"\\" not in content:
            assert PLANTED in scanned or "file" in reading.facts.uninspected
    assert (models or [""]) == [reading.facts.model]
    for part in reading.texts.parts:
        for index, segment in enumerate(part.segments):
            if (at := segment.text.find(PLANTED.encode())) >= 0:
                assert len(part.spots(index, [(at, at + len(PLANTED))])) == 1


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for member in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from strings_in(member)


def check_spots(reading, document):
    """Wherever the planted text is scanned, replacing its spot leaves JSON of the same shape, with less of it."""
    for part in (each for each in reading.texts.parts if each.where not in ("headers", "query")):
        for index, segment in enumerate(part.segments):
            if (at := segment.text.find(PLANTED.encode())) >= 0:
                (spot,) = part.spots(index, [(at, at + len(PLANTED))])
                edited = reading.edited([edit_of(reading, part, spot, "<hidden>")])
                after = list(strings_in(json.loads(edited, parse_float=lambda digits: ("number", digits))))
                changed = [pair for pair in zip(strings_in(document), after, strict=True) if pair[0] != pair[1]]
                ((old, new),) = changed
                assert new == f"{old[: spot[1]]}<hidden>{old[spot[2] :]}"
                assert old[spot[1] : spot[2]] == PLANTED or "\\" in old or "%" in old


def check_rewrite(reading, document):
    expected = {**document, "model": "chosen"}
    added = None if reading.facts.reasoning_fixed else Effort.LOW
    for effort in (None, added):
        if effort:
            field = EFFORT_FIELDS[reading.facts.api]
            expected[field] = "low" if field == "reasoning_effort" else {**(document.get(field) or {}), "effort": "low"}
        rewritten = json.loads(
            reading.edited(reading.routed_to("chosen") + reading.fitted(Parameters(effort))),
            parse_float=lambda digits: ("number", digits),
        )
        assert json.dumps(rewritten) == json.dumps(expected)
    for most in (100, 2000):
        lowered = reading.edited(reading.routed_to("chosen") + reading.fitted(Parameters(added, most)))
        assert (read(Incoming("POST", reading.plain_path, (), lowered), 1 << 21).facts.output_tokens or 0) <= most


def seeds():
    requests = bodies.in_every_position(PLANTED)
    yield from (bytes([PATHS.index(request.path)]) + request.body for request in requests)
    body = requests[0].body
    yield bytes([PATHS.index(None)]) + b"/v1/responses/resp_1/../compact?a\n" + body
    fields = [("model", "m"), ("prompt", PLANTED), ("metadata[tags][]", "a"), ("fallbacks", '["b"]')]
    parts = [*(bodies.field(*each) for each in fields), bodies.field("file", "RIFF", '; filename="a.wav"')]
    yield bytes([PATHS.index(FORM)]) + f"{bodies.FORM_TYPE}\n".encode() + bodies.form(*parts)
    for coding, compress in (("gzip", gzip.compress), ("zstd", zstandard.compress)):
        yield bytes([CODINGS.index(coding) * len(PATHS)]) + compress(body[:9]) + compress(body[9:])


def main():
    if any(not argument.startswith("-") for argument in sys.argv[1:]):
        # Given a corpus, or one input to try again. libFuzzer ends the process itself.
        atheris.Setup(sys.argv, check)
        atheris.Fuzz()
    with tempfile.TemporaryDirectory() as directory:
        corpus, words = Path(directory, "corpus"), Path(directory, "words")
        corpus.mkdir()
        for number, seed in enumerate(seeds()):
            (corpus / str(number)).write_bytes(seed)
        words.write_text("".join('"\\x' + word.encode().hex(" ").replace(" ", "\\x") + '"\n' for word in WORDS))
        defaults = ["-max_total_time=60", "-max_len=2048", "-timeout=20", "-print_final_stats=1", "-verbosity=0"]
        files = [f"-dict={words}", f"-artifact_prefix={tempfile.gettempdir()}/fuzz-reader-", str(corpus)]
        return subprocess.call([sys.executable, __file__, *defaults, *files, *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
