import json
import math
import random
from xml.etree import ElementTree

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from classifiers.interface import SetupError
from classifiers.learned.features import LAYOUT_1, LAYOUT_2, Layout, Prompt
from classifiers.learned.training.examples import Example
from classifiers.learned.training.report import apgr
from classifiers.learned.training.trainer import train
from decision.engine import decide
from decision.facts import Prediction
from decision.vocabulary import Complexity, Reason
from routed_extproc.offline.inputs import post
from routed_extproc.offline.router import OfflineRouter
from tests.support.cli import routedctl
from tests.support.resources import snapshot_of
from tests.support.service import CHAT, INJECTION, PERSONAL, PLAIN, as_yaml, chat
from tests.support.tiny_models import encoder, linear_router, saved, tokenizer, with_profile

LEARNING = {"learnedRouter": {"enabled": True}, "objective": {"qualityFloor": 0.6}}
PATIENT = {"timeoutMs": 30_000}
SNAPSHOT = snapshot_of(as_yaml(with_profile(policy=LEARNING)))
# With no task labels the price is the sixth feature: 6.3 for `eu`, 5.3 for `us`.
DEAR_IS_GOOD = [0, 0, 0, 0, 0, 4, 0], -23.2


def rulings(router, *prompts, classifier=PATIENT, policy=LEARNING):
    snapshot = snapshot_of(as_yaml(with_profile(policy=policy, learnedRouter=router, classifier=classifier)))
    with OfflineRouter(snapshot) as offline:
        return [offline.decide(post(CHAT, (), json.dumps(chat(prompt)).encode())) for prompt in prompts]


def test_the_layouts_are_as_documented():
    prompt, eu = Prompt("code", Complexity.HIGH, 0.25, 99, -1.5), SNAPSHOT.tiers["eu"]
    first = [0, 1, 0, 0, 1, 0.25, 0.5, math.log10(2_000_001), 0.5]
    assert Layout(LAYOUT_1, ("chat", "code")).row(prompt, eu) == first
    assert Layout(LAYOUT_2, ("chat", "code"), ("eu", "us")).row(prompt, eu) == [*first, 2, -1.5, 1, 0]


def test_a_confident_prediction_changes_the_choice_and_is_an_input_of_the_decision(tmp_path):
    routed, blocked = rulings(linear_router(tmp_path, *DEAR_IS_GOOD), PLAIN, INJECTION)
    assert routed.decision.selected_tier == "eu"
    assert decide(routed.snapshot, routed.facts, routed.findings).decision == routed.decision
    assert (blocked.decision.outcome, blocked.facts.predictions) == ("BLOCK", {})


@pytest.mark.parametrize(("confidence", "policy"), [(0.59, LEARNING), (1, {"objective": {"qualityFloor": 0.6}})])
def test_the_priors_stand_when_it_is_unsure_or_not_enabled(tmp_path, confidence, policy):
    (ruling,) = rulings(linear_router(tmp_path, *DEAR_IS_GOOD, confidence=confidence), PLAIN, policy=policy)
    assert [each.predicted_quality for each in ruling.decision.candidates] == [0.5, 0.5]


def test_calibration_is_applied(tmp_path):
    router = linear_router(tmp_path, [0] * 7, 1.0) | {"calibration": {"slope": 2, "intercept": -1.5}}
    assert rulings(router, PLAIN)[0].facts.predictions["eu"].quality == pytest.approx(
        1 / (1 + math.exp(-0.5)), abs=1e-3
    )


def test_a_failing_router_leaves_the_priors_and_degrades_nothing(tmp_path, caplog):
    out_of_range_once_complexity_is_known = linear_router(tmp_path, [9, 9, 9, 0, 0, 0, 0], squash=False)
    for ruling in rulings(out_of_range_once_complexity_is_known, PLAIN, PLAIN):
        assert (ruling.decision.selected_tier, ruling.decision.degraded, ruling.facts.predictions) == ("us", (), {})
    assert len(caplog.records) == 1


def test_a_slow_router_does_the_same(tmp_path):
    (ruling,) = rulings(linear_router(tmp_path, *DEAR_IS_GOOD, toil=120), PLAIN, classifier={})
    assert (ruling.decision.selected_tier, ruling.decision.degraded, ruling.facts.predictions) == ("us", (), {})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": [0] * 9}, r"shape \[1, 9\], but routed-features/1 with 0 task labels is .* \[1, 7\]"),
        ({"weights": [0] * 7, "bias": 2, "squash": False}, "expected a probability"),
        ({"weights": [0] * 7, "metadata": {"routed.features": "routed-features/9"}}, "routed-features/9"),
        ({"weights": [0] * 7, "metadata": {"routed.difficulty": "{"}}, "metadata"),
    ],
)
def test_a_router_that_does_not_fit_is_refused_by_name(tmp_path, arguments, message):
    with pytest.raises(SetupError, match=message):
        rulings(linear_router(tmp_path, **arguments))


@pytest.fixture(scope="module")
def drafts():
    return rulings({}, PLAIN, PERSONAL, INJECTION)


