"""Every link between the pages leads somewhere, and what the pages list matches the code."""

import re
import shlex
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp

from graders._catalogue import SHIPPED

ROOT = Path(__file__).parents[1]


def anchors(page):
    headings = re.findall("^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_no_link_is_broken():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_each_lesson_with_its_exercises():
    text = (ROOT / "README.md").read_text("utf-8")
    listed = dict(re.findall(r"^\| `(\d\d_\w+)` \|.*\| (\d+) \|$", text, re.MULTILINE))
    assert listed == {name: str(len(lesson.exercise_names)) for name, lesson in SHIPPED.items()}


# What the Colab line need not name: Colab's own, and what transformer-lens brings.
ON_COLAB = {"ipykernel", "ipython", "jupyter-client", "nbformat", "numpy", "pytest", "traitlets"}
WITH_TRANSFORMER_LENS = {
    "huggingface-hub", "jaxtyping", "jinja2", "rich", "safetensors", "torch", "tqdm", "transformers"
}  # fmt: skip
NOT_RUN_ON_COLAB = (
    "graders._course.", "graders._catalogue.building", "graders._catalogue.source",
    "graders._runner.plain_nbgrader", "graders._learner.watch",
)  # fmt: skip


def test_the_colab_line_installs_what_a_learner_s_code_imports():
    text = (ROOT / "docs" / "learners.md").read_text("utf-8")
    listed = shlex.split(re.search("^%pip install (.*transformer-lens.*)", text, re.MULTILINE)[1])
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert set(listed) <= set(declared["dependencies"])

    own = {"sumtrans", "graders"}
    graph = grimp.build_graph(*own, include_external_packages=True, cache_dir=None)
    imported = {
        name.partition(".")[0]
        for module in graph.modules
        if not module.startswith(NOT_RUN_ON_COLAB)
        for name in graph.find_modules_directly_imported_by(module)
    }
    providers = packages_distributions()
    needed = {
        providers[name][0].lower().replace("_", "-")
        for name in imported - own - sys.stdlib_module_names
    }
    names = {re.match(r"[\w-]+", requirement)[0] for requirement in listed}
    assert needed - ON_COLAB - WITH_TRANSFORMER_LENS == names
