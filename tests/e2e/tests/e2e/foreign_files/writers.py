"""Writes test files with other programs' libraries, in the current directory.

Usage: writers.py spark|hive-parquet|nanoseconds|copies|checksums
"""

import itertools
import random
import sys
import zlib
from contextlib import suppress
from pathlib import Path

TIMES = [
    "1000-01-01 00:00:00.000000",
    "1582-10-04 12:00:00.000000",
    "1850-06-01 12:00:00.123456",
    "1900-06-01 12:00:00.000000",
    "1969-12-31 20:00:00.500000",
    "1970-01-01 03:00:00.500000",
    "2020-07-01 12:00:00.000000",
    "2100-05-05 12:34:56.100000",
    "9999-07-01 12:00:00.000000",
]


def write_spark_times():
    """Writes TIMES in several zones, and lists each directory with the zone to export it in."""
    from pyspark.sql import SparkSession

    session = SparkSession.builder.getOrCreate()
    java_zones = session._jvm.java.util.TimeZone
    directories = []

    def write_times(file_format, zone, export_zone, options):
        java_zones.setDefault(java_zones.getTimeZone(zone))
        session.conf.set("spark.sql.session.timeZone", zone)
        for key, value in options.items():
            session.conf.set(f"spark.sql.{file_format}.{key}", value)
        values = ", ".join(f"({index}, '{time}')" for index, time in enumerate(TIMES))
        frame = session.sql(
            "SELECT id, DATE(text) day, TIMESTAMP(text) at, CAST(text AS TIMESTAMP_NTZ) ntz"
            f" FROM VALUES {values} AS t(id, text)"
        )
        directory = f"{file_format}{len(directories)}"
        frame.coalesce(1).write.format(file_format).save(directory)
        directories.append(f"{directory} {export_zone}\n")

    for zone in ["Asia/Shanghai", "GMT+08:00", "America/Los_Angeles", "PST", "Australia/Sydney"]:
        write_times("orc", zone, "Europe/Paris", {})
    for mode in ["LEGACY", "CORRECTED"]:
        options = {"datetimeRebaseModeInWrite": mode}
        write_times("avro", "Asia/Shanghai", "Asia/Shanghai", options)
        for stored_type in ["INT96", "TIMESTAMP_MICROS"]:
            options |= {"int96RebaseModeInWrite": mode, "outputTimestampType": stored_type}
            write_times("parquet", "America/Los_Angeles", "America/Los_Angeles", options)

    Path("directories.txt").write_text("".join(directories))
    rows = (f"{index}\t{time[:10]}\t{time}\t{time}\n" for index, time in enumerate(TIMES))
    Path("expected.tsv").write_text("".join(rows))


def write_hive_parquet():
    """Writes random days and instants from the year 1000 on, with each set of Hive 4's keys."""
    import pyarrow as pa
    from pyarrow import parquet

    generator = random.Random(1)
    day_ranges = [(-354_000, -142_000), (-141_000, -25_567), (-25_567, 2_500_000)] * 10
    zones = ["UTC", "Asia/Shanghai", "America/Los_Angeles"]
    settings = itertools.product(zones, ["true", "false"], ["true", "false"])
    Path("times").mkdir()
    for index, (zone, is_proleptic, is_legacy) in enumerate(settings):
        days = [generator.randrange(*day_range) for day_range in day_ranges]
        seconds = [day * 86_400 + generator.randrange(86_400) for day in days]
        columns = {
            "id": pa.array(range(index * len(days), (index + 1) * len(days)), pa.int32()),
            "day": pa.array(days, pa.date32()),
            "at": pa.array(seconds, pa.timestamp("s")),
        }
        metadata = {
            "writer.time.zone": zone,
            "writer.date.proleptic": is_proleptic,
            "writer.zone.conversion.legacy": is_legacy,
        }
        path = Path(f"times/{index}")
        table = pa.table(columns, metadata=metadata)
        parquet.write_table(table, path, use_deprecated_int96_timestamps=True)
        # Hive converts only the timestamps of its own library.
        path.write_bytes(path.read_bytes().replace(b"parquet-cpp-arrow", b"parquet-mr       "))


