"""Tables as LaTeX with booktabs. They compile with pdfLaTeX and no other package."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from ..core import __version__
from ..core.errors import InputError, quote
from .table import DOUBTED, QUOTED, SIGNIFICANT, TIED, Cell, Figure, Table, for_sharing, one_line
from .typesetting import (
    GREEK,
    Block,
    Layout,
    Part,
    Style,
    group_lines,
    heading_lines,
    lay_out,
    mark_in,
    paginate,
    spreads_of,
    width_of,
)


def _greek_name(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return name.capitalize() if letter.isupper() else name


_COMMANDS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*`"},
    **{letter: rf"$\{_greek_name(letter)}$" for letter in GREEK},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}",
    "–": "--", "—": "---", "±": r"$\pm$", "×": r"$\times$", "→": r"$\rightarrow$", "≤": r"$\leq$",
    "†": r"$^\dagger$", "≠": r"$\neq$", "≈": r"$\approx$", "≥": r"$\geq$", "…": r"\dots{}",
    "‡": r"$^\ddagger$", "§": r"\S{}",
    "\u2018": "`", "\u2019": "'", "“": "``", "”": "''",
}  # fmt: skip
_MARKS = {QUOTED: r"$^\dagger$", DOUBTED: r"$^\ddagger$", SIGNIFICANT: "$^*$", TIED: r"$^\approx$"}
# The accents that LaTeX's default font encoding has.
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c]|[Cc]\u0327|[ßæÆøØłŁ]")
_LABEL = re.compile(r"[A-Za-z0-9:_./+ -]+")
# A word of a caption that is wider than this may be broken, as a path must be.
_LONGEST_WORD = 110.0
_CAPTION_EM = 11.0
_SCORER = f"Scored with propara-eval {__version__}."


def to_latex(tables: Sequence[Table], introductions: Mapping[str, str], label: str = "") -> str:
    if label and not _LABEL.fullmatch(label):
        raise InputError(f"LaTeX cannot take the label {quote(label)}. Use one like tab:results.")
    blocks = ["% Needs \\usepackage{booktabs}."]
    for table in map(for_sharing, tables):
        titles = (_as_sentence(title) for title in (table.section, table.title) if title)
        caption = _prose([*titles, introductions.get(table.section, "")])
        notes = _prose([*table.notes, _SCORER if table.signatures else ""])
        ending = [
            *([rf"\par\smallskip{{\footnotesize\raggedright {notes}\par}}"] if notes else []),
            rf"\caption{{{caption}}}",
            *([rf"\label{{{label}}}"] if label else []),
        ]
        layout = lay_out(table)
        first, *others = paginate(table, layout)
        comments = "".join(f"% {one_line(signature)}\n" for signature in table.signatures)
        blocks.append(comments + _float(table, layout, first, ending))
        continued = [rf"\caption{{{_prose([_as_sentence(table.title), 'Continued.'])}}}"]
        blocks += (_float(table, layout, page, continued) for page in others)
    return "\n\n".join(blocks) + "\n"


def _float(table: Table, layout: Layout, page: Sequence[Block], ending: Sequence[str]) -> str:
    environment, style = "table*" if layout.is_page_wide else "table", layout.style
    tabulars = ("\n".join(_tabular(table, block, style)) for block in page)
    lines = [
        rf"\begin{{{environment}}}[t]",
        rf"\centering\{style.size}\setlength{{\tabcolsep}}{{{style.padding}pt}}",
        "\n\\par\\medskip\n".join(tabulars),
        *ending,
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines)


def escape(text: str) -> str:
    # Put {} between two hyphens, which LaTeX would otherwise join into a dash.
    parts = re.split("(?<=-)(?=-)", unicodedata.normalize("NFC", one_line(text)))
    return "{}".join("".join(map(_character, part)) for part in parts)


def _character(character: str) -> str:
    if character.isascii() or character in _COMMANDS:
        return _COMMANDS.get(character, character)
    if character < "\u0180" and _ACCENTED.fullmatch(unicodedata.normalize("NFD", character)):
        return character
    return f"(U+{ord(character):04X})"  # pdfLaTeX would stop at the character itself.


def _as_sentence(title: str) -> str:
    return title if title.rstrip().endswith((".", "?", "!")) else f"{title}."


def _prose(sentences: Sequence[str]) -> str:
    return _breakable(" ".join(filter(None, sentences)), _LONGEST_WORD, _CAPTION_EM)


def _breakable(text: str, width: float, em: float) -> str:
    """Escape the text, and let LaTeX break the words that are wider than `width`."""

    def pieces(word: str) -> list[str]:
        if width_of(word, em) <= width:
            return [word]
        for separators in ("|", "/_,=:-"):
            parts = re.split(f"(?<=[{separators}])(?=.)", word)
            if len(parts) > 1:
                return [piece for part in parts for piece in pieces(part)]
        return list(word)

    words = unicodedata.normalize("NFC", one_line(text)).split(" ")
    escaped = (r"\allowbreak{}".join(map(escape, pieces(word))) for word in words)
    # A mark that opens a note stays on the line of the note's first word.
    spaces = ("~" if word in _MARKS else " " for word in words)
    return "".join(word + space for word, space in zip(escaped, spaces, strict=True))[:-1]


def _tabular(table: Table, block: Block, style: Style) -> Iterator[str]:
    part = block.part
    alignments = [_alignment(table, column, style) for column in part.columns]
    yield rf"\begin{{tabular}}{{@{{}}{''.join(alignments)}@{{}}}}"
    yield r"\toprule"
    yield from _group_headings(table, part, style)
    yield _row([_stacked(heading_lines(table, column, style)) for column in part.columns])
    yield r"\midrule"
    for index in block.rows:
        row, is_first = table.rows[index], index == block.rows[0]
        if not is_first and index == len(table.rows) - table.references:
            yield r"\midrule"
        elif not is_first and _has_lines_below(table, table.rows[index - 1], style):
            yield r"\addlinespace[2pt]"
        pairs = zip(part.columns, alignments, strict=True)
        yield _row([_cell(table, row, c, alignment, part, style) for c, alignment in pairs])
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _has_lines_below(table: Table, row: Sequence[Cell], style: Style) -> bool:
    return any(spreads_of(table, cell, style)[1] for cell in row if isinstance(cell, Figure))


def _alignment(table: Table, column: int, style: Style) -> str:
    if table.is_text(column):
        return "l"
    spreads = [spreads_of(table, figure, style) for figure in table.figures_in(column)]
    if any(beside for beside, _ in spreads):
        return "l"
    return "c" if any(below for _, below in spreads) else "r"


def _group_headings(table: Table, part: Part, style: Style) -> Iterator[str]:
    headings, rules, start = [], "", 1
    for group, members in groupby(part.columns, key=table.group_of):
        span = len(list(members))
        if group.title:
            end = start + span - 1
            is_last = end == len(part.columns)
            title = _stacked(group_lines(group.title, span, style))
            headings.append(rf"\multicolumn{{{span}}}{{{'c@{}' if is_last else 'c'}}}{{{title}}}")
            rules += rf"\cmidrule({'l' if is_last else 'lr'}){{{start}-{end}}}"
        else:
            headings += [""] * span
        start += span
    if rules:
        yield _row(headings)
        yield rules


def _stacked(lines: Sequence[str]) -> str:
    text = r"\\".join(map(escape, lines))
    return rf"\shortstack{{{text}}}" if len(lines) > 1 else text


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(
    table: Table, row: Sequence[Cell], column: int, alignment: str, part: Part, style: Style
) -> str:
    cell = row[column]
    if isinstance(cell, str):
        if width_of(cell, style.em) <= part.wrap_at:
            return escape(cell)
        # Later lines are indented, so that they do not look like further rows.
        text = _breakable(cell, part.wrap_at - style.em, style.em)
        return rf"\parbox[t]{{{int(part.wrap_at)}pt}}{{\raggedright\hangindent=1em {text}\strut}}"
    number = _numbers(cell.number(table.digits))
    text = rf"\textbf{{{number}}}" if cell.is_best else number
    if cell.mark:
        text += _MARKS[cell.mark]
    elif alignment != "l" and (mark := mark_in(table, column)):
        text += rf"\phantom{{{_MARKS[mark]}}}"  # This keeps the column's digits in line.
    beside, below = spreads_of(table, cell, style)
    if beside:
        text += rf"{{\scriptsize{{}}{_numbers(beside)}}}"
    if below:
        # In a row of its own, a wrapped name would push it away from its figure.
        lines = r"\\".join([text, *(rf"{{\scriptsize {_numbers(line)}}}" for line in below)])
        return rf"\begin{{tabular}}[t]{{@{{}}{alignment}@{{}}}}{lines}\end{{tabular}}"
    return text


def _numbers(text: str) -> str:
    """Set minus signs and p as mathematics. In p<0.001, the < has become a command."""
    with_minus = re.sub(r"(?<!-)-(?=\d)", "$-$", escape(text))
    return with_minus.replace("p=", "$p$=").replace("p\\", "$p$\\")
