"""Typed messages between the supervisor and a worker, over a socket pair that no other process can reach."""

import asyncio
import os
import socket
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import msgspec

Sent = TypeVar("Sent")
Received = TypeVar("Received")

_LENGTH_BYTES = 4


class Channel(Generic[Sent, Received]):
    """Raises `ConnectionError` once the other end is gone."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, received: Any) -> None:
        self._reader = reader
        self._writer = writer
        self._decoder: msgspec.msgpack.Decoder[Received] = msgspec.msgpack.Decoder(received, dec_hook=_decode_path)

    @classmethod
    async def over(cls, end: socket.socket, received: Any) -> Self:
        return cls(*await asyncio.open_unix_connection(sock=end), received)

    async def send(self, message: Sent) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError
        payload = msgspec.msgpack.encode(message, enc_hook=os.fspath)
        self._writer.write(len(payload).to_bytes(_LENGTH_BYTES) + payload)
        await self._writer.drain()

    async def receive(self) -> Received:
        try:
            length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
            return self._decoder.decode(await self._reader.readexactly(length))
        except asyncio.IncompleteReadError:
            raise ConnectionResetError from None

    def close(self) -> None:
        self._writer.close()


def _decode_path(kind: type, value: str) -> Path:
    if kind is not Path:
        raise NotImplementedError(kind)
    return Path(value)
