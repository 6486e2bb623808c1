"""What `routed serve` says, and how it exits, when it cannot start."""

import socket
import subprocess
import sys
import tempfile

import pytest
import typer.main
from typer.testing import CliRunner

from routed_extproc.cli.routed import main
from routed_extproc.gateway.options import GatewayOptions
from routed_extproc.ground.addresses import Address, ServeError
from routed_extproc.runtime import listeners
from routed_extproc.runtime.settings import Settings
from routed_extproc.serving.identity import Identity
from tests.support.resources import snapshot_of
from tests.support.service import KEYS, as_yaml, eu_only_policy, rules, run, tier


def refusal(service, *flags, environment=KEYS):
    result = run("routed", "serve", *service.arguments(*flags), environment=environment)
    assert result.returncode == 1, result.stderr
    assert "Traceback" not in result.stderr
    return result.stderr[result.stderr.index("error: ") :]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--http-addr", "8080"], "--http-addr"),
        (["--extproc-addr", "127.0.0.1:65535", "--workers", "2"], "start lower"),
        (["--workers", "0"], "workers"),
        (["--max-body-bytes", "0"], "max-body-bytes"),
        (["--upstream", "example.com"], "--upstream"),
        (["--mode", "inline", "--identity", "jwt", "--jwks", "keys.json"], "needs --jwt-issuer, --jwt-audience"),
        (["--identity", "key"], "need each other"),
        (["--caller-keys-file", "keys"], "need each other"),
        (["--jwks", "keys.json"], "add --identity jwt"),
    ],
)
def test_wrong_usage_exits_with_2(flags, complaint):
    result = CliRunner().invoke(main.app_for(""), ["serve", "--resources", "missing", *flags])
    assert result.exit_code == 2
    assert complaint in result.output


def test_every_flag_is_also_a_variable():
    serve = typer.main.get_command(main.app_for("")).commands["serve"]
    flags = {each.opts[0]: each.envvar for each in serve.params if each.opts[0].startswith("--")}
    assert flags["--max-body-bytes"] == "ROUTED_MAX_BODY_BYTES"
    assert flags == {flag: "ROUTED_" + flag[2:].upper().replace("-", "_") for flag in flags}


def test_resources_that_do_not_compile(service):
    service.file.write_text("\n\nkind: [")
    assert f"{service.file}:3" in refusal(service)


def test_identity_must_be_declared(service):
    service.write([*service.resources(), eu_only_policy(tenants=["hr"])])
    assert "--identity" in refusal(service)


def test_a_missing_provider_key(service):
    assert "US_KEY" in refusal(service, environment={"EU_KEY": "key"})


def test_missing_tls_files(service):
    assert "tls.crt" in refusal(service, "--tls-dir", service.folder)


def test_a_port_in_use(service):
    assert "Choose another --http-addr" in refusal(service, "--http-addr", f"127.0.0.1:{service.eu.port}")


@pytest.mark.parametrize(("field", "flag"), [("listen", "--listen"), ("extproc", "--extproc-addr")])
@pytest.mark.parametrize("kind", ["tcp", "unix"])
def test_an_address_in_use_is_never_taken_over(field, flag, kind):
    with tempfile.TemporaryDirectory() as folder:
        free = {"listen": Address(path=f"{folder}/listen"), "extproc": Address(path=f"{folder}/extproc")}
        with listeners.bind(free[field] if kind == "unix" else Address("127.0.0.1", 0), flag) as taken:
            address = free[field] if taken.family == socket.AF_UNIX else Address(*taken.getsockname())
            settings = Settings(GatewayOptions(**free | {field: address}), inline=True)
            with pytest.raises(ServeError, match=f"in use. Choose another {flag}"):
                listeners.check_free(settings)
        listeners.check_free(settings)


@pytest.mark.parametrize(
    ("host", "key", "more", "refused"),
    [
        ("0.0.0.0", "KEY", {}, True),
        ("0.0.0.0", "KEY", {"identity": Identity("header")}, True),
        ("0.0.0.0", "KEY", {"identity": Identity("jwt")}, False),
        ("0.0.0.0", "KEY", {"allow_anonymous": True}, False),
        ("0.0.0.0", None, {}, False),
        ("127.0.0.1", "KEY", {}, False),
    ],
)
def test_strangers_do_not_get_to_spend_provider_keys(host, key, more, refused):
    snapshot = snapshot_of(as_yaml([tier("eu", "http://127.0.0.1:1", eu=True, key=key), *rules()]))
    settings = Settings(GatewayOptions(listen=Address(host, 4000)), inline=True, **more)
    if refused:
        with pytest.raises(ServeError, match="--allow-anonymous"):
            settings.check(snapshot)
    else:
        settings.check(snapshot)


def test_a_worker_imports_no_compiler_and_no_web_framework():
    code = "import sys, routed_extproc.runtime.worker; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "grpc" in modules
    assert not modules & {"fastapi", "pydantic", "ruamel", "typer", "uvicorn", "decision.compiler"}


@pytest.mark.parametrize(
    ("arguments", "environment"), [(["--resources", "one", "two"], {}), ([], {"ROUTED_RESOURCES": "one:two"})]
)
def test_several_resource_paths(arguments, environment):
    complaints = run("routed", "serve", *arguments, environment=environment).stderr
    assert "\none: error" in complaints
    assert "\ntwo: error" in complaints
