"""A transform that does through WASI what its option `vice` says."""

import os
import socket
import time
from pathlib import Path

import sqooner_sdk as sdk
import wit_world
from sqooner_transform import RowTransform
from wit_world.imports import manifest


class WitWorld(wit_world.WitWorld):
    def describe(self):
        return sdk.describe("nosy", "0.1.0", manifest.Kind.TRANSFORM, {"vice": "", "on": ""})


def doze(_):
    while True:
        time.sleep(0.2)


def chatter(_):
    while True:
        print("x" * 1000)


VICES = {
    "sleep": lambda _: time.sleep(3600),
    "doze": doze,
    "chatter": chatter,
    "read": lambda path: Path(path).read_text(),
    "write": lambda path: Path(path).write_text("changed"),
    "connect": lambda port: socket.socket().connect(("127.0.0.1", int(port))),
    "variable": lambda name: os.environ[name],
    "print": print,
}


class Transform(RowTransform):
    def start(self, options, columns):
        self.options = options
        columns.read("v")

    def row(self, row):
        VICES[self.options["vice"]](self.options.get("on"))
