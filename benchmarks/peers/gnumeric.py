"""Gnumeric's `ssconvert`. It ignores Solver's names, so the model is given again in its own format."""

import re
import subprocess
import zipfile
from pathlib import Path

from benchmarks.peers.stored_model import solver_names

RELATIONS = {"1": 1, "2": 4, "3": 2}  # Excel's <=, = and >= in Gnumeric's numbering


def solve(source: str, out: str) -> float:
    names = solver_names(source)
    constraints = "".join(
        f'<gnm:Constr Type="{RELATIONS[names[f"rel{k}"]]}"'
        f' lhs="{names[f"lhs{k}"]}" rhs="{names[f"rhs{k}"]}"/>'
        for k in range(1, int(names["num"]) + 1)
    )
    model = (
        f'<gnm:Solver Target="{names["opt"]}" Inputs="{names["adj"]}"'
        f' ModelType="{0 if names["eng"] == "2" else 2}" ProblemType="{int(names["typ"] == "1")}"'
        f' NonNeg="{int(names["neg"] == "1")}" MaxTime="600" MaxIter="1000">{constraints}</gnm:Solver>'
    )
    native = Path(out).with_suffix(".xml")
    subprocess.run(["ssconvert", "-T", "Gnumeric_XmlIO:sax:0", source, native], check=True)
    native.write_bytes(re.sub(rb"<gnm:Solver [^>]*/>", model.encode(), native.read_bytes(), count=1))
    subprocess.run(["ssconvert", "--solve", "--recalc", native, out], check=True)
    with zipfile.ZipFile(out) as package:
        sheet = package.read("xl/worksheets/sheet1.xml").decode()
    cell = names["opt"].rpartition("!")[2].replace("$", "")
    return float(sheet[sheet.index(f'<c r="{cell}"') :].partition("<v>")[2].partition("<")[0])


def check(source: str, out: str) -> None:
    subprocess.run(["ssconvert", "--recalc", source, Path(out).with_suffix(".csv")], check=True)
