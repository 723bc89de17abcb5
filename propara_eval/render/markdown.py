"""Tables as GitHub's Markdown."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from .table import Cell, Link, Table, one_line, sections_of

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# The characters that are markup anywhere in a line, and those that make GitHub add a link.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#@]|:(?=//|\w+:)|(?<=www)\.")
_LIST_MARKER = re.compile(r"^\d*(?=[.)] )|^(?=[-+])")


def to_markdown(
    tables: Sequence[Table],
    introductions: Mapping[str, str],
    *,
    images: Mapping[str, str] = {},
    is_aligned: bool = False,
) -> str:
    """`images` has, by section, the Markdown that follows its introduction.

    An aligned table also reads well as plain text: its columns line up, and links come last.
    """
    blocks = []
    for section, section_tables in sections_of(tables):
        if section:
            blocks.append(f"## {escape(section)}")
        if section in introductions:
            blocks.append(escape(introductions[section]))
        blocks.append(images.get(section, ""))
        for table in section_tables:
            heading = f"### {escape(table.title)}" if table.title else ""
            addresses = _addresses(table) if is_aligned else ""
            blocks += [heading, _grid(table, is_aligned), bullets(table.footer), addresses]
    return "\n\n".join(filter(None, blocks)) + "\n"


def bullets(lines: Sequence[str]) -> str:
    return "\n".join("- " + _LIST_MARKER.sub(r"\g<0>\\", escape(line)) for line in lines)


def image(description: str, file_name: str) -> str:
    return f"![{escape(description)}]({quote(file_name)})"


def escape(text: str) -> str:
    return _SPECIAL.sub(lambda match: _ENTITIES.get(match[0], f"\\{match[0]}"), one_line(text))


def _grid(table: Table, is_aligned: bool) -> str:
    columns = []
    for index, heading in enumerate(table.full_headings):
        cells = [_cell(row[index], table.digits, is_aligned) for row in table.rows]
        width = max(map(len, [escape(heading), *cells])) if is_aligned else 0
        dashes = "-" * max(width - 1, 2)
        is_right = table.is_right_aligned(index)
        pad, rule = (str.rjust, f"{dashes}:") if is_right else (str.ljust, f":{dashes}")
        width = len(rule) if is_aligned else 0
        columns.append([pad(text, width) for text in (escape(heading), rule, *cells)])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))


def _addresses(table: Table) -> str:
    links = (cell for row in table.rows for cell in row if isinstance(cell, Link))
    return "\n".join(dict.fromkeys(f"[{escape(link)}]: {link.address}" for link in links))


def _cell(cell: Cell, digits: int, is_plain: bool) -> str:
    if isinstance(cell, Link):
        return f"[{escape(cell)}]" if is_plain else f"[{escape(cell)}]({cell.address})"
    if isinstance(cell, str):
        return escape(cell)
    number, spread = cell.number(digits), cell.spread(digits)
    # A space that does not break keeps an interval on one line.
    spread = spread if is_plain else spread.replace(", ", ",\N{NO-BREAK SPACE}")
    spread = spread.replace("<", _ENTITIES["<"])
    return (f"**{number}**" if cell.is_best else number) + escape(cell.mark) + spread
