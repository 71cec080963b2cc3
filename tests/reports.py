"""Reading a report as its user would: its words, its figures against its tables, its layout, and its printed pages."""

import io
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from bs4 import BeautifulSoup

SVG = "{http://www.w3.org/2000/svg}"
ROUNDING = 0.25  # points; places are written to a tenth
# Each text's lines, as boxes on the screen: those that leave the figure, or touch other text or a chart's inner area.
COLLISIONS = """() => [...document.querySelectorAll("svg")].flatMap(svg => {
    const whole = svg.getBoundingClientRect(), found = [], slack = whole.width / svg.viewBox.baseVal.width;
    const lines = [...svg.querySelectorAll("text:not(:has(tspan)), tspan")].map(x => [x, x.getBoundingClientRect()]);
    const meet = (a, b, by) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > by
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > by;
    const areas = [...svg.querySelectorAll(".axes")].map(x => x.getBoundingClientRect());
    lines.forEach(([line, box], n) => {
        if (box.left < whole.left - slack || box.right > whole.right + slack || box.top < whole.top - slack
            || box.bottom > whole.bottom + slack) found.push(`outside: ${line.textContent}`);
        if (!line.closest(".cells") && areas.some(area => meet(area, box, 3 * slack)))
            found.push(`on a chart: ${line.textContent}`);
        for (const [other, its] of lines.slice(n + 1))
            if (meet(box, its, slack)) found.push(`${line.textContent} / ${other.textContent}`);
    });
    return found;
})"""


def soup(folder):
    return BeautifulSoup(Path(folder, "report.html").read_text(encoding="utf-8"), "html.parser")


def words(folder, part="body"):
    """The text of the page, or of its `header`, with single spaces."""
    return " ".join(soup(folder).select_one(part).get_text().split())


def _reader(chart, name):
    """Return what turns places into values, by the axis' own ticks, and how far rounding can move a value."""
    labels = [" ".join("".join(x.itertext()).split()) for x in chart.findall(f"{SVG}text[@class='{name}']")]
    step = r"M([\d.]+) [\d.]+v" if name == "x" else r"M[\d.]+ ([\d.]+)h-"
    places = [float(x) for x in re.findall(step, chart.find(f"{SVG}path[@class='axes']").get("d"))]
    assert len(labels) == len(places) >= 2, labels
    slope, level = np.polyfit(places, [float(x.replace("\N{MINUS SIGN}", "-").replace(",", "")) for x in labels], 1)
    return (lambda at: level + slope * at), abs(slope) * ROUNDING


def _drawn(mark):
    """Return the places of a mark's points by their roles, with the axis on which each lies."""
    kind, paths = mark.get("class"), [x.get("d") for x in mark.findall(f"{SVG}path")]
    pairs = np.array(re.findall(r"[ML](-?[\d.]+) (-?[\d.]+)", paths[-1]), dtype=float).reshape(-1, 2)
    if kind == "band":
        lower, upper = np.split(pairs, 2)
        return {"x": ("x", lower[:, 0]), "low": ("y", lower[:, 1]), "high": ("y", upper[::-1, 1])}
    found = {"x": ("x", pairs[:, 0]), "y": ("y", pairs[:, 1])}
    if kind == "estimates":
        name = "x" if "H" in paths[0] else "y"
        ends = np.array(re.findall(r"M(-?[\d.]+) (-?[\d.]+)[HV](-?[\d.]+)", paths[0]), dtype=float).reshape(-1, 3)
        if len(ends) == len(pairs):
            found |= {"low": (name, ends[:, int(name == "y")]), "high": (name, ends[:, 2])}
    return found


