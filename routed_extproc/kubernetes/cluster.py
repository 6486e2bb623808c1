"""Everything that the operator asks of the API server."""

import asyncio
import base64
import gzip
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import httpx2
import msgspec
import yaml
from lightkube import ApiError, AsyncClient, ConfigError, KubeConfig
from lightkube.config.kubeconfig import SingleConfig
from lightkube.generic_resource import create_namespaced_resource
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources.core_v1 import ConfigMap, Namespace
from lightkube.types import PatchType

from routed_extproc.ground.kubernetes_names import GROUP, PLURALS, VERSION
from routed_extproc.kubernetes.objects import Object
from routed_extproc.snapshots.storage import MAX_BYTES

_MANAGER = "routed-operator"
_STORE_KEY = "snapshot.json.gz"
# A watch whose connection died silently is replaced after this long.
_WATCH_SECONDS = 300
_RESOURCES: dict[str, Any] = {
    kind: create_namespaced_resource(GROUP, VERSION, kind, plural) for kind, plural in PLURALS.items()
}


class ClusterError(Exception):
    """The API server was not reached, or refused."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Stored:
    """The published envelope, or no bytes before the first."""

    data: bytes
    version: str


def load_config(kubeconfig: Path | None) -> SingleConfig:
    """Without a file, the pod's service account. Never a personal configuration that happens to lie about."""
    try:
        config = (KubeConfig.from_file(kubeconfig) if kubeconfig else KubeConfig.from_service_account()).get()
    except (ConfigError, OSError, KeyError, TypeError, ValueError, AttributeError, yaml.YAMLError) as error:
        # A parser's message may quote a token.
        cause = str(error) if isinstance(error, ConfigError | OSError) else "it is not a whole kubeconfig"
        source = f"--kubeconfig {kubeconfig}" if kubeconfig else "a pod's service account, so pass --kubeconfig"
        raise ClusterError(f"cannot use {source}: {cause}") from None
    if config is None or config.user is None:
        raise ClusterError(f"cannot use --kubeconfig {kubeconfig}: its current context has no user")
    return config


class Cluster:
    """Every method raises `ClusterError`."""

    def __init__(self, config: SingleConfig, namespaces: Sequence[str], store: str) -> None:
        """`store` names the ConfigMap, in the configuration's own namespace, that holds what is published."""
        self.namespaces = namespaces
        self._store = store
        self._home = config.namespace
        with _translated("connect"):
            self._client: Any = AsyncClient(config, field_manager=_MANAGER)
            # Each watch holds a connection, and a client has only so many.
            self._watchers: dict[str, Any] = {namespace: AsyncClient(config) for namespace in namespaces}

    async def close(self) -> None:
        for client in (self._client, *self._watchers.values()):
            await client.close()

    async def resources(self) -> list[Object]:
        """Lists all resources, or raises. A partial list would still compile, and lack a rule."""
        found = await asyncio.gather(*map(self._resources_in, self.namespaces), return_exceptions=True)
        objects = []
        for each in found:
            if isinstance(each, BaseException):
                raise each
            objects += each
        return objects

    async def is_going(self, namespace: str) -> bool:
        """Whether the namespace is being deleted, or is not there."""
        try:
            with _translated(f"read the namespace {namespace}"):
                return bool((await self._client.get(Namespace, namespace)).metadata.deletionTimestamp)
        except ClusterError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return True
            raise

    async def watch(self, namespace: str, kind: str, changed: Callable[[], None]) -> None:
        """Lists, then watches for a while. A new status or label is no change."""
        client, resource = self._watchers[namespace], _RESOURCES[kind]
        with _translated(f"watch {PLURALS[kind]} in {namespace}"), suppress(TimeoutError):
            async with asyncio.timeout(_WATCH_SECONDS):
                listing = client.list(resource, namespace=namespace)
                known = {each["metadata"]["uid"]: each["metadata"]["generation"] async for each in listing}
                changed()
                events = client.watch(resource, namespace=namespace, resource_version=listing.resourceVersion)
                async for event, each in events:
                    uid, generation = each["metadata"]["uid"], each["metadata"]["generation"]
                    if event != "MODIFIED" or known.get(uid) != generation:
                        changed()
                    known[uid] = generation

    async def set_status(self, stored: Object, status: dict[str, Any]) -> bool:
        """False if the resource has changed since it was read."""
        metadata = stored["metadata"]
        patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
        resource, name, namespace = _RESOURCES[stored["kind"]].Status, metadata["name"], metadata["namespace"]
        return await _unless_overtaken(
            f"write the status of {namespace}/{name}",
            self._client.patch(resource, name, patch, namespace=namespace, patch_type=PatchType.MERGE),
        )

    async def read_store(self) -> Stored:
        with _translated(f"read the ConfigMap {self._home}/{self._store}"):
            try:
                return _stored(await self._client.get(ConfigMap, self._store))
            except ApiError as error:
                if error.status.code != HTTPStatus.NOT_FOUND:
                    raise
            # Unlike a plain creation, this one can be granted for one name, and is harmless if another replica wins.
            empty = ConfigMap(metadata=ObjectMeta(name=self._store))
            return _stored(await self._client.apply(empty, field_manager=f"{_MANAGER}-create"))

    async def write_store(self, before: Stored, data: bytes) -> bool:
        """False if another replica has written since `before` was read."""
        packed = base64.b64encode(gzip.compress(data)).decode()
        patch = {"metadata": {"resourceVersion": before.version}, "binaryData": {_STORE_KEY: packed}}
        return await _unless_overtaken(
            f"write the ConfigMap {self._home}/{self._store}",
            self._client.patch(ConfigMap, self._store, patch, patch_type=PatchType.MERGE),
        )

    async def watch_store(self, holds: Callable[[Stored], object]) -> None:
        """Reports what it holds, then each change, for a while."""
        with _translated(f"watch the ConfigMap {self._home}/{self._store}"), suppress(TimeoutError):
            async with asyncio.timeout(_WATCH_SECONDS):
                async for _, each in self._client.watch(ConfigMap, fields={"metadata.name": self._store}):
                    holds(_stored(each))

    async def _resources_in(self, namespace: str) -> list[Object]:
        try:
            with _translated(f"list the resources in {namespace}"):
                return [
                    dict(each)
                    for resource in _RESOURCES.values()
                    async for each in self._client.list(resource, namespace=namespace)
                ]
        except ClusterError as error:
            # Our role in a namespace is deleted along with it.
            if error.status == HTTPStatus.FORBIDDEN and await self.is_going(namespace):
                return []
            raise


def _stored(config_map: Any) -> Stored:
    packed = (config_map.binaryData or {}).get(_STORE_KEY, "")
    try:
        data = zlib.decompressobj(wbits=31).decompress(base64.b64decode(packed), MAX_BYTES)
    except zlib.error:
        data = b""
    return Stored(data, config_map.metadata.resourceVersion)


async def _unless_overtaken(action: str, request: Any) -> bool:
    try:
        with _translated(action):
            await request
    except ClusterError as error:
        if error.status in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
            return False
        raise
    return True


@contextmanager
def _translated(action: str) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        raise ClusterError(f"cannot {action}: {error.status.message}", error.status.code) from None
    except (httpx2.HTTPError, ConfigError, OSError, msgspec.DecodeError) as error:
        status = error.response.status_code if isinstance(error, httpx2.HTTPStatusError) else None
        raise ClusterError(f"cannot {action}: {status or str(error) or type(error).__name__}", status) from None
