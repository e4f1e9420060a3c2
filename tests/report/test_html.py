import html
import itertools
import json
import re
import shutil
import subprocess

import pytest

from tests.report.samples import HOSTILE, built, col2im, everything, failed, node
from triage.report.formats import render
from triage.report.html import drawing
from triage.report.html.plots import Scale
from triage.results import Finding

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)

# The report runs as it is, under its own content policy, in a frame that this page drives.
DRIVER = """<!doctype html><iframe src="report.html" style="width:1200px;height:800px"></iframe><pre id="seen"></pre>
<script>onload = () => {
  const frame = document.querySelector("iframe"), page = frame.contentDocument, seen = {};
  const all = (selector) => [...page.querySelectorAll(selector)];
  const names = () => all("#models .name").filter((cell) => cell.offsetHeight).map((cell) => cell.textContent);
  const type = (text) => { const box = page.getElementById("filter"); box.value = text; box.oninput(); };
  seen.start = names();
  type("col2im"); seen.typed = names(); type("");
  all("[data-rule='unsupported-operator']")[0].click(); seen.byRule = names(); type("");
  all(".tile.built")[0].click(); seen.byTile = names();
  all("#models th button")[0].click(); seen.sorted = names();
  all("#models th button")[0].click(); seen.reversed = names();
  all(".tile.built")[0].click();
  seen.drawnBefore = all(".graph").filter((figure) => figure.offsetHeight).length;
  all(".model").forEach((row) => row.click());
  seen.drawn = all(".graph").filter((figure) => figure.offsetHeight).length;
  seen.spilling = all(".box").filter((box) => [...box.querySelectorAll("text")].some(
    (text) => text.getBBox().width > box.querySelector("rect").getBBox().width)).length;
  seen.foreign = all("img, a, iframe, [onerror], [onmouseover], [src], [href]").length;
  seen.scripts = page.scripts.length;
  seen.title = page.title;
  seen.loaded = frame.contentWindow.performance.getEntriesByType("resource").length;
  frame.style.width = "360px"; frame.offsetWidth;
  seen.overflow = page.documentElement.scrollWidth - page.documentElement.clientWidth;
  document.getElementById("seen").textContent = JSON.stringify(seen);
};</script>"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    if CHROMIUM is None:
        pytest.skip("needs Chromium on the PATH")
    folder = tmp_path_factory.mktemp("page")
    results = [built("m10.onnx"), built("m9.onnx"), failed(), *map(everything, HOSTILE)]
    (folder / "report.html").write_text(render(results, "html"), encoding="utf-8")
    (folder / "driver.html").write_text(DRIVER)
    quiet = ["--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--allow-file-access-from-files",
        f"--user-data-dir={folder}/p",
    ]
    command = [CHROMIUM, *flags, *quiet, "--dump-dom", (folder / "driver.html").as_uri()]
    page = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=180, check=True).stdout
    return json.loads(html.unescape(re.search('<pre id="seen">(.*?)</pre>', page)[1]))


def test_the_table_starts_with_failures_and_filters(seen):
    assert seen["start"][0] == "volo.onnx"
    assert seen["typed"] == seen["byRule"] == ["volo.onnx"]
    assert seen["byTile"] == ["m10.onnx", "m9.onnx"]


def test_the_table_sorts_numbers_in_names_by_value(seen):
    assert (seen["sorted"], seen["reversed"]) == (["m9.onnx", "m10.onnx"], ["m10.onnx", "m9.onnx"])


def test_a_row_opens_to_drawings_whose_labels_fit(seen):
    assert (seen["drawnBefore"], seen["drawn"], seen["spilling"]) == (0, 1 + 3 * len(HOSTILE), 0)


def test_names_stay_text_and_nothing_is_loaded(seen):
    assert HOSTILE[0] in seen["start"]
    assert (seen["foreign"], seen["scripts"], seen["loaded"]) == (0, 1, 0)
    assert seen["title"].startswith("8 models")


def test_the_page_fits_a_phone(seen):
    assert seen["overflow"] == 0


def test_the_drawing_flows_downward_without_overlap():
    picture = drawing.around(col2im())
    assert [(box.lines[0], box.kind) for box in picture.boxes] == [
        ("Reshape", "node"),
        ("Col2Im", "faulty"),
        ("Add", "node"),
    ]
    assert all(upper.y + upper.height < lower.y for upper, lower in itertools.pairwise(picture.boxes))
    assert [arrow for _, arrow in picture.edges].count(True) == 3
    assert all(box.width / 2 <= box.x <= picture.width - box.width / 2 for box in picture.boxes)


def test_a_cycle_is_still_drawn():
    nodes = [node("a", "Add", ["q"], "p"), node("b", "Mul", ["p"], "q")]
    assert len(drawing.around(Finding("r", "error", "m", nodes=nodes[:1], neighbours=nodes)).boxes) == 2


@pytest.mark.parametrize("values", [[0.0], [1.0], [1e-300, 1e300], [3e-7, 0.2], [float("inf"), None]])
def test_every_error_has_a_place_on_the_scale_in_order(values):
    scale = Scale(values)
    places = [scale.place(value) for value in (0.0, *values, None)]
    assert places == sorted(places)
    assert (places[0], places[-1]) == (0, 100)
    assert len(scale.ticks) <= 7
