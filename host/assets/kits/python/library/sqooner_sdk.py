"""What Sqooner plugins in Python share: columns as lists of values, errors, and the log.

NULL is None. The other values are bool, int, float, Decimal, date, timedelta (for time),
datetime, str and bytes.
"""

import functools
import struct
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from decimal import Context, Decimal, Inexact
from itertools import accumulate, pairwise
from pathlib import PurePath
from typing import Any

from componentize_py_types import Err
from wit_world.imports import host, manifest, types

_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_EXACT = Context(prec=100, traps=[Inexact])

_CODES: dict[type, str] = {
    types.DataType_Int8: "b",
    types.DataType_Int16: "h",
    types.DataType_Int32: "i",
    types.DataType_Int64: "q",
    types.DataType_Uint8: "B",
    types.DataType_Uint16: "H",
    types.DataType_Uint32: "I",
    types.DataType_Uint64: "Q",
    types.DataType_Float32: "f",
    types.DataType_Float64: "d",
    types.DataType_Date: "i",
    types.DataType_Time: "q",
    types.DataType_Datetime: "q",
}

# From the stored number to the value, and back.
_CALENDAR: dict[type, tuple[Callable[[int], Any], Callable[[Any], int]]] = {
    types.DataType_Date: (
        lambda days: date.fromordinal(days + _EPOCH.toordinal()),
        lambda day: int(day.toordinal()) - _EPOCH.toordinal(),
    ),
    types.DataType_Time: (lambda micros: micros * _MICROSECOND, lambda time: time // _MICROSECOND),
    types.DataType_Datetime: (
        lambda micros: _EPOCH + micros * _MICROSECOND,
        lambda moment: (moment - _EPOCH) // _MICROSECOND,
    ),
}


def describe(
    name: str,
    version: str,
    kind: manifest.Kind,
    options: Mapping[str, str] | None = None,
    secrets: Sequence[str] = (),
) -> manifest.Description:
    """`options` are keys with their help. Users give `secrets` as env:VARIABLE or file:PATH."""
    helps = [
        manifest.OptionHelp(key, text, key in secrets) for key, text in (options or {}).items()
    ]
    return manifest.Description(name, version, [kind], helps)


def options(settings: Sequence[types.Setting]) -> dict[str, str]:
    """Each option's first value."""
    return {setting.key: setting.value for setting in reversed(settings)}


def log(message: str, level: host.Level = host.Level.INFO) -> None:
    host.log(level, message)


def failure(message: str) -> Exception:
    return Err(types.Error_Failure(message))


def bad_option(key: str, message: str) -> Exception:
    return Err(types.Error_BadOption(types.OptionError(key, message)))


def bad_row(row: int, column: int | None, message: str, hint: str | None = None) -> Exception:
    return Err(types.Error_BadRow(types.RowError(row, column, message, hint)))


def explain(error: Exception) -> str:
    """The exception, and the last place in the plugin's own code that it passed."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not PurePath(frame.filename).name.startswith("sqooner_")]
    place = "".join(f" at {PurePath(frame.filename).name}:{frame.lineno}" for frame in own[-1:])
    return f"{type(error).__name__}: {error}{place}"


def guarded[**P, R](method: Callable[P, R]) -> Callable[P, R]:
    """Makes any exception reach the user as the plugin's failure."""

    @functools.wraps(method)
    def call(*arguments: P.args, **named: P.kwargs) -> R:
        try:
            return method(*arguments, **named)
        except Err:
            raise
        except Exception as error:
            raise failure(explain(error)) from error

    return call


def read_rows(
    batch: types.Batch, data_types: Sequence[types.DataType]
) -> Iterator[tuple[Any, ...]]:
    pairs = zip(batch.columns, data_types, strict=True)
    columns = [read_column(column, data_type, batch.rows) for column, data_type in pairs]
    return zip(*columns, strict=True) if columns else iter([()] * batch.rows)


def read_column(column: types.Column, data_type: types.DataType, rows: int) -> list[Any]:
    data = column.values
    values: Sequence[Any]
    convert: Callable[[Any], Any] | None = None
    match data_type:
        case types.DataType_Boolean():
            values = _bits(data, rows)
        case types.DataType_Text() | types.DataType_Binary():
            offsets = struct.unpack_from(f"<{rows + 1}i", column.offsets)
            values = [data[start:end] for start, end in pairwise(offsets)]
            convert = bytes.decode if isinstance(data_type, types.DataType_Text) else None
        case types.DataType_Decimal(digits):
            width = _width(digits)
            cells = (data[row * width : (row + 1) * width] for row in range(rows))
            numbers = (int.from_bytes(cell, "little", signed=True) for cell in cells)
            values = [Decimal(number).scaleb(-digits.scale, _EXACT) for number in numbers]
        case _:
            values = struct.unpack_from(f"<{rows}{_CODES[type(data_type)]}", data)
            convert = _CALENDAR.get(type(data_type), (None, None))[0]
    if column.validity:
        pairs = zip(values, _bits(column.validity, rows), strict=True)
        values = [value if is_there else None for value, is_there in pairs]
    return (
        [value if value is None else convert(value) for value in values]
        if convert
        else list(values)
    )


def write_column(values: Sequence[Any], data_type: types.DataType) -> types.Column:
    """Raises if a value does not fit the type."""
    validity = _bitmap([value is not None for value in values]) if None in values else b""
    match data_type:
        case types.DataType_Boolean():
            if any(value not in (None, False, True) for value in values):
                raise TypeError("a boolean column takes True, False and None")
            return types.Column(validity, b"", _bitmap([bool(value) for value in values]))
        case types.DataType_Text() | types.DataType_Binary():
            if isinstance(data_type, types.DataType_Text):
                values = [value if value is None else str.encode(value) for value in values]
            cells = [b"" if value is None else value for value in values]
            offsets = struct.pack(f"<{len(cells) + 1}i", *accumulate(map(len, cells), initial=0))
            return types.Column(validity, offsets, b"".join(cells))
        case types.DataType_Decimal(digits):
            scaled = (Decimal(value or 0).scaleb(digits.scale, _EXACT) for value in values)
            numbers = (int(number.to_integral_exact(context=_EXACT)) for number in scaled)
            cells = [number.to_bytes(_width(digits), "little", signed=True) for number in numbers]
            return types.Column(validity, b"", b"".join(cells))
        case _:
            convert = _CALENDAR.get(type(data_type), (None, lambda number: number))[1]
            stored = [0 if value is None else convert(value) for value in values]
            code = f"<{len(stored)}{_CODES[type(data_type)]}"
            return types.Column(validity, b"", struct.pack(code, *stored))


def _width(digits: types.DecimalType) -> int:
    return 16 if digits.precision <= 38 else 32


def _bits(bitmap: bytes, count: int) -> list[bool]:
    return [bitmap[index >> 3] >> (index & 7) & 1 == 1 for index in range(count)]


def _bitmap(bits: Sequence[bool]) -> bytes:
    digits = "".join("1" if bit else "0" for bit in reversed(bits))
    return int(digits or "0", 2).to_bytes((len(bits) + 7) // 8, "little")