def write_nanoseconds():
    import pyarrow as pa
    from pyarrow import orc, parquet

    days = pa.array(["1000-01-01", "9999-12-31", None, None]).cast(pa.date32())
    before_1970 = ["1960-01-01 00:00:00.5", "1960-01-01 00:00:00.000000999"]
    times = pa.array(["2200-07-01 12:00:00.123456789", *before_1970, None])
    table = pa.table({"id": [1, 2, 3, 4], "day": days, "at": times.cast(pa.timestamp("ns"))})
    orc.write_table(table, "nanoseconds.orc")
    orc.write_table(table, "version-0.11.orc", file_version="0.11", compression="zlib")
    parquet.write_table(table, "nanoseconds.parquet", use_deprecated_int96_timestamps=True)


def find_deflate_stream(data, prefix):
    """Returns the offset of the raw deflate stream in `data` whose output starts with `prefix`."""
    for offset in range(len(data)):
        with suppress(zlib.error):
            if zlib.decompressobj(-15).decompress(data[offset:]).startswith(prefix.encode()):
                return offset
    raise ValueError(f"no deflate stream starts with {prefix}")


def write_copies():
    """Copies the rows of `parquet-none` to ORC in every codec, and to other Parquet encodings."""
    from pyarrow import orc, parquet

    table = parquet.read_table("parquet-none")

    def create_path(directory):
        Path(directory).mkdir()
        return f"{directory}/part-0"

    for codec in ["uncompressed", "zlib", "snappy", "lz4", "zstd"]:
        path = create_path(f"orc-{codec}")
        orc.write_table(table, path, compression=codec, dictionary_key_size_threshold=0.5)
    offset = find_deflate_stream(Path("orc-zlib/part-0").read_bytes(), table["note"][0].as_py())
    Path("deflate-offset.txt").write_text(str(offset))
    parquet.write_table(table, create_path("pyarrow-plain"), compression="none")
    parquet.write_table(table, create_path("pyarrow-crc"), write_page_checksum=True)
    encodings = {"id": "DELTA_BINARY_PACKED", "label": "DELTA_BYTE_ARRAY"}
    parquet.write_table(
        table,
        create_path("pyarrow-delta"),
        compression="none",
        data_page_version="2.0",
        use_dictionary=False,
        column_encoding=encodings | {"note": "DELTA_LENGTH_BYTE_ARRAY"},
    )


def verify_checksums():
    """Prints each Parquet file's row count, and how many of its column chunks have a CRC."""
    import pyarrow as pa
    from pyarrow import parquet

    def has_checksum(original, chunk):
        damaged = bytearray(original)
        start = chunk.dictionary_page_offset or chunk.data_page_offset
        damaged[start + chunk.total_compressed_size - 1] ^= 1
        try:
            parquet.read_table(pa.BufferReader(damaged), page_checksum_verification=True)
        except OSError as error:
            return "CRC" in str(error)
        return False

    for path in sorted(Path().glob("*/part-*.parquet")):
        row_count = parquet.read_table(path, page_checksum_verification=True).num_rows
        footer = parquet.read_metadata(path)
        groups = map(footer.row_group, range(footer.num_row_groups))
        chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
        checksum_count = sum(has_checksum(path.read_bytes(), chunk) for chunk in chunks)
        print(path.parent, row_count, f"{checksum_count}/{len(chunks)}")


SUBCOMMANDS = {
    "spark": write_spark_times,
    "hive-parquet": write_hive_parquet,
    "nanoseconds": write_nanoseconds,
    "copies": write_copies,
    "checksums": verify_checksums,
}
SUBCOMMANDS[sys.argv[1]]()
