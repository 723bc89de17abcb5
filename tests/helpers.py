"""Small grids and files for the tests."""

import base64
import csv
import gzip
import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import strategies as st

import propara_eval
from propara_eval import Change, Document, Gold, LocationGrid, PresenceGrid, track_from_states
from propara_eval.data.installed import find_task
from propara_eval.tasks.location.grids import change_between, clean_location

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("PROPARA_EVAL_SHARED", ROOT.parent / "shared"))
FAULTS = Path(__file__).with_name("faults")
DATA = Path(propara_eval.__file__).parent / "tasks"
SAMPLE = DATA / "location/sample/predictions.tsv"
SAMPLE_RECIPES = DATA / "presence/sample/predictions.tsv"


def grid(tracks, id="1"):
    """A grid from {name: "state|state|..."} or {name: track}."""
    built = tuple(
        track_from_states(t.split("|")) if isinstance(t, str) else t for t in tracks.values()
    )
    return LocationGrid(Document(id, ("",) * len(built[0]), tuple(tracks)), built)


def gold_of(*grids, annotations=None):
    task = "location" if isinstance(grids[0], LocationGrid) else "presence"
    return Gold("toy", None, task, grids, annotations)


def write_grids(grids, format):
    return find_task(gold_of(*grids).task).format_named(format).write(grids)


def rows_of(path):
    return [line.split("\t") for line in Path(path).read_text().splitlines()]


def tsv(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def write(path, content):
    content = content if isinstance(content, str | bytes) else tsv(content)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(path)


def amend_record(folder, **fields):
    path = Path(folder, "run.json")
    write(path, json.dumps(json.loads(path.read_text()) | fields))


def records_of(result):
    assert result.code == 0, result.err
    return list(csv.DictReader(io.StringIO(result.out)))


def cells_of(markdown):
    """Each row's cells by heading."""
    lines = [line.strip("|").split("|") for line in markdown.splitlines() if line.startswith("|")]
    headings, _, *rows = [[cell.strip() for cell in line] for line in lines]
    return [dict(zip(headings, row, strict=True)) for row in rows]


def code_blocks(language, holding=""):
    """The manual's blocks that hold this text, on whichever page they stand."""
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    found = [code for kind, code in blocks if kind == language and holding in code]
    assert found, f"The manual has no {language} block with {holding!r}."
    return found


def code_block(language, holding):
    return code_blocks(language, holding)[0]


def explored_in(html):
    """What a page holds for its document-by-document view, for each data set."""
    packed = re.findall(r'class="packed">(.*?)</script>', html)
    return [json.loads(gzip.decompress(base64.b64decode(data))) for data in packed]


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


def overfull_boxes(latex):
    """Compile tables on an ACL page: 16 by 24.7 cm, in two columns of 7.7 cm."""
    preamble = (
        r"\documentclass[11pt,twocolumn]{article}\usepackage{booktabs}"
        r"\setlength{\textwidth}{16cm}\setlength{\columnsep}{0.6cm}"
        r"\setlength{\textheight}{24.7cm}\begin{document}"
    )
    # LaTeX holds back only so many tables, so each gets a page.
    body = re.sub(r"(\\end{table\*?})", r"\1\\clearpage", latex)
    write("paper.tex", f"{preamble}\n{body}\\end{{document}}\n")
    command = [program("pdflatex"), "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0, log[-2000:]
    return re.findall(r"Overfull \\hbox.*|Float too large.*", log)


# Text with every character that a separator, a quote or a header test could trip over.
texts = st.text('ab Z,;"é=|', min_size=1, max_size=6).map(clean_location).filter(bool)
locations = st.sampled_from(["-", "-", "?", "soil", "the soil", "air"]) | texts


@st.composite
def tracks(draw, steps, valid):
    states = draw(st.lists(locations, min_size=steps + 1, max_size=steps + 1))
    track = list(track_from_states(states))
    for step in () if valid else draw(st.sets(st.integers(0, steps - 1))):
        after = track[step].after
        stays = after != "-" and draw(st.booleans())
        track[step] = (
            Change("MOVE", after, after) if stays else change_between(draw(locations), after)
        )
    return tuple(track)


@st.composite
def location_grids(draw, valid=True, unique=False):
    """Grids with text. Unless `valid`, chains may break and moves may stay in place."""
    grids = []
    for id in draw(st.lists(st.integers(1, 999), min_size=1, max_size=3, unique=True)):
        sentences = tuple(draw(st.lists(texts, min_size=1, max_size=4)))
        names = tuple(sorted(draw(st.lists(texts, min_size=1, max_size=3, unique=unique))))
        own = tuple(draw(tracks(len(sentences), valid)) for _ in names)
        grids.append(LocationGrid(Document(str(id), sentences, names), own))
    return tuple(grids)


@st.composite
def presence_grids(draw):
    grids = []
    for id in draw(st.lists(texts, min_size=1, max_size=3, unique=True)):
        sentences = tuple(draw(st.lists(texts, min_size=1, max_size=4)))
        names = tuple(draw(st.lists(texts, min_size=1, max_size=3)))
        own = tuple(tuple(draw(st.booleans()) for _ in sentences) for _ in names)
        grids.append(PresenceGrid(Document(id, sentences, names), own))
    return tuple(grids)


def workbook(rows, **options):
    import pandas as pd

    frame = pd.DataFrame(rows).astype({1: float})
    frame.to_excel(file := io.BytesIO(), **options)
    return file.getvalue()
