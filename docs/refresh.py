"""Bring the manual up to date with the program: `make docs`.

Every `console` block is run, with the sample data in the current folder, and given its real
output. cli.md is written from --help. The tests fail if either would change.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r"(?<=```console\n).*?(?=```\n)", re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*[\\|]\n)*.*)", re.MULTILINE)
CLI_HEADING = """# Command reference

What `--help` prints. `cvboot --install-completion` sets up completion in bash, zsh, fish or
PowerShell.
"""


def output_of(command, folder):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "COLUMNS": "80",
        "PYTHONIOENCODING": "utf-8",
    }
    environment.pop("FORCE_COLOR", None)
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    return done.stdout


def refreshed(page, folder):
    """The page as it should be. Its commands run in `folder`, and leave their pictures there."""
    if page.name == "cli.md":
        names = ["cvboot", *(f"cvboot {name}" for name in ("cv", "loocv", "lfo", "bootstrap"))]
        helps = (
            f"\n## {name}\n\n```text\n{output_of(f'{name} --help', folder)}```\n" for name in names
        )
        return CLI_HEADING + "".join(helps)
    for copy in (folder, folder / "sample_data"):
        shutil.copytree(DOCS.parent / "sample_data", copy, dirs_exist_ok=True)

    def rerun(block):
        commands = COMMAND.findall(block[0])
        return "".join(f"$ {command}\n{output_of(command, folder)}" for command in commands)

    return BLOCK.sub(rerun, page.read_text(encoding="utf-8"))


def main():
    for page in PAGES:
        with tempfile.TemporaryDirectory() as folder:
            page.write_text(refreshed(page, Path(folder)), encoding="utf-8")
            for picture in Path(folder).glob("*.png"):
                shutil.copy(picture, DOCS / "images")


if __name__ == "__main__":
    main()
