"""Claims addresses, with errors that name the flag to change."""

import errno
import os
import socket
from contextlib import ExitStack
from pathlib import Path

from routed_extproc.ground.addresses import Address, ServeError
from routed_extproc.runtime.settings import Settings


def bind(address: Address, flag: str) -> socket.socket:
    try:
        if address.path:
            _remove_stale_socket(Path(address.path))
            return socket.create_server(address.path, family=socket.AF_UNIX)
        family, *_, target = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(target, family=family, dualstack_ipv6=address.host == "::")
    except (OSError, UnicodeError) as error:
        code = getattr(error, "errno", None) or 0
        cause = os.strerror(code) if code > 0 else str(error)
        raise ServeError(f"cannot listen on {address}: {cause}. Choose another {flag}.") from None


def check_free(settings: Settings) -> None:
    """Checks that the workers' and Envoy's addresses are free. gRPC would silently take over a Unix socket in use."""
    gateway = settings.gateway
    wanted = [(gateway.extproc.for_worker(index), "--extproc-addr") for index in range(gateway.workers)]
    if settings.inline:
        wanted.append((gateway.listen, "--listen"))
    with ExitStack() as held:  # all at once, since they may collide with each other
        for address, flag in wanted:
            held.enter_context(bind(address, flag))
            if address.path:
                held.callback(Path(address.path).unlink)


def _remove_stale_socket(path: Path) -> None:
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink()
