"""LibreOffice and the Open XML validator, as judges of the files that we write."""

import atexit
import functools
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import openpyxl

from benchmarks.peers.libreoffice import ALWAYS_RECALCULATE
from tests.support.outside import program


@functools.cache
def _profile():
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / "user").mkdir()
    (folder / "user/registrymodifications.xcu").write_text(ALWAYS_RECALCULATE)
    return folder


def convert(paths, folder, kind="xlsx"):
    """Recalculate workbooks and save them into `folder`. One call for many files shares the start-up."""
    office = [program("soffice"), f"-env:UserInstallation={_profile().as_uri()}", "--headless"]
    subprocess.run(
        [*office, "--convert-to", kind, "--outdir", folder, *paths], capture_output=True, check=True
    )
    return [Path(folder, f"{Path(path).stem}.{kind.partition(':')[0]}") for path in paths]


def recalculated(*paths):
    """The paths of copies that LibreOffice recalculated and saved."""
    return convert(paths, Path(paths[0]).parent / "recalculated")


def disagreements(path, recalculated_path, tolerance=1e-9):
    """The cells whose stored value is an error, or is not what LibreOffice computed."""
    ours, theirs = (openpyxl.load_workbook(p, data_only=True) for p in (path, recalculated_path))
    found = []
    for sheet in ours:
        for cell in (cell for row in sheet.iter_rows() for cell in row):
            stored, computed = cell.value, theirs[sheet.title][cell.coordinate].value
            if isinstance(stored, int | float) and isinstance(computed, int | float):
                agree = abs(stored - computed) <= tolerance * max(1, abs(stored))
            else:
                agree = stored == computed or {stored, computed} == {"", None}
            if not agree or cell.data_type == "e":
                found.append((sheet.title, cell.coordinate, stored, computed))
    return found


def validator_findings(path):
    run = subprocess.run([program("ooxml-validator"), path], capture_output=True, text=True, check=False)
    assert run.returncode in (0, 1), run.stderr
    return json.loads(run.stdout)["errors"]
