"""The leaderboard's pages, as Markdown files or as one HTML page."""

from pathlib import Path
from urllib.parse import quote

from ..render import plot
from ..render.markdown import bullets, escape, to_markdown
from .leaderboard import Leaderboard
from .summary import OPENING

_TITLE = "Leaderboard"
_WRITTEN_BY = "`propara-eval leaderboard` writes this page from the predictions."
_IN_DETAILS = (
    "every run with its settings, other splits and protocols, the effect of each corpus, and the "
    "papers' own tables"
)


def markdown_files(board: Leaderboard, target: Path) -> dict[Path, str]:
    """The summary goes to `target`, with the details and their plot beside it."""
    body = to_markdown(board.details(), board.introductions())
    # No other file can go beside standard output, a pipe or a device.
    if str(target) == "-" or (target.exists() and not target.is_file()):
        return {target: _joined(_summary(board), "# Details", body)}
    second_page, picture = target.with_stem(f"{target.stem}-details"), target.with_suffix(".svg")
    pointer = f"[The details]({quote(second_page.name)}) hold {_IN_DETAILS}."
    if unranked := len(board.results.unranked):
        pointer += f" They also list the runs that are not ranked ({unranked})."
    opening = f"{_WRITTEN_BY} [The summary]({quote(target.name)}) is shorter."
    files, figure = {second_page: _joined(f"# {_TITLE}: details", opening, body)}, ""
    if plotted := [table for table in board.summary if table.plot]:
        files[picture] = plot.to_svg(plotted)
        figure = f"![Scores with their 95% intervals]({quote(picture.name)})"
    return files | {target: _joined(_summary(board, pointer, figure))}


def html_page(board: Leaderboard) -> str:
    from .explorer import pack_entries
    from .page import Page, to_html, with_panels

    entries = board.results.entries
    page = Page(
        _TITLE,
        [OPENING, board.findings(), board.how_to_read()],
        board.summary,
        list(pack_entries(entries)),
        with_panels(board.details(), entries),
        board.introductions(),
    )
    return to_html(page)


def _summary(board: Leaderboard, pointer: str = "", figure: str = "") -> str:
    return _joined(
        f"# {_TITLE}",
        escape(OPENING),
        figure,
        bullets(board.findings()),
        escape(board.how_to_read()),
        f"{_WRITTEN_BY} {pointer}",
        to_markdown(board.summary, board.introductions()),
    )


def _joined(*blocks: str) -> str:
    return "\n\n".join(block.strip() for block in blocks if block.strip()) + "\n"
