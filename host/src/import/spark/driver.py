"""Hands each of Sqooner's orders to Spark as a task, and passes the answers back."""

import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Any, TextIO

from pyspark import SparkConf, SparkContext, SparkFiles


def serve(line: TextIO, client: socket.socket, spark: Any, settings: Any) -> None:
    for file in settings["files"]:
        spark.addFile(file)
    program, *arguments = settings["command"]
    # Executors have the files in their working directory, unless they are part of this process.
    place = SparkFiles.get(program) if spark._jsc.isLocal() else f"./{program}"
    turn = Lock()

    def run(number: int, order: str) -> None:
        try:
            # Through Java's interface, so that the workers need no Python. The default encoding
            # is that of the worker's locale.
            task = spark._jsc.parallelize([order], 1)
            answers = task.pipe([place, *arguments], {}, False, 8192, "UTF-8").collect()
            with turn:
                client.sendall(f"[{number},{answers[0]}]\n".encode())
        except Exception as error:  # noqa: BLE001 - the client would wait for ever
            print(error, flush=True)
            client.shutdown(socket.SHUT_RDWR)

    client.sendall(f"{spark.applicationId}\n".encode())
    # A job for each order keeps the database's readers within -m.
    pool = ThreadPoolExecutor(settings["readers"])
    jobs = [pool.submit(run, *order) for order in enumerate(json.loads(line.readline() or "[]"))]
    # The client closes the socket when it has all answers, has failed or is killed.
    line.read()
    for job in jobs:
        job.cancel()


def main() -> None:
    client = socket.socket(socket.AF_UNIX)
    client.connect(sys.argv[1])
    line = client.makefile("r", encoding="utf-8")
    settings = json.loads(line.readline())
    spark = SparkContext(conf=SparkConf().setAll(settings["secret"]))
    try:
        serve(line, client, spark, settings)
    finally:
        spark.stop()


main()
