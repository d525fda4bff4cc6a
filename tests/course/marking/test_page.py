"""The marking page, used by keyboard in Chromium, on the real command's server."""

import base64
import os
import re
import signal
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError

import pytest
from playwright.sync_api import expect

from tests.course.classroom import FIRST, LESSON, hand_in
from tests.course.marking.markers import (
    ANSWERS,
    Q1,
    Q2,
    Marker,
    graded,
    marks,
    scores,
    stored,
    waits,
    work,
)
from tests.course.submissions import FIGURE, PIXEL, PLOTLY, shown
from tests.learner.lab import PATIENCE_MS, offline_page

pytestmark = pytest.mark.slow
expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def server(course, *options):
    """Yields the process and its address. The user's Jupyter settings try to open it to all."""
    home = course.root.parent
    (home / "jupyter_server_config.py").write_text("c.IdentityProvider.token = ''")
    command = [Path(sys.executable).with_name("sumtrans"), "course", "mark", course.root]
    process = subprocess.Popen(
        [*command, "--no-browser", *options],
        env=os.environ | dict.fromkeys(("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR"), str(home)),
        stdout=subprocess.PIPE,
        encoding="utf-8",
        # A test run in the background would hand on that Ctrl-C is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        yield process, next(line.split()[-1] for line in process.stdout if "Marking at" in line)
    finally:
        process.terminate()
        process.communicate()


@pytest.fixture(scope="module")
def browser():
    with offline_page() as page:
        yield page.context.browser


@pytest.fixture
def tabs(browser):
    """Opens tabs of one fresh profile, none of which may fail or ask another host."""
    context, faults = browser.new_context(viewport={"width": 1366, "height": 680}), []
    context.set_default_timeout(PATIENCE_MS)
    context.on("weberror", lambda error: faults.append(error.error))
    elsewhere = re.compile(r"^https?://(?!127\.0\.0\.1:)")
    context.route(elsewhere, lambda route: (faults.append(route.request.url), route.abort()))

    def tab(address):
        page = context.new_page()
        page.goto(address)
        expect(page.locator("#answer")).not_to_be_empty()
        return page

    yield tab
    context.close()
    assert faults == []


def press(page, *keys):
    for key in keys:
        expect(page.locator("#answer")).not_to_be_empty()
        page.keyboard.press(key)


def write(page, key, text):
    press(page, key)
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def saved(page):
    expect(page.locator("#saved")).to_have_text("All saved")


def test_a_class_is_marked_with_two_keys_an_answer(course, tabs):
    with server(course) as (_, address):
        page = tabs(address)
        expect(page.locator("#question")).to_contain_text("Zero ablation")
        expect(page.locator("#model")).to_contain_text("bias")
        expect(page.locator("#progress")).to_have_text("1 of 6 marked")
        given = {}
        for key, score in (("1", 2), ("2", 1.5), ("0", 0), ("3", 1.5)):
            assert re.fullmatch(r"(2 equal answers: Student \d, )?Student \d", who(page))
            press(page, "n")
            names = who(page).removeprefix("2 equal answers: ")
            given |= dict.fromkeys(names.split(", ") if "twin" in names else [names], score)
            press(page, "n", "Enter")
            expect(page.locator("#hint")).to_contain_text("Give a mark first")
            press(page, key, "Enter")
        expect(page.locator("#hint")).to_contain_text("This question is done")
        press(page, "Enter")
        expect(page.locator("#answer")).to_contain_text("The story of")
        for _ in range(5):
            press(page, "1", "Enter")
        press(page, "Enter")
        expect(page.locator("#hint")).to_have_text("Nothing is left to mark.")
        assert len(given) == 5 and scores(course) == given
        assert list(scores(course, Q2).values()) == [2] * 5

        handed = work(course, ANSWERS["ann"], "The story of ann.", **{FIRST: "held"})
        hand_in(course, "ann", handed)
        expect(page.locator("#hint")).to_contain_text("course grade: 1 submission")
        graded(course, "ann", handed)
        expect(page.locator("#hint")).to_contain_text("More has come")
        press(page, "Enter")
        expect(page.locator("#note")).to_contain_text("lacks scipy")
        press(page, "1")
        saved(page)
        assert not waits(course, "ann", FIRST)
        press(page, "z")
        saved(page)
        assert marks(course, FIRST)["ann"].state == "held" and scores(course, FIRST) == {}


def who(page):
    return page.locator("#who").text_content()


def test_comments_scores_undo_and_the_rubric(course, tabs):
    with server(course) as (_, address):
        page = tabs(address)
        write(page, "/", "ann")
        press(page, "2")
        write(page, "c", "Say <b>why</b>: 1 line.")
        write(page, "/", "007")
        write(page, "s", "25")
        expect(page.locator("#score")).to_have_value("")
        write(page, "s", "0,75")
        press(page, "c", "w", "h", "ArrowDown", "Enter", "0", "Backspace", "z", "z")
        saved(page)
        assert stored(course)["007"] == (0.75, "Say <b>why</b>: 1 line.")

        press(page, "e")
        page.keyboard.type("0,1")
        write(page, "Tab", "Too <i>long</i>.")
        expect(page.locator("#editor")).to_be_hidden()
        press(page, "e")
        page.get_by_label("Points lost").first.fill("9")
        page.keyboard.press("Enter")
        expect(page.locator("#editor-error")).to_contain_text("loses more than")
        page.get_by_label("Points lost").first.fill("1")
        page.keyboard.press("Enter")
        expect(page.locator("#hint")).to_have_text("Rescored 1 student.")
        expect(page.locator("#rubric")).to_contain_text("Too <i>long</i>.")
        write(page, "/", "twin1")
        press(page, "6")
        write(page, "/", "twin2")
        expect(page.locator("#note")).to_contain_text("An equal answer has 1.9")
        press(page, "=")
        saved(page)
    assert scores(course) == {"ann": 1, "007": 0.75, "twin1": 1.9, "twin2": 1.9}


def test_keys_survive_a_killed_server_and_a_closed_tab(course, tabs):
    with server(course) as (process, address):
        page = tabs(address)
        write(page, "/", "007")
        press(page, "1")
        write(page, "/", "ann")
        press(page, "2")
        saved(page)
        process.kill()
        process.wait()
        assert scores(course) == {"007": 2, "ann": 1.5}
        press(page, "3")
        expect(page.locator("#saved")).to_have_text("1 mark not saved")
    with server(course) as (process, _):
        saved(page)  # by the same tab, with no reload
        assert scores(course)["ann"] == 1
        process.kill()
        process.wait()
        press(page, "4", "c")
        page.keyboard.type("Half a tho")
        page.close()
    with server(course) as (process, address):
        saved(tabs(address))
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    assert scores(course)["ann"] == 0.5
    assert stored(course)["ann"][1].endswith("\nHalf a tho")


def test_another_marker_and_a_resubmission_are_never_overwritten_silently(course, tabs):
    with server(course) as (_, address):
        page = tabs(address)
        for student, button in (("ann", "Keep theirs"), ("007", "Use mine")):
            write(page, "/", student)
            before = page.locator("#progress").text_content()
            Marker(course).give(student, 1)
            expect(page.locator("#progress")).not_to_have_text(before)  # the news has come
            press(page, "0")
            expect(page.locator("#alerts")).to_contain_text("Ann has meanwhile given it 2")
            assert scores(course)[student] == 2
            page.get_by_role("button", name=button).click()
            saved(page)
        assert scores(course) == {"ann": 2, "007": 0}

        write(page, "/", "ann")
        graded(course, "ann", work(course, "Something new."))
        press(page, "2")
        page.get_by_role("button", name="Look again").click()
        expect(page.locator("#answer")).to_have_text("Something new.")
        expect(page.locator("#note")).to_contain_text("changed after it was marked")
        for keys in (["0", "z"], ["s", "9", "Enter"], ["c", "!", "Enter"], ["3", "z"]):
            press(page, *keys)
            saved(page)
            expect(page.locator("#note")).to_contain_text("changed after it was marked")
            assert (scores(course)["ann"], waits(course, "ann")) == (2, True)
        press(page, "=")
        saved(page)
    assert (scores(course)["ann"], waits(course, "ann")) == (2, False)


def test_two_markers_in_two_browsers_on_one_answer(course, tabs, browser):
    with server(course, "--marker", "Ann") as (_, address), browser.new_context() as elsewhere:
        ann, bo = tabs(address), elsewhere.new_page()
        bo.goto(address)
        expect(bo.locator("#answer")).not_to_be_empty()
        bo.get_by_label("Marker").fill("Bo")
        bo.keyboard.press("Enter")
        for page in (ann, bo):
            write(page, "/", "007")
        press(ann, "2", "Enter")
        saved(ann)
        press(bo, "2", "3", "5")
        expect(bo.locator("#alerts")).to_contain_text("Ann has meanwhile given it 1.5")
        expect(bo.locator("#saved")).to_have_text("1 mark not saved")
        assert scores(course) == {"007": 1.5}
        bo.get_by_role("button", name="Use mine").click()
        saved(bo)
        assert scores(course) == {"007": 0.5}
        expect(bo.locator("#history")).to_have_text(re.compile("0.5 by Bo.*Before: 1.5 by Ann"))
        press(ann, "z")
        expect(ann.locator("#alerts")).to_contain_text("Bo has meanwhile given it 0.5")
        assert scores(course) == {"007": 0.5}


def test_maths_pictures_and_figures_fit_and_text_stays_text(course, tabs):
    script = "<img src=x onerror='window.ran=1'><script>window.ran=2</script>"
    text = f"$x^2$ ![](a.png) ![](https://example.org/b.png) {script}\n\n" + "Some words. " * 120
    handed = work(course, text)
    handed["demo_1"]["outputs"] = [shown({PLOTLY: FIGURE})]
    graded(course, "drawer&amp;", handed, {"a.png": base64.b64decode(PIXEL)})
    with server(course) as (_, address):
        page = tabs(address)
        write(page, "/", "drawer")
        press(page, "n")
        expect(page.locator("#stage .gtitle")).to_have_text("Mine")
        expect(page.locator("#stage figure")).to_be_in_viewport(ratio=0.99)
        expect(page.locator("#answer")).to_be_in_viewport(ratio=1)
        expect(page.locator("#model")).to_be_in_viewport(ratio=1)
        expect(page.locator("#answer msup")).to_have_count(1)
        assert page.locator("#answer img").evaluate("image => image.naturalWidth") == 1
        expect(page.locator("#answer")).to_contain_text("<script>window.ran=2</script>")
        assert who(page) == "drawer&amp;"
        assert page.evaluate("window.ran") is None

        page.select_option("#share", "1/2")
        expect(page).to_have_url(re.compile(f"assignment={LESSON}&question={Q1}&share=1%2F2&"))

        base, token = address.split("?")[0], address.split("token=")[1]
        assert "login" in urllib.request.urlopen(base).url
        kernels = f"{base.split('/mark/')[0]}/api/kernels?token={token}"
        for url, data, status in ((f"{base}api/questions", b"{}", 403), (kernels, None, 404)):
            with pytest.raises(HTTPError, match=str(status)):
                urllib.request.urlopen(url, data)
