import re
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from decision.facts import Freshness
from routed_extproc.snapshots.status import ReloadComparison, Widening
from tests.support.browser import NARROW, WIDE, tab
from tests.support.service import PERSONAL
from tests.support.site import AWKWARD


def operator(browser, site, **options):
    return tab(browser, site.url, extra_http_headers={"authorization": "Bearer root-token"}, **options)


@pytest.fixture
def page(browser, site):
    with operator(browser, site) as page:
        yield page


def follow(page, target):
    with page.expect_navigation():
        target.click()


def test_signing_in_and_out_by_keyboard(browser, site):
    with tab(browser, site.url) as page:
        page.goto(f"/decisions/{site.ids.personal}")
        page.wait_for_selector("input[name=token]:focus")
        page.keyboard.type("acme-token")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert page.inner_text("h1").startswith("Routed to eu (EU) because the request carries personal data")
        assert page.evaluate("document.cookie") == ""
        page.keyboard.press("Tab")
        assert page.inner_text(":focus") == "Skip to the content"
        with page.expect_navigation():
            page.get_by_role("button", name="Sign out").press("Enter")
        page.goto("/")
        assert page.inner_text("h1") == "Sign in"


def test_the_overview_counts_traffic_and_leads_to_it(page):
    page.goto("/?period=7d&tenant=acme")
    assert page.locator(".figures dd:first-of-type").all_inner_texts()[:4] == ["7", "0", "2", "1"]
    chart = page.locator("section", has_text="Requests by tier")
    assert [" ".join(text.split()) for text in chart.locator(".legend li").all_inner_texts()] == [
        "eu 2",
        "us 4",
        "blocked 1",
    ]
    heights = chart.locator(".chart rect").evaluate_all("bars => bars.map(bar => bar.getBBox().height)")
    assert sum(heights) / min(heights) == pytest.approx(7, abs=0.05)
    follow(page, page.locator("#destinations tr", has_text="personal").get_by_role("link").last)
    assert page.locator("tbody tr").count() == 2


def test_filtering_and_paging(page):
    page.goto("/decisions")
    page.get_by_label("Outcome").select_option("Routed")
    page.get_by_text("More filters").click()
    page.get_by_label("Instance").fill("i1")
    follow(page, page.get_by_role("button", name="Filter"))
    assert page.locator("td[data-label=step]").all_inner_texts() == ["work", "plan", "greet"]
    page.goto(f"{page.url}&limit=2")
    follow(page, page.get_by_role("link", name="Older"))
    assert page.locator("td[data-label=step]").all_inner_texts() == ["greet"]
    page.get_by_label("From").fill("last week")
    follow(page, page.get_by_role("button", name="Filter"))
    assert "ISO 8601" in page.get_by_role("alert").inner_text()
    assert page.get_by_label("Instance").input_value() == "i1"


def test_a_chain_can_be_followed_to_its_instance(page, site):
    page.goto("/decisions")
    page.get_by_label("Decision id").fill(f" {site.ids.claimant} ")
    follow(page, page.get_by_role("button", name="Open"))
    hops = [" ".join(text.split()) for text in page.locator("#chain li").all_inner_texts()]
    assert hops == [
        "boss · plan eu outcome unknown personal 1 of 2 ruled out",
        "work eu outcome unknown personal verified link 1 of 2 ruled out",
        "claim us outcome unknown claimed link",
    ]
    follow(page, page.get_by_role("link", name="work"))
    assert "inherits personal data" in page.inner_text("h1")
    follow(page, page.get_by_role("link", name="i1"))
    assert page.locator(".steps h2").all_inner_texts() == ["greet", "plan", "work"]


def test_the_top_of_a_chain_shows_every_hop_with_its_exclusions(page, site):
    page.goto(f"/decisions/{site.ids.personal}")
    assert page.locator("#chain .child .child a").all_inner_texts() == ["claim"]
    page.locator("#chain summary").first.press("Enter")
    assert "us · May not receive this data" in page.inner_text("#chain")


def test_names_stay_text_and_their_links_work(page, site):
    for kind in ("Session", "Instance"):
        page.goto(f"/decisions/{site.ids.awkward}")
        assert page.inner_text("main").count(AWKWARD) >= 6
        follow(page, page.locator(f"dt:text-is('{kind}') + dd a"))
        assert (page.inner_text("h1"), page.inner_text(".steps h2")) == (f"{kind} {AWKWARD}", AWKWARD)
    page.goto("/")
    page.get_by_label("Tenant").fill(AWKWARD)
    follow(page, page.get_by_role("button", name="Show"))
    follow(page, page.get_by_role("link", name="Decisions"))
    page.get_by_text("More filters").click()
    page.get_by_label("Step").fill(AWKWARD)
    follow(page, page.get_by_role("button", name="Filter"))
    assert page.get_by_label("Step").input_value() == page.inner_text("td[data-label=step]") == AWKWARD
    assert page.locator("script").count() == 0


