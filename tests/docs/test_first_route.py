"""The README's quick start and the guide to a first route, as a reader follows them."""

import re
import shlex

import httpx

from tests.support.manual import block_with
from tests.support.service import CHAT, PATIENCE, PERSONAL, chat


def test_the_quick_start_routes_a_request(reader):
    *preparing, serving = re.findall(r"^routed.*", block_with("README.md", "routedctl init"), re.MULTILINE)
    reader.routedctl("\n".join(preparing))
    with reader.serving(serving), httpx.Client(timeout=PATIENCE, trust_env=False) as client:
        answer = client.post(f"http://{reader.listen}{CHAT}", json=chat(PERSONAL))
        assert reader.models_asked() == ["eu-large-model"]
        assert answer.headers["x-routed-decision-id"] in client.get(f"http://{reader.http}/decisions").text


def test_the_guide_leads_to_a_route_for_each_kind_of_data(guide, reader):
    def tiers_in(answers):
        return re.findall(r"^x-routed-tier: (\S+)", answers, re.MULTILINE)

    guide.step("python3 -m venv")  # tests/installed.py runs this one, which takes minutes
    reader.routedctl(guide.step("routedctl init"))
    reader.shell(guide.step("sed -i"))
    explained = reader.shell(guide.step("routedctl explain"))
    assert re.search(r"^valid.*\nROUTE.*IBAN.*eu-large +selected.*us-small +eliminated", explained, re.DOTALL)
    checked = reader.routedctl(guide.step("routedctl prove"))
    assert re.search(r"8 of 8 cases pass.*proved +personal data never leaves the EU", checked, re.DOTALL)

    with reader.serving(guide.step("routed serve")):
        curls = guide.step("curl")
        assert tiers_in(reader.shell(curls)) == ["us-small", "eu-large"]
        assert reader.models_asked() == ["my-us-model", "my-eu-model"]

        program = reader.moved(guide.step("import OpenAI"))
        assert reader.shell(f"python -c {shlex.quote(program)}") == "my-eu-model Hello from gateway.\n"
        assert [each.header("authorization") for each in reader.gateway.take()] == ["Bearer your-gateways-key"]

        rows = reader.routedctl(guide.step("decisions list"))
        assert re.findall(r"(?:eu-large|us-small) +\S+ +(\S+)", rows) == ["personal", "personal", "-"]

        without_gateway = reader.shell(curls.replace("curl", "curl -H 'X-Routed-Dry-Run: true'"))
        assert (tiers_in(without_gateway), reader.models_asked()) == (["us-small", "eu-large"], [])
