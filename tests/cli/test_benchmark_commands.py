import typer

from benchmarks.commands import COMMANDS
from fstmt.cli.app import app


def test_every_command_is_timed():
    groups = typer.main.get_command(app).commands
    names = [f"{name} {sub}".strip() for name, group in groups.items() for sub in getattr(group, "commands", [""])]
    assert "lm score" in names
    names.remove("serve")  # it never ends, so benchmarks/server.py times its answers
    assert [name for name in names if not any(f"{row.line} ".startswith(f"{name} ") for row in COMMANDS)] == []
