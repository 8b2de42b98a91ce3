"""Defines a queue, and puts and gets in units of work, with nothing but gRPC and generated stubs.

Usage: orders.py HOST:PORT DIRECTORY, where the directory holds ca.pem, admin.pem and admin.key.
"""

import sys
from pathlib import Path
from queue import SimpleQueue

import grpc
from ferrymq.v1 import admin_pb2, admin_pb2_grpc, client_pb2_grpc, object_pb2
from ferrymq.v1 import client_pb2 as client
from ferrymq.v1.message_pb2 import Descriptor, Destination, Error, Message

QUEUE = "PYTHON.ORDERS"
NO_MSG_AVAILABLE = 2033


class Refused(Exception):
    def __init__(self, error: Error) -> None:
        super().__init__(f"{error.reason} {error.reason_name}: {error.cause}. {error.remedy}")
        self.reason = error.reason


class Connection:
    """One stream. It waits for each reply, though requests may also be sent ahead."""

    def __init__(self, channel: grpc.Channel) -> None:
        self._outgoing: SimpleQueue[client.ClientFrame | None] = SimpleQueue()
        frames = client_pb2_grpc.MessagingStub(channel).Session(iter(self._outgoing.get, None))
        self._events = (event for frame in frames for event in frame.events)
        self.call(client.Request(hello=client.Hello(application="orders.py")))

    def call(self, request: client.Request) -> client.Reply:
        self._outgoing.put(client.ClientFrame(requests=[request]))
        reply: client.Reply = next(self._events).reply
        if reply.HasField("error"):
            raise Refused(reply.error)
        return reply

    def open(self, queue: str) -> int:
        wanted = client.Open(destination=Destination(queue=queue), output=True, input=client.INPUT_SHARED)
        return self.call(client.Request(open=wanted)).opened.handle

    def put(self, handle: int, text: str) -> None:
        message = Message(descriptor=Descriptor(persistent=True, format="MQSTR"), body=text.encode())
        self.call(client.Request(put=client.Put(handle=handle, message=message, syncpoint=True)))

    def get(self, handle: int) -> str | None:
        try:
            reply = self.call(client.Request(get=client.Get(handle=handle, syncpoint=client.SYNCPOINT_ALWAYS)))
        except Refused as refusal:
            if refusal.reason == NO_MSG_AVAILABLE:
                return None
            raise
        return reply.got.message.body.decode()

    def commit(self) -> None:
        self.call(client.Request(commit=client.Commit()))

    def disconnect(self) -> None:
        self.call(client.Request(disconnect=client.Disconnect()))
        self._outgoing.put(None)


def dial(address: str, keys: Path) -> grpc.Channel:
    authority, key, certificate = ((keys / name).read_bytes() for name in ("ca.pem", "admin.key", "admin.pem"))
    credentials = grpc.ssl_channel_credentials(authority, key, certificate)
    # Every queue manager's certificate has this name, wherever it runs.
    return grpc.secure_channel(address, credentials, [("grpc.ssl_target_name_override", "ferrymq")])


def main(address: str, keys: str) -> None:
    with dial(address, Path(keys)) as channel:
        definition = admin_pb2.DefineObjectRequest(type=object_pb2.OBJECT_TYPE_QLOCAL, name=QUEUE, replace=True)
        admin_pb2_grpc.AdminStub(channel).DefineObject(definition)

        connection = Connection(channel)
        orders = connection.open(QUEUE)
        for item in ("tea", "toast", "jam"):
            connection.put(orders, item)
        connection.commit()  # All three are on disk now.

        while (order := connection.get(orders)) is not None:
            print("got", order)
        connection.commit()  # Only now do they leave the queue.

        try:
            connection.open("NO.SUCH.QUEUE")
        except Refused as refusal:
            print(refusal)
        connection.disconnect()


if __name__ == "__main__":
    main(*sys.argv[1:])
