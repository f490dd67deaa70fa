"""Other programs read our files, show what they see, and write the rows again in their own way.

peers.py libraries|spark OURS THEIRS: each directory of OURS is named FORMAT-CODEC.
peers.py merged DIRECTORY: prints the columns id and v.
"""

import json
import sys
from pathlib import Path

SHOWN = ["flag", "big_u", "whole_u", "money", "wide", "day", "clock", "dt6", "v", "vb"]


def show(reader, directory, rows):
    rows = {int(row["id"]): row for row in rows}
    values = [rows[6][name] for name in SHOWN]
    texts = [v.hex() if isinstance(v, (bytes, bytearray)) else str(v) for v in values]
    print(reader, directory.name, len(rows), *texts, sep="|")


def parts(directory):
    return sorted(directory.glob("part-*"))


def libraries(ours, theirs):
    import fastavro
    import pandas
    import pyarrow
    import pyarrow.orc
    import pyarrow.parquet

    for directory in sorted(ours.glob("parquet-*")):
        table = pyarrow.parquet.read_table(directory)
        show("pyarrow", directory, table.to_pylist())
    pyarrow.parquet.write_table(table, theirs / "pyarrow.parquet", row_group_size=2)

    for directory in sorted(ours.glob("avro-*")):
        with parts(directory)[0].open("rb") as file:
            reader = fastavro.reader(file)
            rows, schema = list(reader), reader.writer_schema
        show("fastavro", directory, rows)
    with (theirs / "fastavro.avro").open("wb") as file:
        fastavro.writer(file, schema, rows, codec="deflate")

    with pyarrow.input_stream(parts(ours / "jsonl-zstd")[0]) as file:
        rows = [json.loads(line, parse_float=str) for line in file.read().splitlines()]
    assert rows[5]["big_u"] == 2**64 - 1 and rows[5]["vb"] == "AP8="
    with pyarrow.output_stream(theirs / "python.jsonl.zst") as file:
        file.write("".join(json.dumps(row) + "\n" for row in rows).encode())

    typed = pandas.read_csv(parts(ours / "csv-gzip")[0], engine="python")
    assert len(typed) == 6 and typed["v"][2] == 'it\'s "so"' and typed["body"][2] == "two\nlines"
    assert typed["money"][3] == 12.3 and typed["flag"][0] and typed["v"].isna()[4]
    frame = pandas.DataFrame(
        {"v": ['a,"b"\n', None], "id": [1, 2], "n": [7, None], "flag": [True, False]}
    )
    frame["at"] = pandas.to_datetime(["2020-01-02 03:04:05", None])
    frame.to_csv(theirs.with_name("pandas.csv"), index=False)
    frame.to_parquet(theirs.with_name("pandas.parquet"))

    many = pyarrow.table(
        {"id": range(300_000), "pad": [f"{n * 2654435761:x}" for n in range(300_000)]}
    )
    pyarrow.orc.write_table(many, theirs.with_name("many.orc"), stripe_size=1 << 19)
    assert pyarrow.orc.ORCFile(theirs.with_name("many.orc")).nstripes > 3


def merged(directory):
    import fastavro
    import pyarrow.parquet as pq

    for path in parts(directory):
        with open(path, "rb") as file:
            is_avro = path.suffix == ".avro"
            rows = fastavro.reader(file) if is_avro else pq.read_table(file).to_pylist()
            for row in rows:
                print(row["id"], row["v"], sep="\t")


def spark(ours, theirs):
    from pyspark.sql import SparkSession

    session = SparkSession.builder.getOrCreate()
    for directory in sorted([*ours.glob("avro-*"), *ours.glob("parquet-*")]):
        frame = session.read.format(directory.name.split("-")[0]).load(str(directory))
        show("spark", directory, [row.asDict() for row in frame.collect()])

    plain = session.read.text(str(ours / "jsonl-none"))
    for codec in ["gzip", "deflate", "bzip2", "snappy", "lz4"]:
        assert session.read.text(str(ours / f"jsonl-{codec}")).collect() == plain.collect()
        plain.write.text(str(theirs / f"jsonl-{codec}"), compression=codec)

    # As instants, which is what Spark's users have.
    for name in ["dt", "dt6", "ts"]:
        frame = frame.withColumn(name, frame[name].cast("timestamp"))
    session.conf.set("spark.sql.parquet.int96RebaseModeInWrite", "CORRECTED")
    frame.write.parquet(str(theirs / "spark-parquet"))
    frame.write.format("avro").save(str(theirs / "spark-avro"))
    frame.write.orc(str(theirs / "spark-orc"))


{"libraries": libraries, "merged": merged, "spark": spark}[sys.argv[1]](*map(Path, sys.argv[2:]))