@given(st.dictionaries(st.sampled_from(["eu", "us", "other"]), st.builds(Prediction, st.floats(0, 1), st.floats(0, 1))))
def test_no_prediction_brings_back_an_eliminated_tier(drafts, predictions):
    def removed(decision):
        return {each.tier for each in decision.candidates if each.eliminated_by not in (None, Reason.QUALITY_FLOOR)}

    for draft in drafts:
        facts = msgspec.structs.replace(draft.facts, predictions=predictions)
        decision = decide(draft.snapshot, facts, draft.findings).decision
        assert (decision.outcome, removed(decision)) == (draft.decision.outcome, removed(draft.decision))
        assert decision.selected_tier not in removed(draft.decision)


def test_apgr_of_the_best_the_worst_and_no_order():
    gains = np.array([1.0, 1, 0, 0])
    assert [apgr(urgency, gains) for urgency in (gains, -gains, np.zeros(4))] == [0.75, 0.25, 0.5]


@pytest.mark.parametrize("layout", [LAYOUT_1, LAYOUT_2])
def test_training_recovers_rates_and_is_confident_only_where_it_has_evidence(layout):
    draw, rates = random.Random(0), {"chat": 0.85, "code": 0.25}
    examples = [Example(Prompt(task), {"us": float(draw.random() < rates[task])}) for task in list(rates) * 400]
    predictor = train(SNAPSHOT, examples, layout).predictor(SNAPSHOT)
    chatting, coding, unseen = (
        predictor.predict(Prompt(task), SNAPSHOT.tiers.values()) for task in (*rates, "reasoning")
    )
    assert [chatting["us"].quality, coding["us"].quality] == pytest.approx(list(rates.values()), abs=0.05)
    assert min(chatting["us"].confidence, coding["us"].confidence) > 0.95
    assert unseen["us"].confidence < 0.6
    assert "eu" not in coding or coding["eu"].confidence < 0.6


def train_from(folder, lines, *more):
    (folder / "rows.jsonl").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    arguments = ("--policy", saved(folder, with_profile(policy=LEARNING)), "--data", folder / "rows.jsonl")
    return routedctl("train", "router", *arguments, "--out", folder / "out", *more)


def test_a_labelled_file_teaches_a_difficulty_that_only_the_text_shows(tmp_path):
    words = ("tricky", "python")  # of one length, so that nothing but the encoder tells them apart
    rows = [
        {"text": f"Riddle {n} is {words[n % 2]}", "strong": int(n % 19 > 0), "weak": n % 2} for n in range(100, 400)
    ]
    lines = [*map(json.dumps, [*rows, rows[0], rows[1] | {"contaminated": True}]), "", " "]
    options = ("--strong", "eu", "--weak", "us", "--encoder", encoder(tmp_path), "--tokenizer", tokenizer(tmp_path))
    result = json.loads(train_from(tmp_path, lines, *options, "--json").stdout)
    report = result["report"]
    assert (result["trainedOn"], report["heldOut"], result["skipped"]) == (240, 60, {"marked contaminated": 1})
    assert report["router"]["brier"] < report["priors"]["brier"] / 4
    assert report["apgr"]["router"] > 0.7
    assert {"eu", "us", "Measured quality"} <= set(ElementTree.parse(result["plot"]).getroot().itertext())

    printed = train_from(tmp_path, lines, *options).stdout
    assert f"uri: {result['uri']}" in printed  # the same input gives the same file
    router = {"uri": result["uri"], "calibration": result["calibration"]}
    hard, easy = rulings(router, "Riddle 999 is tricky", "Riddle 999 is python")
    assert (hard.decision.selected_tier, easy.decision.selected_tier) == ("eu", "us")
    assert hard.findings.difficulty.score > 0 > easy.findings.difficulty.score
    pulled = routedctl("models", "pull", "--policy", saved(tmp_path, with_profile(learnedRouter=router)))
    assert "encoder.onnx" in pulled.stdout


def test_outcomes_that_never_vary_still_give_a_report(tmp_path):
    lines = [json.dumps({"text": f"Riddle {n}", "outcomes": {"us": True}}) for n in range(20)]
    options = ("--encoder", encoder(tmp_path), "--tokenizer", tokenizer(tmp_path), "--held-out", 0.9)
    assert "trained on 2 examples" in train_from(tmp_path, lines, *options).stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "hush", "strong": 1, "weak": 0}', "rows.jsonl:1: there is no tier 'strong' among eu, us; name"),
        ('{"text": "hush", "outcomes": {"eu": 5}}', "rows.jsonl:1: Expected `float` <= 1"),
        ('{"text": "hush"}', "a row needs"),
        ("hush", "rows.jsonl:1: not JSON"),
        ('{"text": "hush", "outcomes": {"eu": true}}', "training takes at least 20"),
    ],
)
def test_a_bad_file_is_explained_without_its_text(tmp_path, line, message):
    result = train_from(tmp_path, [line], "--layout", 1)
    assert result.exit_code == 1
    assert message in result.stderr
    assert "hush" not in result.output
    assert not (tmp_path / "out").exists()
