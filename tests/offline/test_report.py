"""The HTML report, in headless Chromium."""

import re

from browser import Browser
from harness import cases, for_each
from offline.test_record import fake

TEXTS = "[...document.querySelectorAll({!r})].filter((each) => !each.hidden).map((each) => each.textContent)"
BOXES = "[...document.querySelectorAll({!r})].map((each) => each.getBBox()).map((box) => [box.x, box.x + box.width])"


def show(folder, browser):
    folder.cutrace("export", "--format", "html", "-o", "report.html")
    url = (folder / "report.html").as_uri()
    browser.open(url)
    assert [request["request"]["url"] for request in browser.seen("Network.requestWillBeSent")] == [url]
    assert not browser.seen("Runtime.exceptionThrown") and not browser.seen("Log.entryAdded")
    browser.screenshot(folder / "report.png")


def search(browser, words):
    browser.evaluate("document.getElementById('search').select()")
    browser.ask("Input.insertText", text=words)
    return browser.evaluate(TEXTS.format("#list li"))


@for_each(case for case in cases() if case.kind)
def test_every_case_has_its_explanation(folder, case):
    folder.fixture(case)
    explained = folder.json("explain")
    page = folder.cutrace("export", "--format", "html").stdout
    assert explained["message"] in re.sub(r"&#(\d+);", lambda code: chr(int(code[1])), page)
    assert all(f"id=call-{call['id']}" in page for call in [explained["failure"], *explained["related"]])
    roles = {call["role"] for call in explained["related"]}
    if roles & {"allocated", "freed"} and case.kind not in ("copy-past-array", "out-of-memory"):
        assert "<section id=buffer>" in page and ("freed by" in page.split("id=buffer>")[1]) >= ("freed" in roles)


def test_page(folder):
    with Browser(folder) as browser:
        folder.fixture("copy-past-allocation")
        show(folder, browser)
        sections = browser.evaluate("[...document.querySelectorAll('section')].map((each) => each.id)")
        assert sections == ["explanation", "buffer", "memory", "top", "calls", "run"]
        assert browser.evaluate(TEXTS.format("h1")) == ["cuMemcpyDtoH returned CUDA_ERROR_INVALID_VALUE (call 16)"]
        assert browser.evaluate(TEXTS.format("#buffer g"))[-1].endswith("100000 bytes, 99996 past the end")
        allocated, inside, outside = browser.evaluate(BOXES.format(".allocated, .failing, .outside"))
        assert inside == allocated and outside[0] == allocated[1] and outside[1] > outside[0] + 100
        assert [row.split()[0] for row in search(browser, "CUMEMALLOC 100000")] == ["9", "10"]
        assert len(search(browser, "invalid_value")) == 1 and browser.evaluate(TEXTS.format("#found")) == ["1 found"]
        browser.evaluate("document.querySelector('#explanation a').click()")
        assert (
            browser.evaluate(TEXTS.format(":target b")) == ["11"]
            and len(browser.evaluate(TEXTS.format("#list li"))) == 16
        )

        folder.fixture("copy-after-destructor-free")
        show(folder, browser)
        story = browser.evaluate(TEXTS.format("#buffer .label, #buffer .bad"))
        assert story == ["allocated by cudaMalloc", "passed to fill_ramp", "freed by cudaFree", "fails: cudaMemcpy"]

        folder.fixture("timeline")
        show(folder, browser)
        headings = browser.evaluate(TEXTS.format("h1, h2"))
        assert headings[0] == "No failure" and "Top kernels, by time on the GPU" in headings


