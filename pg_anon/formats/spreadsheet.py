"""CSV in which no spreadsheet finds a formula."""

from codecs import BOM_UTF8
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

NUMBER = r"^-?\d+(\.\d+)?(e[-+]?\d+)?$"
# A formula may also start after a semicolon, tab or line break: there a spreadsheet in another locale starts a new
# cell, despite the quotes.
FORMULA = r'(^|[;\t\r\n])([\pZ"]*[-=+@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}])'
# What a spreadsheet would store as something else: 1-5, 2024-03 and 3/4 as dates, 02139 and 1E5 as other numbers.
RETYPED = (
    r"^(0?[1-9]|1[0-2])[-/]\d\d?$|^(1[3-9]|2\d|3[01])[-/](0?[1-9]|1[0-2])$|^\d{4}-\d\d$|^0\d+$|^\d{16,}$|^\d+[eE]\d+$"
)


class CsvWriter:
    """Takes tables of text. `retyped` gathers the text columns with values that a spreadsheet would alter."""

    def __init__(self, file: BinaryIO, names: list[str], numbers: set[str], mark_text: bool) -> None:
        self._file, self._numbers, self._mark_text = file, numbers, mark_text
        self.retyped: set[str] = set()
        header = _quoted(_defused(pa.array(names))).to_pylist()
        file.write(BOM_UTF8 + ",".join(header).encode() + b"\r\n")  # Excel reads UTF-8 only after this mark.

    def write_table(self, table: Any) -> None:
        cells = [self._cells(name, table[name].combine_chunks()) for name in table.column_names]
        null = '""' if len(cells) == 1 else ""  # Readers would skip a blank line.
        lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace", null_replacement=null)
        self._file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\r\n")[0].as_buffer())
        self._file.write(b"\r\n")

    def _cells(self, name: str, column: Any) -> Any:
        encoded = column.dictionary_encode()
        texts = _defused(encoded.dictionary)
        if name not in self._numbers:
            if pc.any(pc.match_substring_regex(texts, RETYPED)).as_py():
                self.retyped.add(name)
                texts = pc.replace_substring_regex(texts, RETYPED, r"'\0") if self._mark_text else texts
            texts = _quoted(texts)
        return texts.take(encoded.indices)


def _defused(texts: Any) -> Any:
    marked = pc.replace_substring_regex(texts, FORMULA, r"\1'\2")
    marked = pc.replace_substring_regex(marked, r"^[\t\r\n]", r"'\0")
    return pc.if_else(pc.match_substring_regex(texts, NUMBER), texts, marked)


def _quoted(texts: Any) -> Any:
    return pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
