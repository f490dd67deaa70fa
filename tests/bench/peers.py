"""The peers that Python drives: peers.py JOB URL PATH ROWS [MORE]..."""

import hashlib
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

READERS = 4


def connectorx_import(url: str, path: str, _rows: str, *statements: str) -> None:
    import connectorx
    import pyarrow.parquet

    table = connectorx.read_sql(url, list(statements), return_type="arrow")
    Path(path).mkdir()
    pyarrow.parquet.write_table(table, Path(path, "items.parquet"))


def spark_import(url: str, path: str, rows: str, kind: str, codec: str | None = None) -> None:
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.getOrCreate()
    properties = {"driver": "com.mysql.jdbc.Driver"}
    table = spark.read.jdbc(url, "items", "id", 1, int(rows), READERS, properties=properties)
    options = {"compression": codec} if codec else {}
    began = time.monotonic()
    table.where(f"id <= {rows}").write.save(path, kind, **options)
    if spark.sparkContext.master.startswith("spark://"):
        print(f"Read in {time.monotonic() - began:.2f} s")


def drain(url: str, _path: str, rows: str, *statements: str) -> None:
    """Receives rows in the binary protocol, and looks only at the last packet."""
    with ThreadPoolExecutor(READERS) as pool:
        numbers = list(pool.map(lambda sql: last_packet_number(url, sql), statements))
    # Each result has 14 packets besides its rows, and their numbers wrap.
    if sum(numbers) % 256 != (int(rows) + 14 * len(statements)) % 256:
        sys.exit("rows are missing")


def last_packet_number(url: str, sql: str) -> int:
    login = urlsplit(url)
    server = socket.create_connection((login.hostname, login.port))

    def send(number: int, payload: bytes) -> None:
        server.sendall((len(payload) | number << 24).to_bytes(4, "little") + payload)

    def digest(data: bytes) -> bytes:
        return hashlib.sha256(data).digest()

    greeting = server.recv(1024)[4:].split(b"\0", 1)[1]
    nonce, secret = greeting[4:12] + greeting[31:43], digest(str(login.password).encode())
    proof = bytes(a ^ b for a, b in zip(secret, digest(digest(secret) + nonce), strict=True))
    capabilities = (0x88201).to_bytes(4, "little") + bytes([0, 0, 0, 1, 45]) + bytes(23)
    send(1, capabilities + f"{login.username}\0 ".encode() + proof + b"caching_sha2_password\0")
    answer = b""
    while not answer.endswith(b"\0\0\0\2\0\0\0"):
        answer += server.recv(1024) or sys.exit("the login failed")
    # Prepare, execute and quit.
    for command in (b"\x16" + sql.encode(), b"\x17\1\0\0\0\0\1\0\0\0", b"\1"):
        send(0, command)
    buffer, tail = bytearray(256 << 10), b""
    while length := server.recv_into(buffer):
        tail = (tail + buffer[max(0, length - 9) : length])[-9:]
    return tail[3]


def spark_export(url: str, path: str, _rows: str) -> None:
    from pyspark.sql import SparkSession

    reader = SparkSession.builder.getOrCreate().read
    properties = {"driver": "com.mysql.jdbc.Driver"}
    schema = reader.jdbc(url, "copy", properties=properties).schema
    rows = reader.csv(path, schema=schema, nullValue="null")
    rows.write.jdbc(url + "&rewriteBatchedStatements=true", "copy", "append", properties)


def print_rows(_url: str, path: str, _rows: str) -> None:
    """An independent reading of Parquet files: each row's id, price and name."""
    import pyarrow.parquet

    for batch in pyarrow.parquet.read_table(path, columns=["id", "price", "name"]).to_batches():
        rows = zip(*(column.to_pylist() for column in batch.columns), strict=True)
        sys.stdout.writelines(f"{key}\t{price:.2f}\t{name}\n" for key, price, name in rows)


def print_ids(_url: str, path: str, _rows: str) -> None:
    import pyarrow.parquet

    ids = pyarrow.parquet.read_table(path, columns=["id"])["id"].to_pylist()
    sys.stdout.writelines(f"{key}\n" for key in ids)


JOBS = [connectorx_import, drain, spark_import, spark_export, print_ids, print_rows]
{job.__name__: job for job in JOBS}[sys.argv[1]](*sys.argv[2:])
