"""The manual's snippets run as they are written. They use the bundled models, so they run when SONARNB_DATA is set."""

import os
import re
import shlex
import shutil

import pytest
from conftest import ROOT, run_process

from sonarnb import Recognizer

pytestmark = pytest.mark.skipif("SONARNB_DATA" not in os.environ, reason="SONARNB_DATA is not set")

# These install the project, run these tests, or need a GPU. test_notebooks.py runs the blocks of extending.md.
SKIPPED_COMMAND_PATTERN = re.compile(r"^(pip|make|source) |^(sonarnb|accelerate|torchrun) .*-p preset (gpu|paper)")


@pytest.fixture
def manual_directory(checkout, synthetic, fresh_outputs, monkeypatch):
    """A checkout with the directories that the manual names. Notebooks run at `smoke`, and long jobs are shortened."""
    fresh_outputs("outputs")
    source_directories = {"contacts": "klsg/plane", "my_seabed": "klsg/seafloor", "my_photos": "ucmerced"}
    for name, source in (source_directories | {"my_frames": "mines/2010", "other_frames": "mines/2018"}).items():
        shutil.copytree(synthetic / source, checkout / name)
    shutil.copy(synthetic / "klsg/ship/ship-001.png", checkout / "contacts/first.png")
    for label in ("plane", "ship"):
        shutil.copytree(
            synthetic / "klsg" / label, checkout / "my_chips" / label, ignore=lambda _, names: sorted(names)[5:]
        )
    for frames in ("my_frames", "other_frames"):
        shutil.copy(synthetic / "mines/classes.txt", checkout / frames)
    (checkout / "reviewed.csv").write_text(
        "path,label,decision,left,top,right,bottom\nsurvey.xtf,ship,reject,50,50,90,90"
    )
    (checkout / "outputs").mkdir()
    monkeypatch.chdir(checkout)
    monkeypatch.setenv("IN_TEST", "1")
    monkeypatch.setitem(Recognizer.fit_optical.__kwdefaults__, "renders", 6)
    monkeypatch.setattr("sonarnb.recognize.fit.MAX_DETECTOR_STEPS", 2)
    monkeypatch.setattr("sonarnb.experiments.sweeps.run_jobs", lambda jobs: [])
    return checkout


@pytest.mark.parametrize(
    "pages, expected_files",
    [
        (["docs/scanning.md"], ["line.geojson", "line.html", "zero-shot.html"]),
        (
            ["README.md", "docs/using.md"],
            ["survey.html", "contacts.html", "my_zero_shot/model.json", "report.ipynb", "mine.onnx", "after.csv"],
        ),
        (["docs/notebooks.md"], ["outputs/zsl_densenet121.ipynb", "outputs/ours.html", "outputs/results.ipynb"]),
    ],
    ids=["analysts", "users", "researchers"],
)
def test_snippets_run_as_written(pages, expected_files, manual_directory, sonarnb):
    text = "".join((ROOT / page).read_text() for page in pages)
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, {})
            continue
        for line in filter(lambda line: line and not SKIPPED_COMMAND_PATTERN.search(line), block.splitlines()):
            program, *arguments = shlex.split(line, comments=True)
            if program == "sonarnb":
                status, _, stderr = sonarnb(*arguments)
                assert status == 0, stderr
            else:
                run_process("sh", "-c", line)
    assert [name for name in expected_files if not (manual_directory / name).stat().st_size] == []
