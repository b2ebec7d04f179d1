"""What a program is told when it asks for a method by PySpark's name, or misspells one."""

import difflib
import re

_SQL = 'sc.sql("SELECT … FROM t", t=dataset)'
# Beside the names that differ only in their case.
_OF_PYSPARK = {
    "textFile": "read_text",
    "binaryFiles": "read_files",
    "wholeTextFiles": "read_files",
    "accumulator": "counter",
    "createDataFrame": "parallelize",
    "stop": "close",
    "saveAsTextFile": "write_text",
    "getNumPartitions": "partitions",
    "toDebugString": "explain",
    "groupWith": "cogroup",
    "toLocalIterator": "a for loop over the dataset",
    "show": "print(dataset.take(20))",
    "head": "take",
    "limit": "take",
    "sort": "sort_by",
    "orderBy": "sort_by",
    "where": "filter",
    **dict.fromkeys(["select", "withColumn", "agg", "toDF", "createOrReplaceTempView"], _SQL),
}


def no_such(owner: object, called: str, name: str) -> AttributeError:
    """The error for `__getattr__` to raise."""
    advice = ""
    if name in _OF_PYSPARK:
        advice = f"; use {_OF_PYSPARK[name]}"
    elif not name.startswith("_"):
        public = [known for known in dir(owner) if not known.startswith("_")]
        snake = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
        if close := difflib.get_close_matches(snake, public, 1, 0.75):
            advice = f"; use {close[0]}" if close[0] == snake else f"; did you mean {close[0]}?"
    # Given no name of its own, Python would add a second guess.
    return AttributeError(f"{called} has no {name!r}{advice}", name=None, obj=type(None))
