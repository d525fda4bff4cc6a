import shutil

import pytest
from playwright.sync_api import sync_playwright

from graders._course import pages
from graders._course.lms.results import results
from graders._course.pages import overview
from graders._course.record import Record
from graders._course.untrusted import PLOTLY
from tests.course.lms.small import FIRST, cell, collect, leave, mark, run

MARKUP = '</script></pre><img src=x onerror="document.title=1"><b id="injected">'


def shown(data):
    return {"output_type": "display_data", "data": data}


def notebook():
    figure = {
        "data": [{"type": "scattergl", "x": [1, 2, 3], "y": [3, 1, 2]}],
        "layout": {"title": {"text": MARKUP}},
    }
    outputs = [shown({PLOTLY: {"data": 7}}), shown({PLOTLY: figure}), shown({"text/html": MARKUP})]
    failure = {"output_type": "error", "traceback": ["check(ablation_loss, seed=8675309)"]}
    return [
        cell("code", f"# mine {MARKUP}", grade_id="ablation_loss", solution=True),
        cell("code", "seed=8675309", [failure], grade_id="check_ablation_loss", grade=True),
        cell("code", "demo()", [*outputs, shown({"image/png": f'">{MARKUP}'})]),
        cell("code", "own_test(8675309)", [failure], grade_id="check_mean_ablate", grade=True),
        cell("markdown", "Much prose.\n\n**Question 1.** Why the mean?"),
        cell("markdown", f"I think {MARKUP}", grade_id="written_1", solution=True, grade=True),
    ]


@pytest.fixture
def marked(small):
    collect(small, {f"{name}/a.ipynb": "" for name in ("<i>Ann & co", "bo", "cy", "dee", "eve")})
    failure = {"message": f"Zero is not the mean. {MARKUP}", "mistake": "zero ablation"}
    mark(small, "_i_Ann & co", (2, 0, None), cells=notebook(), **failure)
    mark(small, "bo", (0, 0, 3), **failure)
    mark(small, "cy")
    leave(small, "dee", Record("unreadable", f"It is cut short. {MARKUP}"))
    return small


def test_the_class_in_figures(marked):
    everyone = results(marked, FIRST)
    assert overview.distribution(everyone) == [0, 0, 1, 1, 0, 0, 0, 0, 0, 1]
    assert overview.exercises(everyone) == [
        overview.Exercise("mean_ablate", 2, 1, 0, [("zero ablation", ["bo"])]),
        overview.Exercise("ablation_loss", 1, 2, 0, [("zero ablation", ["_i_Ann & co", "bo"])]),
    ]
    assert [result.student for result, _ in overview.attention(everyone)] == ["dee", "eve", "bo"]


def test_an_answer_that_was_stopped_needs_attention(marked):
    mark(marked, "cy", (2, 0, 3), message="It ran for over 30 seconds.", mistake="stopped")
    reasons = {result.student: why for result, why in overview.attention(results(marked, FIRST))}
    assert reasons["cy"] == ["ablation_loss: It ran for over 30 seconds."]


def test_only_changed_pages_are_written_again(marked):
    folder = pages.write(marked, FIRST).with_suffix("")
    before = {path.name: path.stat().st_ino for path in folder.iterdir()}
    with marked.gradebook() as book:
        book.find_comment("written_1", FIRST, FIRST, "_i_Ann & co").manual_comment = "Why <3?"
        book.db.commit()
    run("feedback", marked.root)
    changed = [path for path in folder.iterdir() if path.stat().st_ino != before[path.name]]
    assert [path.name for path in changed] == ["_i_Ann & co.html"]
    text = changed[0].read_text(encoding="utf-8")
    assert "Why &lt;3?" in text
    assert "8675309" not in text


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_in_a_browser_figures_are_drawn_and_text_stays_text(marked):
    path = pages.write(marked, FIRST)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(offline=True).new_page()
        page.set_default_timeout(120_000)
        page.goto(path.as_uri())
        assert MARKUP in page.inner_text("#attention")
        page.click("#students >> text=_i_Ann & co")
        page.wait_for_selector(".scatterlayer .point", state="attached")
        assert page.locator(".scatterlayer .point").count() == 3
        assert page.locator("#injected").count() == 0
        assert page.title() == f"{FIRST}: <i>Ann & co"
        text = page.inner_text("main")
    for words in ["2 / 10 so far", f"Zero is not the mean. {MARKUP}", f"I think {MARKUP}"]:
        assert words in text
    assert "not marked yet" in text
    assert "Why the mean?" in text
    assert "Much prose" not in text
    assert "check_mean_ablate\t\t2 / 2" in text
    assert "could not be drawn" in text
