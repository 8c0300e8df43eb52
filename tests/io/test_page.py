"""The explorer page in a real browser, driven by key presses, clicks and history."""

import csv
import io
import shutil

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from pytest import approx

import structent as se

MARKUP_NAMES = ["</script><img src=x onerror='window.hit=1'>", "$\\frac{$", "<!--", "${data} & <b>"]
VERTEX_COUNT = 600
VERTICES = np.arange(VERTEX_COUNT)
# 6 communities of 100 vertices, each with 25 subcommunities of 4.
PARENT = np.concatenate([600 + VERTICES // 4, 750 + np.arange(150) // 25, [756] * 6, [-1]])


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("google-chrome")
    if executable is None:
        pytest.skip("needs Chromium or Chrome on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture(scope="module")
def context(browser):
    context = browser.new_context(has_touch=True, permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(30_000)
    return context


@pytest.fixture
def page(context):
    """Yield a page, and fail on any script error or network request."""
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: request.url.startswith("http") and errors.append(request))
    yield page
    page.close()
    assert errors == []


@pytest.fixture(scope="module")
def flow():
    """Return a directed flow in which the volume decreases with the community's label."""
    rng = np.random.default_rng(0)
    shape = (VERTEX_COUNT, VERTEX_COUNT)
    weights = rng.random(shape) * (rng.random(shape) < 0.01)
    weights += (VERTICES[:, None] // 4 == VERTICES // 4) * (7 - VERTICES // 100)
    return se.flow(weights)


@pytest.fixture(scope="module")
def tree(flow):
    nodes = pd.DataFrame(
        {
            "id": VERTICES,
            "name": [f"São {vertex}" for vertex in VERTICES],
            "region": np.where(VERTICES % 4, "north", "south"),
        }
    )
    return se.encode(flow, PARENT, nodes=nodes)


@pytest.fixture(scope="module")
def url(tree, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "tree.html"
    tree.to_html(path)
    return path.as_uri()


def open_tree(page, tree, directory, fragment="", **options):
    tree.to_html(directory / "tree.html", **options)
    page.goto((directory / "tree.html").as_uri() + fragment)


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def expect_title(page, title):
    expect(page.locator("#panel h2")).to_have_text(title)


def read_flows(page, selector):
    """Return the community id and the percentage in each row of a flow list."""
    rows = page.locator(f"{selector} a").all()
    return {
        row.locator(".badge").inner_text(): float(row.locator("> span").last.inner_text()[:-1])
        for row in rows
    }


def test_bars_are_proportional_to_volume_and_keep_their_color(page, url, tree):
    page.goto(url)
    expect(page.locator("#summary")).to_contain_text("600 vertices in 156 communities on 2 levels")
    expect(page.locator("#level-1 .badge")).to_have_text([f"L1-{label}" for label in range(6)])
    widths = np.array([bar.bounding_box()["width"] for bar in page.locator("#level-1 .bar").all()])
    volumes = tree.volume[tree.nodes(1)]
    assert widths / widths[0] == approx(volumes / volumes[0], abs=0.005)

    read_color = "element => getComputedStyle(element).backgroundColor"
    colors = [bar.evaluate(read_color) for bar in page.locator("#level-1 .bar").all()]
    page.click("#level-1-2")
    assert len(set(colors)) == 6
    assert page.locator("#level-2 .bar").first.evaluate(read_color) == colors[2]


def test_the_keyboard_reaches_any_community_and_keeps_the_focus(page, url):
    page.goto(url)
    press_keys(page, "Tab", "Tab", "ArrowDown", "ArrowDown", "ArrowDown", "Enter")
    expect_title(page, "Community L1-3")
    expect(page.locator("#level-2")).to_be_focused()
    press_keys(page, "End")
    last_id = page.inner_text("#level-2-24 .badge")
    press_keys(page, "ArrowRight")
    expect_title(page, f"Community {last_id}")
    press_keys(page, "Escape")
    expect_title(page, "Community L1-3")
    press_keys(page, "ArrowLeft")
    expect_title(page, "All vertices")
    press_keys(page, "ArrowDown", "Enter")
    expect_title(page, "Community L1-4")


def test_search_lists_every_match_and_shows_the_vertex_among_its_siblings(page, url):
    page.goto(url)
    press_keys(page, "/")
    page.keyboard.type("sao 1")
    expect(page.locator("#match-count")).to_have_text("111 matches")
    expect(page.locator("#matches .active > span")).to_have_text("São 1")
    press_keys(page, *["PageDown"] * 20, "ArrowUp")
    name = page.inner_text("#matches-109.active > span")
    press_keys(page, "Enter")

    vertex = int(name.split()[1])
    expect_title(page, name)
    community_ids = [f"L1-{vertex // 100}", f"L2-{vertex // 4}"]
    expect(page.locator("#ancestors .badge")).to_have_text(community_ids)
    expect(page.locator("#members .row")).to_have_count(4)
    expect(page.locator("#members [aria-selected=true]")).to_contain_text(name)
    expect(page.locator("#members")).to_be_focused()


def test_search_takes_clicks_ids_and_queries_without_a_match(page, url):
    page.goto(url)
    page.click("#search")
    page.keyboard.type("nobody")
    press_keys(page, "Enter")
    expect(page.locator("#match-count")).to_have_text("0 matches")
    for query, title in (("599", "São 599"), ("l2-7", "Community L2-7")):
        press_keys(page, "Control+a")
        page.keyboard.type(query)
        page.click("#matches-0")
        expect_title(page, title)
        press_keys(page, "/")


def test_history_reload_and_links_restore_the_selection(page, url):
    page.goto(url)
    page.click("#level-1-1")
    page.click("#members-0")
    expect(page.locator("#ancestors")).to_be_visible()
    vertex_name, vertex_url = page.inner_text("#panel h2"), page.url
    page.go_back()
    expect_title(page, "Community L1-1")
    page.reload()
    expect_title(page, "Community L1-1")
    page.go_back()
    expect_title(page, "All vertices")
    page.go_forward()
    expect_title(page, "Community L1-1")
    page.goto("about:blank")
    page.goto(vertex_url)
    expect_title(page, vertex_name)
    page.goto(f"{url}#level=1&community=99")
    expect_title(page, "All vertices")


def test_a_double_click_opens_one_level(page, url):
    page.set_viewport_size({"width": 900, "height": 700})
    page.goto(url)
    page.dblclick("#level-1-0", delay=200)
    expect_title(page, "Community L1-0")
    page.go_back()
    expect_title(page, "All vertices")


@pytest.mark.parametrize(("level", "size"), [(1, 100), (2, 4)])
def test_the_panel_lists_the_largest_flows_in_each_direction(page, url, flow, level, size):
    page.goto(f"{url}#level={level}&community=2")
    count = VERTEX_COUNT // size
    flow_matrix = flow.to_scipy().toarray().reshape(count, size, count, size).sum(axis=(1, 3))
    np.fill_diagonal(flow_matrix, 0)
    for selector, flows in (("#outgoing", flow_matrix[2]), ("#incoming", flow_matrix[:, 2])):
        labels = np.argsort(-flows)[:5]
        shown = read_flows(page, selector)
        assert list(shown) == [f"L{level}-{label}" for label in labels]
        assert list(shown.values()) == approx(100 * flows[labels] / flows.sum(), abs=0.06)
    expect(page.locator("#panel")).to_contain_text("north 75%, south 25%")
    page.locator("#incoming a").first.click()
    expect_title(page, f"Community L{level}-{labels[0]}")


def test_steps_inside_steps_out_and_restarts_add_up(page, tmp_path):
    # The walk visits a, b, c and d equally often, and restarts at a from the sink d.
    tree = se.encode(nx.path_graph("abcd", nx.DiGraph), [0, 0, 1, 1])
    open_tree(page, tree, tmp_path, "#level=1&community=0")
    expect(page.locator("#panel dd").last).to_have_text("50% of its steps stay inside it")
    expect(page.locator("#outgoing")).to_contain_text("Outflow: 25% of all steps")
    page.click("#outgoing a")
    expect(page.locator("#panel dd").last).to_have_text("50% of its steps follow no edge")


def test_a_loaded_tree_has_flows_only_with_its_graph(page, tmp_path):
    graph = nx.barbell_graph(4, 0)
    se.encode(graph, [0] * 4 + [1] * 4).save(tmp_path / "tree.json")
    tree = se.EncodingTree.load(tmp_path / "tree.json")
    open_tree(page, tree, tmp_path, "#level=1&community=0")
    expect(page.locator("#panel")).to_contain_text("Flows are unavailable")
    tree.to_html(tmp_path / "tree.html", graph=graph)
    page.reload()
    assert read_flows(page, "#outgoing") == {"L1-1": 100}
    expect(page.locator("#incoming")).to_have_count(0)


def test_all_members_are_listed_downloaded_and_copied(page, url, tree):
    page.goto(f"{url}#level=1&community=5")
    page.locator("#members").press("End")
    expect(page.locator("#members-99")).to_contain_text(
        f"São {500 + tree.volume[500:600].argmin()}"
    )
    with page.expect_download() as download:
        page.click("text=Download CSV")
    table = pd.read_csv(download.value.path())
    assert list(table) == ["vertex", "name", "level_1", "level_2", "volume", "region"]
    assert sorted(table.vertex) == list(range(500, 600))
    assert (table.level_2 == table.vertex // 4).all()
    assert table.volume.to_numpy() == approx(tree.volume[table.vertex], rel=1e-5)

    page.click("text=Copy")
    expect(page.locator(".toolbar")).to_contain_text("Copied 100 rows")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert pd.read_csv(io.StringIO(copied), sep="\t").equals(table)


def test_a_phone_gets_large_targets_and_no_horizontal_scrolling(page, url):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(url)
    page.tap("#level-1-1")
    page.tap("#level-2-4")
    expect(page.locator("#panel h2")).to_contain_text("L2-")
    expect(page.locator("#panel h2")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    heights = page.locator(":is(a, button, input, .row):visible").evaluate_all(
        "elements => elements.map(element => element.offsetHeight)"
    )
    assert min(heights) >= 44


def test_names_stay_text_in_the_page_its_export_and_a_notebook(page, tmp_path):
    names = [*MARKUP_NAMES, "=1+1", 'a,"b"\nc', "-3", "x"]
    graph = nx.relabel_nodes(nx.ring_of_cliques(2, 4), dict(enumerate(names)))
    nodes = pd.DataFrame({"id": names, MARKUP_NAMES[0]: MARKUP_NAMES[0]})
    tree = se.encode(graph, [0] * 4 + [1] * 4, nodes=nodes)
    (tmp_path / "cell.html").write_text(tree._repr_html_())
    tree.to_html(tmp_path / "tree.html", title=MARKUP_NAMES[0])
    for file_name in ("cell.html", "tree.html"):
        page.goto((tmp_path / file_name).as_uri())
        assert all(name in page.inner_text("body") for name in MARKUP_NAMES)
        assert page.locator("img").count() == 0

    with page.expect_download() as download:
        page.click("text=Download CSV")
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        exported_names = {row["vertex"] for row in csv.DictReader(file)}
    assert exported_names == set(names) - {"=1+1"} | {"'=1+1"}


def test_a_list_taller_than_the_element_limit_scrolls_to_its_last_row(page, tmp_path):
    vertex_count = 360_000
    edges = pd.DataFrame({"source": 0, "target": np.arange(1, vertex_count)})
    open_tree(page, se.optimize(edges, K=1, directed=False), tmp_path)
    page.locator("#members").press("End")
    expect(page.locator(f"#members-{vertex_count - 1}")).to_be_in_viewport(ratio=0.9)
    assert page.locator(".row").count() < 50
    press_keys(page, "Enter")
    expect_title(page, str(vertex_count - 1))


@pytest.mark.parametrize("vertex_count", [0, 1, 3])
def test_a_graph_without_edges_opens(page, tmp_path, vertex_count):
    open_tree(page, se.optimize(nx.empty_graph(vertex_count)), tmp_path)
    expect(page.locator("#members .row")).to_have_count(vertex_count)
    assert "NaN" not in page.inner_text("body")


def test_a_community_below_the_deepest_id_has_an_address(page, tmp_path):
    vertex_count = 70
    parent = [70, *range(70, 139), *range(71, 139), -1]  # a caterpillar of height 69
    open_tree(page, se.encode(nx.path_graph(vertex_count), np.array(parent)), tmp_path, "#leaf=0")
    press_keys(page, "Escape")
    expect(page.locator("#panel")).to_contain_text("Flows are unavailable below level 64")
    expect(page.locator("#members .row")).to_have_count(2)
