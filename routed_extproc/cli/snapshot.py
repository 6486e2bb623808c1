"""`routedctl snapshot`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from routed_extproc.cli import options
from routed_extproc.cli.console import (
    AsJson,
    OptionalResources,
    ResourceArguments,
    fail,
    failing_on,
    print_json,
    printable,
    resource_paths,
)
from routed_extproc.cli.publishing import Audience, EarlierKeys, ResignSeconds
from routed_extproc.cli.stores import state_dir
from routed_extproc.snapshots import defaults, envelope, keys, storage
from routed_extproc.snapshots.ageing import AgeLimits
from routed_extproc.snapshots.errors import SnapshotError

app = typer.Typer(name="snapshot", help="Sign, verify and publish snapshots for a fleet.")

PrivateKey = Annotated[Path, typer.Option("--key", help=f"The {keys.PRIVATE_FILE} to sign with.")]


@app.command()
def keygen(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help=f"The folder for {keys.PRIVATE_FILE} and {keys.PUBLIC_FILE}.")
    ],
    as_json: AsJson = False,
) -> None:
    """Make a key pair. Existing keys are never overwritten."""
    with failing_on(SnapshotError):
        key_id = keys.key_id(keys.generate(out))
    private, public = str(out / keys.PRIVATE_FILE), str(out / keys.PUBLIC_FILE)
    if as_json:
        print_json({"keyId": key_id, "privateKey": private, "publicKey": public})
    else:
        print(printable(f"key {key_id}\n{private}: keep it secret; the publisher signs with it"))
        print(printable(f"{public}: give it to the routers, as --snapshot-key"))


@app.command()
def sign(
    key: PrivateKey,
    revision: Annotated[
        int,
        typer.Option(metavar="N", help="Higher than any before, for new content.", min=0, max=envelope.MAX_REVISION),
    ],
    out: Annotated[Path, typer.Option(help="The file to write. An earlier snapshot there is replaced in one step.")],
    resources: OptionalResources = None,
    arguments: ResourceArguments = None,
    audience: Audience = defaults.AUDIENCE,
    as_json: AsJson = False,
) -> None:
    """Compile resources, and sign the snapshot with the present time."""
    from routed_extproc.cli.resources import load_snapshot
    from routed_extproc.snapshots.looks import whole

    with failing_on(SnapshotError):
        private_key = keys.load_private(key)
        if out.is_file() and (existing := storage.read_file(out)) and not envelope.is_envelope(existing):
            fail(f"{out} exists and is not a signed snapshot; choose another --out")
        with whole(paths := resource_paths(resources, arguments)):
            snapshot = load_snapshot(paths)
        signed = envelope.sign(snapshot, private_key, revision, audience, time.time())
        storage.write_file(out, signed.data, mode=0o644)
    _describe("signed", signed, as_json)


@app.command()
def verify(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A signed snapshot.")],
    key: Annotated[list[Path], typer.Option(help=f"A {keys.PUBLIC_FILE} to trust. Repeatable.")],
    audience: Audience = defaults.AUDIENCE,
    as_json: AsJson = False,
) -> None:
    """Check a snapshot's signature, content, audience and date, and print its age."""
    with failing_on(SnapshotError):
        trusted, data = keys.load_public(key), storage.read_file(file)
    try:
        signed = envelope.verify(data, trusted, audience)
        signed.check_date(time.time())
    except SnapshotError as error:
        if as_json:
            print_json({"valid": False, "error": str(error)})
        fail(f"{file}: {error}")
    _describe("valid", signed, as_json)


@app.command()
def serve(
    key: PrivateKey,
    resources: OptionalResources = None,
    arguments: ResourceArguments = None,
    listen: Annotated[str, typer.Option(metavar="ADDR", help="Where routers connect.")] = defaults.PUBLISHER_ADDRESS,
    audience: Audience = defaults.AUDIENCE,
    resign_seconds: ResignSeconds = defaults.RESIGN_SECONDS,
    earlier_key: EarlierKeys = None,
    state: Annotated[
        Path | None, typer.Option("--state-dir", help="Keeps the last snapshot.", show_default="~/.local/state/routed")
    ] = None,
    tls_dir: Annotated[Path | None, typer.Option(help="Holds tls.crt and tls.key.")] = None,
) -> None:
    """Publish resources at /snapshot as they change, and sign them again regularly."""
    from routed_extproc.ground.addresses import ServeError
    from routed_extproc.publisher.from_files import FilePublisher
    from routed_extproc.publisher.publishing import Signer
    from routed_extproc.runtime.running import run_until_signal
    from routed_extproc.telemetry import logs

    address, paths = options.address(listen, "--listen"), resource_paths(resources, arguments)
    logs.configure("publisher")
    with failing_on(SnapshotError, ServeError):
        signer = Signer.load(key, earlier_key or (), audience)
        publisher = FilePublisher(paths, signer, state_dir(state).path, resign_seconds)
        run_until_signal(publisher.serve(address, tls_dir), SnapshotError)


def _describe(verdict: str, signed: envelope.Signed, as_json: bool) -> None:
    age = signed.lease(AgeLimits()).freshness(time.time()).age_seconds
    facts = {
        "revision": signed.revision,
        "snapshotHash": signed.snapshot.hash,
        "issuedAt": signed.issued_at.isoformat(timespec="seconds"),
        "ageSeconds": age,
        "audience": signed.audience,
        "keyId": signed.key_id,
    }
    if as_json:
        print_json({"valid": True, **facts})
    else:
        print(verdict, *(printable(f"{name}: {value}") for name, value in facts.items()), sep="\n")