def test_markup_stays_text(folder):
    markup = "</script></title></svg><img src=x onerror=\"document.title='hit'\"><!--&amp;"
    folder.fixture("bad-index-in-one-launch")
    for target in (
        "kernels SET name",
        "frames SET source",
        "frames SET function",
        "objects SET name",
        "devices SET name",
        "logs SET message",
    ):
        folder.sql(f"UPDATE {target} = ?", markup)
    folder.sql("UPDATE frames SET path = ?", markup.replace("/", ""))
    folder.sql("UPDATE meta SET value = ? WHERE key IN ('command', 'cutrace version')", markup)
    folder.sql("INSERT INTO meta VALUES ('job', ?1), ('driver build', ?1), ('label ' || ?1, ?1)", markup)
    folder.sql("INSERT INTO warnings (message) VALUES (?)", markup)
    with Browser(folder) as browser:
        show(folder, browser)
        assert browser.evaluate("[document.title, document.images.length, document.scripts.length]") == [
            f"cutrace: {markup}",
            0,
            1,
        ]
        assert (
            markup in browser.evaluate(TEXTS.format("#top .name"))
            and len(search(browser, "cudaLaunchKernel <img")) >= 2000
        )
        assert {markup, f"{markup}={markup}"} <= set(browser.evaluate(TEXTS.format("#run dd")))


def test_top_calls_leave_out_the_start(folder):
    folder.fixture("graphs")
    page = folder.cutrace("export", "--format", "html").stdout
    top = re.search("<section id=top>.*?</section>", page, re.DOTALL)[0]
    assert re.search(
        r"Start-up took 5\d\d(\.\d)? ms: 17\d(\.\d)? ms to initialise the driver, 349(\.\d)? ms to create", top
    ), top
    rows = [re.findall("<td[^>]*>(.*?)</td>", row) for row in top.split("<tr>")]
    rows = [row for row in rows if row]
    # cudaStreamCreate made the context. The kernel was captured ten times, and graphs ran it nine times.
    assert rows[0][0] != "cudaStreamCreate" == folder.export("--summary")["summary"]["by_api"][0]["api"]
    assert rows[-1][:3] == ["scale", "9", "10"] and "8 launches of graphs" in top


def test_long_trace_says_what_is_left_out(folder):
    folder.cutrace("record", fake(folder), "calls", 100000)
    folder.sql("UPDATE call_log SET code = 700 WHERE id = 50000")
    with Browser(folder) as browser:
        show(folder, browser)
        shown = [int(text) for text in browser.evaluate(TEXTS.format("#list b"))]
        assert shown == [*range(1, 301), *range(48501, 50200), *range(99702, 100002)]
        assert browser.evaluate(TEXTS.format(".gap")) == [
            "ids 301 to 48500 are left out",
            "ids 50200 to 99701 are left out",
        ]
        assert f"Of 100001 calls, {100001 - len(shown)} are left out" in browser.evaluate(TEXTS.format("#omitted"))[0]


def test_hang_has_its_threads(folder):
    folder.fixture("samples/hung-job")
    with Browser(folder) as browser:
        show(folder, browser)
        assert browser.evaluate(TEXTS.format("h1")) == ["cudaStreamSynchronize never returned (call 154)"]
        (picture,) = browser.evaluate(TEXTS.format("#threads pre"))
        assert picture.startswith("Threads of process 1") and picture in folder.cutrace("explain").stdout
        (polls,) = [row for row in browser.evaluate(TEXTS.format("#top tr")) if "cudaStreamQuery" in row]
        assert polls.startswith("cudaStreamQuery6830"), polls
        assert [row.count("(682 polls up to call 1527") for row in search(browser, "cudaStreamQuery")] == [0, 1]
        assert browser.evaluate(TEXTS.format("#list em")) == [" = cudaErrorInvalidValue", " = never returned"]
    assert folder.export("--summary")["failure"]["id"] == 154


def test_fault_has_its_ranges_traceback_and_launches(folder):
    folder.fixture("samples/training-step-spoilt")
    with Browser(folder) as browser:
        show(folder, browser)
        assert "in NVTX range step 3/backward" in browser.evaluate(TEXTS.format("#explanation p"))
        assert "main, training-step.py:38" in browser.evaluate(TEXTS.format("#explanation pre"))[-1]
        assert len(search(browser, "FillFunctor{4321}")) == 1
