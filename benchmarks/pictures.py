"""The manual's figures: python -m benchmarks.pictures OUTPUT_DIRECTORY [imports|explorer|skills]"""

import shutil
import sys
import tempfile
from pathlib import Path

from matplotlib.figure import Figure

import structent as se
from structent.cli.demo import build_import_graph
from structent.plot import save_figure

_DPI = 110


def optimize_import_graph():
    return se.optimize(build_import_graph(), K=3, directed=True)


def write_icicle(output_directory):
    figure = Figure((9, 5), layout="constrained")
    se.plot.icicle(optimize_import_graph(), ax=figure.subplots())
    save_figure(figure, output_directory / "imports.png", _DPI)


def write_explorer_screenshot(output_directory):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "imports.html"
        optimize_import_graph().to_html(path, "Imports in Python's standard library")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto(path.as_uri())
        page.click("#level-1-1")
        page.wait_for_selector("#level-2-0")
        page.screenshot(path=output_directory / "explorer.png")


def discover_room_skills(directed=True, **env_options):
    """Return the skills of a random walk in the four rooms, and the array of the walls."""
    import gymnasium as gym

    import structent_rl as rl
    from structent_rl.common.rollout import collect_random_transitions

    env = gym.make("structent_rl/FourRooms-v0", **env_options)
    transitions = collect_random_transitions(env, 40_000, 0)[0]
    # Observations are (row, column), and the plots take (x, y).
    positions = transitions.observations[:, ::-1], transitions.next_observations[:, ::-1]
    return rl.discover_skills(*positions, directed=directed), env.unwrapped.walls


def draw_walls(ax, walls):
    ax.imshow(walls, cmap="Greys", vmax=1.6, zorder=0)
    ax.set(xticks=[], yticks=[])


def write_skill_figures(output_directory):
    import structent_rl as rl
    from structent_rl.sisl.plots import draw_options

    skills, walls = discover_room_skills(random_start=True, max_episode_steps=10)
    figure = rl.draw_skills(skills)
    for ax in figure.axes:
        draw_walls(ax, walls)
    save_figure(figure, output_directory / "skills.png", _DPI)

    figure = Figure((7.2, 3.8), layout="constrained")
    for ax, name in zip(figure.subplots(1, 2), ("directed", "symmetrized"), strict=True):
        env_options = {"door": 3, "one_way": True, "max_episode_steps": 300}
        skills, walls = discover_room_skills(name == "directed", **env_options)
        draw_options(ax, skills, 1)
        ax.set_title(f"{name}, {ax.get_title()}")
        draw_walls(ax, walls)
    save_figure(figure, output_directory / "one-way.png", _DPI)


def main():
    writers = {
        "imports": write_icicle,
        "explorer": write_explorer_screenshot,
        "skills": write_skill_figures,
    }
    output_directory, *names = sys.argv[1:]
    for name in names or writers:
        writers[name](Path(output_directory))


if __name__ == "__main__":
    main()
