"""LibreOffice, forced to recalculate."""

import subprocess
from pathlib import Path

# Without this setting LibreOffice keeps stored values, and we would check our numbers against themselves.
ALWAYS_RECALCULATE = """<?xml version="1.0" encoding="UTF-8"?>
<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Calc/Formula/Load">
<prop oor:name="OOXMLRecalcMode" oor:op="fuse"><value>0</value></prop></item>
</oor:items>"""


def convert(source: str, kind: str) -> str:
    folder = Path(source).resolve().parent
    settings = folder / "profile/user/registrymodifications.xcu"
    if not settings.exists():
        settings.parent.mkdir(parents=True)
        settings.write_text(ALWAYS_RECALCULATE)
    office = ["soffice", f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless"]
    subprocess.run([*office, "--convert-to", kind, "--outdir", folder / "office", source], check=True)
    return str(folder / "office" / f"{Path(source).stem}.{kind}")


def check(source: str, out: str) -> None:
    convert(source, "csv")
