"""The API and the pages on a loopback port, over a real store that the test fills."""

import asyncio
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import httpx
import uvicorn

from routed_extproc.serving.identity import Identity
from routed_extproc.serving.pipeline import Pipeline
from routed_extproc.snapshots.status import SnapshotStatus
from routed_extproc.web import feedback, pages, records, status
from routed_extproc.web.app import create_app
from routed_extproc.web.auth import Access
from routed_extproc.web.tokens import Principal, Tokens
from tests.support.certificates import Authority
from tests.support.records import Store, two_tiers
from tests.support.resources import snapshot_of
from tests.support.service import PATIENCE, as_yaml, eu_only_policy, eventually

TOKENS = {"root-token": Principal(), "acme-token": Principal("acme"), "rival-token": Principal("rival")}
SNAPSHOT = snapshot_of(as_yaml([*two_tiers(), eu_only_policy(tenants=["rival"])]))
# Printable, so the router accepts it as a name, and special in markup, templates, URLs and SQL.
AWKWARD = "../<script>alert(1)</script>\"'&x=%41#{{7*7}}?[red]"
# Any tenant's tiers and budgets.
_NO_LIVE_STATE = (lambda _: {}, lambda _: [])


@dataclass
class Site:
    store: Store
    url: str
    http: httpx.Client
    status: SnapshotStatus

    def get(self, path, who="root", **query):
        return self.http.get(path, params=query or None, headers=_bearer(who))

    def post(self, path, who="root", headers=None, **request):
        return self.http.post(path, headers={**_bearer(who), **(headers or {})}, **request)


def _bearer(who):
    return {"authorization": f"Bearer {who}-token"} if who else {}


async def _explained(pipeline, incoming):
    ruling = await pipeline.decide(incoming, Identity("header"))
    return ruling, await pipeline.matches(incoming, ruling)


@contextmanager
def running_site(folder, tokens=TOKENS, database_url=None, tls=False):
    authority = Authority() if tls else None
    with Store(folder, database_url, snapshot=SNAPSHOT) as store, socket.create_server(("127.0.0.1", 0)) as listener:
        url, pipeline, reader = (
            f"http{'s' * tls}://127.0.0.1:{listener.getsockname()[1]}",
            Pipeline(SNAPSHOT),
            store.reader,
        )
        trusted = authority.client_context() if tls else False
        with httpx.Client(base_url=url, timeout=PATIENCE, verify=trusted, trust_env=False) as http:
            site = Site(store, url, http, SnapshotStatus(SNAPSHOT, datetime.now(UTC)))
            reader.today = lambda: site.status.snapshot
            app = create_app(
                Access(Tokens(tokens), loopback_listener=True),
                public=[pages.routes(reader, lambda: site.status, partial(_explained, pipeline), *_NO_LIVE_STATE)],
                guarded=[
                    records.routes(reader, lambda tenant: status.rules_for(tenant, site.status)),
                    feedback.routes(reader),
                    status.routes(reader, lambda: site.status, *_NO_LIVE_STATE),
                ],
            )
            files = authority.issue(folder / "tls") if tls else None
            secure = {"ssl_certfile": files / "tls.crt", "ssl_keyfile": files / "tls.key"} if tls else {}
            config = uvicorn.Config(app, lifespan="off", log_config=None, access_log=False, ws="none", **secure)
            server = uvicorn.Server(config)
            thread = threading.Thread(target=asyncio.run, args=(server.serve([listener]),))
            thread.start()
            try:
                eventually(lambda: server.started)
                yield site
            finally:
                server.should_exit = server.force_exit = True
                thread.join()
