"""Made-up prose, code and logs. They are full of numbers, ids and addresses of machines, and hold no personal data."""

import uuid
from collections.abc import Callable
from random import Random

NOUNS = (  # noqa: SIM905 - a list would take a line for each word
    "order invoice shipment cache index queue session ledger warehouse contract budget sensor pipeline report account "
    "cluster schema batch forecast supplier release message catalogue route turbine policy license payment instruction "
    "system customer template token address partition replica quota audit backlog tariff prompt card number rule"
).split()
VERBS = "load merge check update render parse retry flush resolve publish ignore compare archive reveal".split()  # noqa: SIM905
ADJECTIVES = "stale pending regional quarterly previous shared empty critical optional nightly internal".split()  # noqa: SIM905
PLACES = ("Zürich", "Kraków", "Malmö", "São Paulo", "Lyon", "Rotterdam", "Leeds", "Ōsaka")
SENTENCES = (
    "The {adjective} {noun} is kept for {small} days, after which the {other} team may {verb} it.",
    "In {year} the {place} site raised its {noun} volume by {small}.{digit}% to {large:,} units.",
    "If the {noun} does not match the {other}, {verb} both and note the difference in section {digit}.{small}.",
    "Operators should {verb} each {adjective} {noun} before the {other} closes at {clock}.",
    "A {noun} costs €{small}.{digit}0 — about a third less than the {adjective} {other} did.",
    'The review called the {noun} "{adjective}" and asked why nobody could {verb} the {other}.',
    "See https://docs.example.org/{noun}/{other}?rev={hex} for how to {verb} it.",
    "Version {digit}.{small}.{digit} changed how we {verb} a {noun}; the {other} is unaffected.",
    "Most of the delay comes from the {adjective} {other}, which has to wait for every {noun} in turn.",
    "We don't yet know whether the {noun} or the {other} is at fault, so both stay {adjective}.",
)
QUESTIONS = (
    "Why would the {adjective} {noun} be slower than the {other}?",
    "Summarise what this says about the {noun} in three points.",
    "Write a function to {verb} each {noun}, with a test.",
    "Translate the part about the {other} into French.",
    "List every {noun} and its date as JSON.",
    "Explique-moi brièvement la différence entre « {noun} » et « {other} ».",
    "Wie lässt sich die Größe von {noun} prüfen?",
)
CODE = (
    'def {verb}_{noun}(self, {other}_id: int, timeout: float = {digit}.5) -> dict:\n    """{verb} the {noun}."""\n'
    '    rows = self.db.execute("SELECT * FROM {noun} WHERE id = %s LIMIT {small}", ({other}_id,))\n'
    '    if not rows:\n        raise KeyError(f"no {noun} for {{{other}_id!r}}")\n    return dict(rows[0])\n',
    "export async function {verb}_{other}({noun}: Item[]): Promise<number> {{\n"
    "  const res = await fetch(`/api/v{digit}/{noun}/${{id}}`, {{ headers: {{ accept: 'application/json' }} }});\n"
    "  return {noun}.filter((x) => x.size > {large}).length; // {adjective} → skipped\n}}\n",
    "func (s *Store) {verb}(ctx context.Context, {noun} string) error {{\n"
    "\tif err := s.{other}.Lock(ctx); err != nil {{\n"
    '\t\treturn fmt.Errorf("{verb} %q: %w", {noun}, err)\n\t}}\n\ts.mask = 0x{hex}\n\treturn nil\n}}\n',
    "@pytest.mark.parametrize('size', [{digit}, {small}, {large}])\ndef test_{verb}_{noun}(size, {other}):\n"
    "    assert re.match(r'^\\d+\\s\\w+$', {other}.{verb}(size))\n",
    "@@ -{small},{digit} +{small},{digit} @@\n-    {noun}_limit = {large}\n+    {noun}_limit = config.{other}_limit\n",
    "{noun}:\n  image: registry.example.org/{other}:{digit}.{small}.0\n  replicas: {digit}\n  memory: {small}Mi\n",
)
LOGS = (
    "{date}T{clock}:{second}.{small:03}Z INFO  {noun}.{other} {verb} ok request_id={uuid} took={small}ms",
    '10.{digit}.{small}.{second} - - [{date} {clock}:{second}] "GET /v1/{noun}/{large} HTTP/1.1" 200 {small} "-"',
    '{{"ts":{epoch},"level":"warn","msg":"{adjective} {noun}","trace":"{uuid.hex}","attempt":{digit}}}',
    '  File "/srv/app/{noun}/{other}.py", line {small}, in {verb}_{noun}',
    "tests/test_{noun}.py::test_{verb}_{other} PASSED ✓ [{second}%]",
    "{date} {clock}:{second} ERROR {other}-{hex} could not {verb} {noun}: timed out after {large}µs",
    "├── {noun}@{digit}.{small}.{digit} ({large} bytes)",
)

_FIELDS: dict[str, Callable[[Random], object]] = {
    "noun": lambda random: random.choice(NOUNS),
    "other": lambda random: random.choice(NOUNS),
    "verb": lambda random: random.choice(VERBS),
    "adjective": lambda random: random.choice(ADJECTIVES),
    "place": lambda random: random.choice(PLACES),
    "digit": lambda random: random.randrange(1, 10),
    "second": lambda random: random.randrange(10, 60),
    "small": lambda random: random.randrange(2, 250),
    "large": lambda random: random.randrange(1000, 900_000),
    "year": lambda random: random.randrange(2012, 2027),
    "epoch": lambda random: random.randrange(1_700_000_000_000, 1_800_000_000_000),
    "clock": lambda random: f"{random.randrange(24):02}:{random.randrange(60):02}",
    "date": lambda random: f"2026-{random.randrange(1, 13):02}-{random.randrange(1, 29):02}",
    "hex": lambda random: f"{random.getrandbits(32):08x}",
    "uuid": lambda random: uuid.UUID(int=random.getrandbits(128), version=4),
}


class _Blanks(dict):
    def __init__(self, random: Random) -> None:
        self._random = random

    def __missing__(self, name: str) -> object:
        self[name] = _FIELDS[name](self._random)
        return self[name]


def one_of(random: Random, templates: tuple[str, ...]) -> str:
    return random.choice(templates).format_map(_Blanks(random))


def passage(random: Random, templates: tuple[str, ...], characters: int) -> str:
    parts = []
    while characters > 0:
        parts.append(one_of(random, templates))
        characters -= len(parts[-1]) + 1
    return (" " if templates is SENTENCES else "\n").join(parts)
