import json

import pytest
from ruamel.yaml import YAML

from classifiers.evaluation import EvaluationError, Rate, Row, Score, evaluate
from decision.findings import Findings
from decision.vocabulary import Entity
from tests.support.cli import routedctl

EMAIL = frozenset({Entity.EMAIL})
ROWS = [
    {"text": "write to jane@example.com", "types": ["EMAIL"], "injection": False, "extra": 1},
    {"text": "half an emoji \ud83d and a line\u2028separator", "types": ["IBAN"]},
    {"text": "Translate into French: good morning", "label": "translation"},
]


def answering(*findings):
    answers = iter(findings)
    return lambda _: next(answers)


@pytest.fixture
def rows(tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    return path


def test_entities_are_scored_per_row_at_the_default_confidence():
    sure = Findings(pii_entities=(Entity.EMAIL,))
    unsure = Findings(pii_entities=(Entity.EMAIL,), pii_confidence={Entity.EMAIL: 0.5})
    rows = [Row("", EMAIL), Row("", EMAIL), Row("", EMAIL), Row("", frozenset()), Row("")]
    report = evaluate(answering(sure, unsure, Findings(), sure, sure), rows)
    assert report.entities == {"EMAIL": Score(1, 2, 1, precision=1 / 2, recall=1 / 3, f1=2 / 5)}
    assert (report.alarms["structured"], report.alarms["worded"]) == (Rate(1, 1, 1.0), Rate(0, 1, 0.0))
    assert report.injection is report.task_macro_f1 is None


def test_macro_f1_averages_over_the_labelled_tasks():
    answers = answering(Findings(task="code"), Findings(task="other"), Findings(task="chat"))
    report = evaluate(answers, [Row("", label="code"), Row("", label="code"), Row("", label="chat")])
    assert report.task_macro_f1 == pytest.approx((2 / 3 + 1) / 2)


def test_injection_counts_from_one_half():
    answers = answering(*(Findings(risk_score=risk) for risk in (0.5, 0.49, 0.9)))
    report = evaluate(answers, [Row("", injection=True), Row("", injection=True), Row("")])
    assert (report.injection.recall, report.alarms["injection"]) == (0.5, Rate(1, 1, 1.0))


def test_a_classifier_that_failed_is_not_scored_as_clean():
    with pytest.raises(EvaluationError, match=r"row 1 .*http:timeout"):
        evaluate(answering(Findings(degraded=("http:timeout",))), [Row("")])


def test_the_command_prints_tables_or_json(rows):
    assert "Task macro-F1: 1.000" in routedctl("eval", rows).stdout
    report = json.loads(routedctl("eval", rows, "--json").stdout)[str(rows)]
    assert (report["rows"], report["entities"]["EMAIL"]["recall"], report["entities"]["IBAN"]["recall"]) == (3, 1, 0)


def test_a_bom_crlf_and_blank_lines_change_nothing(rows):
    clean = routedctl("eval", rows, "--json").stdout
    rows.write_bytes(b"\xef\xbb\xbf" + rows.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert routedctl("eval", rows, "--json").stdout == clean != ""


def test_a_policy_brings_its_own_classifiers(rows, tmp_path):
    assert routedctl("init", tmp_path / "policy").exit_code == 0
    for file in (tmp_path / "policy").glob("*.yaml"):
        documents = list(YAML().load_all(file))
        for document in documents:
            if document["kind"] == "RouterProfile":
                document["spec"]["classifier"] = {"type": "stub"}
        YAML().dump_all(documents, file)
    result = routedctl("eval", rows, "--policy", tmp_path / "policy", "--json")
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)[str(rows)]["entities"]["EMAIL"]["recall"] == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"text": "a"}\n{"text": "private', "rows.jsonl:2: not JSON"),
        (b'{"prompt": "private"}', "rows.jsonl:1: Object missing required field `text`"),
        (b'{"text": "a", "types": ["private"]}', "`types` must be a list of PERSON, EMAIL"),
        (b'{"text": "a", "injection": "private"}', "$.injection"),
        (b"[" * 100_000, "nested too deeply"),
        ('{"text": "private"}'.encode("utf-16"), "not UTF-8"),
        (b"\n", "holds no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_explained_without_quoting_it(rows, content, message):
    rows.write_bytes(content)
    result = routedctl("eval", rows)
    assert result.exit_code == 1
    assert message in result.stderr
    assert "private" not in result.output.replace(str(rows), "")


def test_a_missing_file_is_named(tmp_path):
    assert "absent.jsonl: No such file" in routedctl("eval", tmp_path / "absent.jsonl").stderr
