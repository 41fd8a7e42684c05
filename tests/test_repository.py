"""Consistency of the package, the notebooks, the docs and the wheel."""

import json
import re
import symtable
import sys
import zipfile
from dataclasses import fields

import papermill
import pytest
from conftest import ROOT, run_process

from sonarnb.experiments.results.publish import render_published_pages
from sonarnb.experiments.results.records import load_published_records
from sonarnb.experiments.results.tables import gather_results
from sonarnb.experiments.sweeps import EXPERIMENTS
from sonarnb.tracking.cells import list_notebooks, read_code_cells

NUMBERED_NOTEBOOKS = sorted(ROOT.glob("nbs/0*.ipynb"))
MAX_BUNDLED_WEIGHTS_BYTES = 35e6


def read_export_files(checkout):
    """Return the text of every file that `make export` writes, by path relative to `checkout`."""
    paths = [
        *checkout.glob("sonarnb/**/*.py"),
        *checkout.glob("nbs/**/*.ipynb"),
        checkout / "sonarnb/assets/report_cells.txt",
    ]
    return {path.relative_to(checkout): path.read_text() for path in paths}


def test_notebooks_are_clean_and_the_export_is_current(checkout):
    committed_files = read_export_files(checkout)
    for module_path in checkout.glob("sonarnb/**/*.py"):
        module_path.unlink()
    run_process("nbdev_clean", cwd=checkout)
    run_process("nbdev_export", cwd=checkout)
    run_process(sys.executable, "-m", "sonarnb.tracking.report_cells", cwd=checkout)
    exported_files = read_export_files(checkout)
    stale_paths = [
        str(path) for path in committed_files | exported_files if committed_files.get(path) != exported_files.get(path)
    ]
    assert not stale_paths, "run `make export`"


def test_notebooks_contain_no_outputs():
    """Outputs could contain images from the data sets."""
    paths = [path for path in ROOT.glob("nbs/**/[!.]*.ipynb") if ".ipynb_checkpoints" not in path.parts]
    cells_by_path = {path: json.loads(path.read_text())["cells"] for path in paths}
    assert [path for path, cells in cells_by_path.items() if any(cell.get("outputs") for cell in cells)] == []


@pytest.mark.parametrize("notebook_path", NUMBERED_NOTEBOOKS, ids=lambda path: path.stem)
def test_first_cell_declares_the_parameters_and_no_later_cell_rebinds_them(notebook_path):
    first_cell, *later_cells = read_code_cells(notebook_path)
    parameter_names = set(papermill.inspect_notebook(notebook_path))
    assert first_cell.tags == ["parameters"] and {"preset", "data", "seed"} <= parameter_names
    later_source = "\n".join(cell.source for cell in later_cells)
    symbols = symtable.symtable(later_source, notebook_path.name, "exec").get_symbols()
    bound_names = {symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()}
    assert not parameter_names & bound_names


def parse_documented_defaults(comment):
    """Parse a comment such as "[8; gpu: 16] ..." into the default value and the values by preset or recipe, as strings."""
    default, *exceptions = re.match(r"\[(.*?)\]", comment)[1].split("; ")
    return default, dict(exception.split(": ") for exception in exceptions)


@pytest.mark.parametrize("notebook", EXPERIMENTS)
def test_documented_parameter_defaults_match_the_settings(notebook):
    settings_class = EXPERIMENTS[notebook][0]
    declarations = papermill.inspect_notebook(ROOT / f"nbs/{notebook}.ipynb")
    assert set(declarations) == {field.name for field in fields(settings_class)}
    overrides_by_case = {preset: {"preset": preset} for preset in settings_class.presets if preset != "smoke"}
    overrides_by_case |= {recipe: {"preset": "quick", "recipe": recipe} for recipe in settings_class.recipes}
    for name in declarations.keys() - {"preset", "recipe"}:
        cell_value = declarations[name]["default"].strip('"')
        if cell_value == "None":
            default, expected_by_case = parse_documented_defaults(declarations[name]["help"])
        else:
            # A value in the parameters cell overrides every preset, so it must equal the smoke preset's too.
            assert cell_value == str(getattr(settings_class.resolve(preset="smoke"), name)), name
            default, expected_by_case = cell_value, {}
        for case, overrides in overrides_by_case.items():
            actual = str(getattr(settings_class.resolve(**overrides), name))
            assert actual == expected_by_case.get(case, default), (name, case)


def test_published_tables_match_the_published_records():
    expected_pages = render_published_pages(gather_results("quick", "real", load_published_records()))
    assert [path.name for path, text in expected_pages.items() if text != path.read_text()] == []


def read_markdown(path):
    """Return the text of a Markdown file, or the joined Markdown cells of a notebook."""
    if path.suffix != ".ipynb":
        return path.read_text()
    cells = json.loads(path.read_text())["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")


def read_heading_anchors(path):
    """Return the anchors that GitHub generates for the headings of the Markdown file at `path`."""
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_relative_links_in_docs_and_notebooks_resolve():
    broken_links = []
    for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *list_notebooks()]:
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", read_markdown(path)):
            target_path = path.parent / target if target else path
            if not target_path.exists() or (anchor and anchor not in read_heading_anchors(target_path)):
                broken_links.append(f"{path.relative_to(ROOT)}: {target}#{anchor}")
    assert not broken_links


def test_wheel_contains_the_models_and_imports_no_notebook_tools(checkout):
    run_process(sys.executable, "-m", "build", "--no-isolation", cwd=checkout)
    (wheel_path,) = checkout.glob("dist/*.whl")
    wheel_directory = checkout / "unpacked"
    zipfile.ZipFile(wheel_path).extractall(wheel_directory)
    weight_paths = list(wheel_directory.glob("sonarnb/assets/*/*.safetensors"))
    assert {path.parent.name for path in weight_paths} == {"default", "zero-shot", "generator"}
    assert sum(path.stat().st_size for path in weight_paths) < MAX_BUNDLED_WEIGHTS_BYTES
    assert (wheel_directory / "sonarnb/py.typed").exists()
    code = """
import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys(["nbdev", "fastcore", "execnb", "papermill", "nbformat", "nbconvert", "IPython", "pytest"]))
import sonarnb
for module in pkgutil.walk_packages(sonarnb.__path__, "sonarnb."):
    importlib.import_module(module.name)
print(sonarnb.Recognizer.__module__, sonarnb.__file__)
"""
    assert run_process(sys.executable, "-c", code, cwd=wheel_directory).stdout.split() == [
        "sonarnb.recognize.recognizer",
        str(wheel_directory / "sonarnb/__init__.py"),
    ]


def test_type_checkers_resolve_the_lazy_public_names(tmp_path):
    (tmp_path / "user.py").write_text("import sonarnb\nreveal_type(sonarnb.Recognizer.load().classes)\n")
    assert "tuple[str, ...]" in run_process("mypy", tmp_path / "user.py", cwd=ROOT).stdout.replace("builtins.", "")
