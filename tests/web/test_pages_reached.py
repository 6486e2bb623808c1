"""How people reach the pages. The site is as a fleet runs it: on PostgreSQL, over HTTPS, behind the sign-in."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from routed_extproc.web.pages.signin import COOKIE
from tests.support.browser import tab
from tests.support.service import PERSONAL
from tests.support.site import running_site


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, postgres):
    with running_site(tmp_path_factory.mktemp("fleet"), database_url=postgres.new_database(), tls=True) as site:
        site.id = site.store.decide(PERSONAL, tenant="acme", session="(s1)", step="plan").id
        for number in range(1, 104):
            site.store.decide(tenant="acme", session="long", step=f"n{number}")
        site.store.decide(tenant="rival", session="long")
        yield site


@pytest.fixture(scope="module")
def page(browser, fleet):
    with tab(browser, fleet.url, ["http://localhost:"], ignore_https_errors=True) as page:
        page.goto("/")
        sign_in(page)
        yield page


def follow(page, role, name, which=0):
    with page.expect_navigation() as arrival:
        page.get_by_role(role, name=name).nth(which).click()
    return arrival.value


def sign_in(page):
    page.get_by_label("API token").fill("acme-token")
    follow(page, "button", "Sign in")


@contextmanager
def another_site(html):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(f"HTTP/1.0 200 OK\r\ncontent-type: text/html\r\n\r\n{html}".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://localhost:{server.server_port}/"
        finally:
            server.shutdown()


def test_the_cookie_and_the_forms_work_over_https(page, fleet):
    def cookies():
        return {each["name"]: (each["secure"], each["httpOnly"]) for each in page.context.cookies()}

    assert cookies()[COOKIE] == (True, True)
    page.goto("/")
    assert page.locator(".figures dd").first.inner_text() == "104"
    page.goto("/decisions")
    page.get_by_text("More filters").click()
    page.get_by_label("Step").fill("plan")
    follow(page, "button", "Filter")
    assert page.locator("td[data-label=step]").all_inner_texts() == ["plan"]
    page.goto("/playground")
    page.fill("textarea", PERSONAL)
    page.press("textarea", "Control+Enter")
    assert page.inner_text("#result h2.headline").startswith("Would be sent to eu (EU)")
    follow(page, "button", "Sign out")
    assert COOKIE not in cookies()
    page.goto(f"/decisions/{fleet.id}")
    sign_in(page)
    assert "personal data" in page.inner_text("h1")


def test_an_id_is_found_whatever_was_copied_with_it(page, fleet):
    page.goto("/decisions")
    page.get_by_label("Decision id").fill(f"“{fleet.id.lower()}”.")
    follow(page, "button", "Open")
    assert page.url == f"{fleet.url}/decisions/{fleet.id}"
    assert page.goto(f"{page.url}).").ok
    page.goto('/session?id="(s1)".')
    assert (page.inner_text("h1"), page.inner_text(".steps h2")) == ("Session (s1)", "plan")
    for pasted in ('"id": "{}",', "_{}_", "\u200b`{}`", "https://r.example/decisions/{}/json", "%22{}%22", "\\n{}"):
        assert fleet.get("/find", id=pasted.format(fleet.id)).headers["location"] == f"/decisions/{fleet.id}"
    refused = (f"{fleet.id}0", fleet.id[:-1], f"{fleet.id} {'0' * 26}")
    assert [fleet.get("/find", id=each).status_code for each in refused] == [404, 404, 400]


def test_a_long_session_is_numbered_throughout_and_leads_both_ways(page):
    page.goto("/session?id=long")
    for name, first, count in (("Later", 51, 50), ("Last", 101, 3), ("Earlier", 51, 50), ("Earlier", 1, 50)):
        follow(page, "link", f"{name} steps", which=1)  # at the foot
        steps = page.locator(".steps > li")
        drawn = steps.first.evaluate("step => getComputedStyle(step, '::before').content")
        assert (drawn, page.inner_text(".steps h2"), steps.count()) == (f'"{first}"', f"n{first}", count)
        assert f"steps {first} to {first + count - 1} of 103" in page.inner_text("main")


def test_another_site_can_link_to_a_page_and_do_no_more(page, fleet, browser, tmp_path):
    def visit(page, url):
        form = f'<form method="post" action="{url}/playground"><button name="request" value="Hi">Post</button></form>'
        links = f'<a href="{url}/decisions">Page</a> <a href="{url}/api/org/-/routing">API</a>'
        statuses = []
        with another_site(links + form) as elsewhere:
            for role, name in (("link", "Page"), ("link", "API"), ("button", "Post")):
                page.goto(elsewhere)
                answer = follow(page, role, name)
                statuses.append("sign in" if "/sign-in" in answer.url else answer.status)
        return statuses

    assert visit(page, fleet.url) == [200, 401, "sign in"]
    with running_site(tmp_path, tokens={}) as site, tab(browser, site.url, ["http://localhost:"]) as tokenless:
        assert visit(tokenless, site.url) == [200, 403, 403]
        link = {"sec-fetch-site": "cross-site", "sec-fetch-mode": "navigate", "sec-fetch-dest": "document"}
        for unlike in ({"host": "rebound.example"}, {"sec-fetch-dest": "iframe"}, {"sec-fetch-mode": "no-cors"}):
            assert site.http.get("/", headers=link | unlike).status_code == 403


def test_an_unknown_address_is_a_page_for_a_browser_and_json_for_the_api(page, fleet):
    for path, status in (("/decisons", 404), ("/decisions/a/b", 404), ("/sign-out", 405)):
        answer = page.goto(path)
        assert (answer.status, page.get_by_role("alert").inner_text()) == (status, "There is no page at this address.")
        assert "content-security-policy" in answer.headers
        assert fleet.get(path).json()["type"] == "error"
    assert page.goto("/api/nothing").json()["error"]["code"] == "routed_not_found"