def check_figure(path, tables):
    """Read each point off the figure by its ticks, find its row in the saved table, and return how many there were."""
    root, points = ElementTree.parse(path).getroot(), 0
    assert root.get("width") in ("85mm", "174mm"), path
    for chart in root.findall(f"{SVG}g[@class='chart']"):
        for mark in chart.findall(f"{SVG}g"):
            sources = {key[5:]: value.split(":", 1) for key, value in mark.attrib.items() if key.startswith("data-")}
            if "share" in sources:
                stated = tables(sources["share"][0])[sources["share"][1]]
                shown = [x.text for x in mark.findall(f"{SVG}text")]
                assert set(shown) <= {f"{x + off:.0%}" for x in stated for off in (-1e-5, 1e-5)}, path
                points += len(shown)
            elif sources:
                points += _check_mark(chart, mark, sources, tables, path)
    return points


def _check_mark(chart, mark, sources, tables, path):
    assert len({table for table, _ in sources.values()}) == 1, f"{path}: one mark mixes {sources}"
    fits, length = None, 0
    for role, (name, places) in _drawn(mark).items():
        if role not in sources or name in chart.get("data-levels", ""):
            continue
        assert chart.find(f"{SVG}text[@class='{name}-title']") is not None, f"{path}: the axis of {name} has no title"
        (value_at, margin), length = _reader(chart, name), len(places)
        stated = tables(sources[role][0])[sources[role][1]].to_numpy(float)
        if clips := chart.get(f"data-{name}-clips"):
            stated = stated.clip(*map(float, clips.split()))
        close = np.abs(value_at(places[:: 1 + length // 200])[:, np.newaxis] - stated) <= margin
        fits = close if fits is None else fits & close
    assert fits is None or fits.any(axis=1).all(), f"{path}: a point is in no row of {sources}"
    return length


def check_figures(folder, *, cards=2):
    """Hold every figure of a report to its tables, but of the participants' own only so many of each kind."""
    read, seen = {}, {}

    def tables(name):
        if name not in read:
            read[name] = pd.read_csv(Path(folder, f"{name}.tsv"), sep="\t")
        return read[name]

    for path in sorted(Path(folder, "figures").glob("*.svg")):
        kind = re.sub(r"^(participant|quality)_.*", r"\1", path.stem)
        seen[kind] = seen.get(kind, 0) + 1
        if seen[kind] <= cards:
            # A run's timing is drawn from its journal, and quality.tsv only sums it up.
            assert check_figure(path, tables) or kind == "quality", f"{path} shows nothing of any table"
    return set(seen)


def opened(browser, folder):
    """The report on a laptop's screen, with the first participants unfolded."""
    page = browser.new_page(viewport={"width": 1366, "height": 657})
    page.goto(Path(folder, "report.html").resolve().as_uri())
    page.evaluate("document.querySelectorAll('details:nth-of-type(-n+2)').forEach(x => x.open = true)")
    return page


def check_layout(browser, folder):
    """The summary is on the first screen, no text in a figure collides, and on A4 every row of every table is whole."""
    from pypdf import PdfReader

    page = opened(browser, folder)
    linked = [Path(folder, x["href"]).read_text(encoding="utf-8") for x in soup(folder).select("a.unshown")]
    page.evaluate("svgs => document.querySelector('footer').innerHTML = svgs", "".join(linked))
    assert page.evaluate(COLLISIONS) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    first_screen = page.evaluate("document.querySelector('nav').getBoundingClientRect().top")
    rows = page.evaluate("[...document.querySelectorAll('tbody tr')].map(x => x.textContent)")
    page.add_style_tag(content="svg { visibility: hidden }")  # they keep their room, and pypdf reads them slowly
    pdf = PdfReader(io.BytesIO(page.pdf(prefer_css_page_size=True)))
    printed = "".join("".join(sheet.extract_text().split()) for sheet in pdf.pages).translate(LIGATURES)
    assert abs(pdf.pages[0].mediabox.width - 595) < 2
    assert [row for row in rows if "".join(row.split()) not in printed] == []
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 658, "height": 900})  # A4 within its margins; a wider page would be shrunk to fit
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.close()
    return first_screen


LIGATURES = str.maketrans({"\ufb00": "ff", "\ufb01": "fi", "\ufb02": "fl", "\ufb03": "ffi", "\ufb04": "ffl"})