def test_the_playground_keeps_the_text_in_the_form(page):
    page.goto("/playground")
    page.fill("textarea", PERSONAL)
    page.press("textarea", "Control+Enter")
    assert page.inner_text("#result h2.headline").startswith("Would be sent to eu (EU)")
    assert page.input_value("textarea") == PERSONAL
    page.get_by_role("button", name="Injection").click()
    page.wait_for_selector("#result .BLOCK")


def test_the_playground_shows_what_matched_as_text(browser, empty_site):
    address = '"<img src=x onerror=alert(1)>a"@' + "long" * 14 + ".org"
    with operator(browser, empty_site, viewport=NARROW) as page:
        page.goto("/playground")
        page.fill("textarea", f"Call +49 30 1234567 or mail {address} " + "a@b.org " * 120)
        page.press("textarea", "Control+Enter")
        first = page.locator("#matches li").first
        assert first.locator("code").inner_text() == address
        assert "Applies personal · confidence 1 · messages[0], string 3, characters 28–" in first.inner_text()
        assert (page.locator("#matches img").count(), page.locator("#matches li").count()) == (0, 100)
        assert "And 22 more" in page.inner_text("#matches")
        assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]


def test_on_a_phone_the_list_begins_on_the_first_screen_and_hides_no_filter_that_is_set(browser, site):
    with operator(browser, site, viewport=NARROW) as page:
        page.goto("/decisions")
        row = page.locator("tbody tr").first.bounding_box()
        assert row["y"] < 0.75 * NARROW["height"]
        page.goto("/decisions?sessionId=s1")
        assert page.get_by_label("Session").is_visible()


@pytest.mark.parametrize(("viewport", "scheme"), [(WIDE, "light"), (NARROW, "dark")])
def test_every_page_fits_and_follows_the_colour_scheme(browser, site, viewport, scheme):
    traces = (f"/decisions/{each}" for each in (site.ids.plain, site.ids.child, site.ids.blocked, site.ids.awkward))
    with operator(browser, site, viewport=viewport, color_scheme=scheme) as page:
        for path in ("/", "/?period=1y", "/decisions", "/session?id=s1", "/report", "/playground", "/sign-in", *traces):
            assert page.goto(path).ok
            assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"], path
        assert is_dark(page) == (scheme == "dark")
        page.emulate_media(media="print")
        assert not is_dark(page)
        assert not page.get_by_role("navigation").is_visible()


def is_dark(page):
    return int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 128


def test_empty_pages_say_what_to_do(browser, empty_site):
    said = {"/": "No traffic", "/decisions": "No decisions yet", "/session?id=x": "No decision names this session"}
    with operator(browser, empty_site) as page:
        for path, words in said.items():
            page.goto(path)
            assert words in page.inner_text(".empty")


def test_a_trace_shows_the_snapshot_s_age_and_feedback(browser, empty_site):
    record = empty_site.store.decide()
    later_id = record.id[:-1] + ("Z" if record.id[-1] != "Z" else "Y")
    aged = replace(record.decision, id=later_id, snapshot=Freshness(7, 3725, True))
    empty_site.store.put(replace(record, decision=aged))
    empty_site.post("/v1/feedback", json={"decisionId": aged.id, "outcome": {"success": False}, "source": AWKWARD})
    with operator(browser, empty_site) as page:
        page.goto(f"/decisions/{aged.id}")
        assert "Ruleset snapshot: 7 age=1h2m5s (degraded)" in page.inner_text("aside")
        assert "stale rules" in page.inner_text(".verdict")
        assert re.search(f"failed.*{re.escape(AWKWARD)}", page.inner_text("#feedback"), re.DOTALL)


def test_the_overview_warns_the_operator_alone_of_widenings_and_open_files(page, site, monkeypatch):
    now, serving = datetime.now(UTC), site.status.snapshot.hash
    widenings = (
        Widening(now, "sha256:b", serving, ReloadComparison(undecided="too much for rival")),
        Widening(now, "sha256:a", "sha256:b", ReloadComparison(("personal data reaches <rival>",))),
    )
    monkeypatch.setattr(site, "status", replace(site.status, widenings=widenings, waiting_for=("rival.yaml",)))
    page.goto("/")
    unjudged, widened = page.locator(".widening").all_inner_texts()
    assert re.search(r"could not be judged.*too much for rival", unjudged, re.S)
    assert re.search(r"let a data class reach more.*no longer serves.*personal data reaches <rival>", widened, re.S)
    assert "no longer serves" not in unjudged
    assert "rival.yaml" in page.locator("#waiting").inner_text()
    for path in ("/", "/api/org/-/routing"):
        own = site.get(path, "acme")
        assert (own.status_code, "rival" in own.text) == (200, False)
