"""What is measured. Each subject has an Envoy of its own in front, and all share one upstream."""

import os
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.speed import BenchmarkError, envoys, litellm_proxy, resources
from benchmarks.speed.bodies import PATH
from benchmarks.speed.envoys import free_address
from benchmarks.speed.processes import Family, running
from routed_extproc.demo.process import ServeProcess
from routed_extproc.gateway.bootstrap import static_config
from routed_extproc.gateway.common import Config
from routed_extproc.gateway.options import GatewayOptions

NAMES = ("envoy", "floor", "router", "stateless", "litellm")
_LOADING_SECONDS = 300
# About the router's pace in the mixed row. Unpaced, the floor takes so many large bodies that Envoy is the bottleneck.
_LARGE_BODY_SECONDS = 0.25


@dataclass(frozen=True)
class Subject:
    name: str
    url: str
    envoy: Family
    # None for Envoy alone.
    own: Family | None = None
    worker: psutil.Process | None = None
    # Given the number of requests just answered, returns once the work that they left behind is done.
    finish: Callable[[int], None] = lambda _: None


class Stage:
    """Starts subjects; `held` stops them."""

    def __init__(self, folder: Path, held: ExitStack, litellm: Path | None) -> None:
        if not shutil.which("wrk"):
            raise BenchmarkError("wrk is not on PATH. Install it: apt-get install wrk")
        self._folder, self._held, self._litellm = folder, held, litellm
        options = GatewayOptions(listen=free_address())
        self._upstream = f"http://{options.listen}"
        held.enter_context(envoys.envoy(envoys.answering(options), folder / "upstream.json", self._upstream))

    def start(self, name: str) -> Subject:
        options = GatewayOptions(listen=free_address(), extproc=free_address(), default_upstream=self._upstream)
        return getattr(self, f"_start_{name}")(options)

    def _behind_envoy(self, name: str, options: GatewayOptions, config: Config, probe: str = "/v1/models") -> Subject:
        url = f"http://{options.listen}"
        envoy = self._held.enter_context(envoys.envoy(config, self._folder / f"{name}-envoy.json", url + probe))
        return Subject(name, url + PATH, envoy)

    def _start_envoy(self, options: GatewayOptions) -> Subject:
        return self._behind_envoy("envoy", options, envoys.without_ext_proc(envoys.forwarding(options)))

    def _start_floor(self, options: GatewayOptions) -> Subject:
        return self._floor("floor", options)

    def _start_paced(self, options: GatewayOptions) -> Subject:
        return self._floor("paced", options, str(_LARGE_BODY_SECONDS))

    def _floor(self, name: str, options: GatewayOptions, *arguments: str) -> Subject:
        command = [sys.executable, "-m", f"{__package__}.floor", str(options.extproc), *arguments]
        own = self._held.enter_context(running(command, self._folder / f"{name}.log"))
        return replace(self._behind_envoy(name, options, envoys.forwarding(options)), own=own)

    def _start_router(self, options: GatewayOptions) -> Subject:
        return self._router("router", options, static_config(resources.snapshot(), options), {})

    def _start_stateless(self, options: GatewayOptions) -> Subject:
        config = envoys.without_outcomes(static_config(resources.snapshot(), options))
        paths = (Path(__file__).with_name("stateless"), os.environ.get("PYTHONPATH"))
        return self._router(
            "stateless", options, config, {"PYTHONPATH": os.pathsep.join(map(str, filter(None, paths)))}
        )

    def _router(self, name: str, options: GatewayOptions, config: Config, environment: dict[str, str]) -> Subject:
        file, http = self._folder / "resources.yaml", free_address()
        file.write_text(resources.resources())
        arguments = ["--resources", str(file), "--extproc-addr", str(options.extproc), "--http-addr", str(http)]
        environment |= {"XDG_STATE_HOME": str(self._folder / f"{name}-state")}
        serve = ServeProcess([*arguments, "--upstream", self._upstream], self._folder / f"{name}.log", environment)
        self._held.enter_context(serve)
        subject = self._behind_envoy(name, options, config)
        # A kept connection could be used just as the router closes it for being idle.
        client = httpx.Client(base_url=f"http://{http}", headers={"connection": "close"}, trust_env=False, timeout=60)
        api = self._held.enter_context(client)
        worker = psutil.Process(serve.events("worker started")[0]["pid"])
        print(f"{name}: the worker is process {worker.pid}", file=sys.stderr)
        return replace(subject, own=Family(serve.process.pid), worker=worker, finish=_Books(api).close)

    def _start_litellm(self, options: GatewayOptions) -> Subject:
        address = free_address()
        own = self._held.enter_context(litellm_proxy.proxy(self._litellm, self._folder, address, self._upstream))
        config = envoys.without_ext_proc(envoys.forwarding(replace(options, default_upstream=f"http://{address}")))
        return replace(self._behind_envoy("litellm", options, config, litellm_proxy.HEALTH), own=own)


class _Books:
    """Holds the router to its whole job, by its own metrics."""

    def __init__(self, api: httpx.Client) -> None:
        self._api = api
        self._answered = 0

    def close(self, answered: int) -> None:
        self._answered += answered
        deadline = time.monotonic() + _LOADING_SECONDS
        while (now := self._read())["backlog"]:
            if time.monotonic() > deadline:
                raise BenchmarkError("the records did not reach the database")
            time.sleep(0.25)
        if now["clean"] != self._answered or now["errors"]:
            raise BenchmarkError(
                f"of {self._answered} requests, {now['clean']:.0f} were routed with no data class, and the classifier "
                f"failed on {now['errors']:.0f}. The scan may have stopped early."
            )

    def _read(self) -> dict[str, float]:
        families = text_string_to_metric_families(self._api.get("/metrics").raise_for_status().text)
        samples = {family.name: family.samples for family in families}
        routed = [each for each in samples["routed_decisions"] if each.labels["outcome"] == "ROUTE"]
        return {
            "backlog": samples["routed_spool_backlog_bytes"][0].value,
            "clean": sum(each.value for each in routed if not each.labels["data_class"]),
            "errors": sum(each.value for each in samples["routed_classifier_errors"]),
        }
