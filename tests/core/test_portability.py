"""What fstmt does without the modules that some systems lack."""

import subprocess
import sys

from fstmt.core.code_fingerprints import list_modules
from fstmt.core.folders import PACKAGE_FOLDER


def test_no_module_needs_posix_or_pynini_to_be_imported():
    absent = {"fcntl", "grp", "pty", "pwd", "pynini", "pywrapfst", "resource", "termios", "uvloop"}
    for module in list_modules():
        lines = PACKAGE_FOLDER.joinpath(*module.split(".")).with_suffix(".py").read_text().splitlines()
        imported = {line.split()[1].partition(".")[0] for line in lines if line.startswith(("import ", "from "))}
        assert not imported & absent, module


def test_the_demo_runs_without_pynini():
    script = "import sys; sys.modules.update(pynini=None, pywrapfst=None); from fstmt.cli.app import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "demo", "--threads", "1"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "El perro negro" in done.stdout
