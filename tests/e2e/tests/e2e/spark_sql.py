"""spark_sql.py OUT STATEMENT...: writes each one's rows as JSON, with | between the values."""

import json
import sys
from pathlib import Path

from pyspark.sql import SparkSession

session = SparkSession.builder.getOrCreate()
results = [session.sql(statement).collect() for statement in sys.argv[2:]]
texts = [
    ["|".join("NULL" if value is None else str(value) for value in row) for row in rows]
    for rows in results
]
Path(sys.argv[1]).write_text(json.dumps(texts))
