"""The report's sorting, search and pagination, in headless Chromium."""

import shutil

import pytest

import entropic_scree as es
from block_tables import make_block_table

webdriver = pytest.importorskip("selenium.webdriver")
pytestmark = pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromedriver")

QUESTION = '<img src=x onerror="document.title=1"> I like Parties'


@pytest.fixture(scope="module")
def report_url(tmp_path_factory):
    data = make_block_table([12, 8], noise=300, rows=500)[0]
    data["b1_0"] *= -1
    path = tmp_path_factory.mktemp("report") / "report.html"
    es.scree(data).to_html(path, data, labels={"b2_3": QUESTION})
    return path.as_uri()


@pytest.fixture(scope="module")
def driver():
    options = webdriver.ChromeOptions()
    # Chromium's sandbox does not start as root, which CI containers are.
    for argument in "--headless", "--no-sandbox", "--disable-dev-shm-usage":
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def page(driver, report_url):
    driver.get(report_url)
    yield driver
    assert driver.get_log("browser") == []


def find_element(page, selector):
    return page.find_element("css selector", f".data-table {selector}")


def read_column(page, title):
    """Return the texts of the visible cells under this header."""
    script = """
        const table = document.querySelector(".data-table table");
        const index = [...table.rows[0].cells].findIndex((th) => th.textContent === arguments[0]);
        const rows = [...table.tBodies[0].rows].filter((row) => row.checkVisibility());
        return rows.map((row) => row.cells[index].textContent);
    """
    return page.execute_script(script, title)


def click_header(page, title):
    page.find_element("xpath", f"//th/button[text()='{title}']").click()


def search_table(page, text):
    find_element(page, "input").clear()
    find_element(page, "input").send_keys(text)
    return read_column(page, "Column")


def test_numeric_column_sorts_by_value_in_both_directions(page):
    click_header(page, "F1")
    ascending = list(map(float, read_column(page, "F1")))
    assert ascending == sorted(ascending)
    assert read_column(page, "Column")[0] == "b1_0"
    click_header(page, "F1")
    descending = list(map(float, read_column(page, "F1")))
    assert descending == sorted(descending, reverse=True)
    assert descending[0] > 0.6 > -0.6 > ascending[0]
    assert find_element(page, "[aria-sort=descending]").text == "F1"


def test_empty_cells_sort_last_in_both_directions(page):
    for expected in "1", "2":
        click_header(page, "Factor")
        factors = read_column(page, "Factor")
        assert (factors[0], factors[-1]) == (expected, "")


def test_search_matches_names_texts_and_notes(page):
    assert search_table(page, "parties LIKE") == ["b2_3"]
    assert read_column(page, "Text") == [QUESTION]
    assert search_table(page, "reverse b1") == ["b1_0"]
    assert search_table(page, "(no such column") == []
    assert find_element(page, "output").text == "0 columns"


def test_names_sort_naturally_within_a_search(page):
    search_table(page, "b1_")
    click_header(page, "Column")
    assert read_column(page, "Column") == [f"b1_{index}" for index in range(12)]


def test_rows_past_the_first_page_can_be_shown_and_found(page):
    first_page = read_column(page, "Column")
    assert find_element(page, "output").text == "First 300 of 320 columns"
    find_element(page, ".more").click()
    *earlier, last = read_column(page, "Column")
    assert (earlier[:300], len(earlier)) == (first_page, 319)
    assert last in search_table(page, last)


def test_page_loads_no_resource(page):
    assert page.execute_script("return performance.getEntriesByType('resource')") == []
    assert page.execute_script("return [...document.images].every((each) => each.naturalWidth)")
    assert page.title.startswith("Entropic Scree")
