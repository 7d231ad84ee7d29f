"""Writes commands.md from the commands' own help. Run it with `bin/python docs/generate_commands.py`."""

from collections import Counter
from collections.abc import Iterator
from enum import EnumType
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from typer.main import get_command

from fstmt.cli.app import app

PAGE = Path(__file__).with_name("commands.md")
SHARED_BY = 4  # an option that this many commands have is described once
INTRODUCTION = """# Commands

`docs/generate_commands.py` writes this page from the commands' own help, which `fstmt COMMAND --help` also prints.
Giving two values to an option that takes one is an error."""


def list_commands(command: Any, name: str = "fstmt") -> Iterator[tuple[str, Any]]:
    """Each command that is not a group, with its full name."""
    if not hasattr(command, "commands"):
        yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from list_commands(inner, f"{name} {word}")


def list_choices(hint: Any) -> list[str]:
    """The values of the Literal and Enum types in a type hint."""
    if isinstance(hint, EnumType):
        return [member.value for member in hint.__members__.values()]
    if get_origin(hint) is Literal:
        return list(get_args(hint))
    return [choice for inner in get_args(hint) for choice in list_choices(inner)]


def spell_parameter(parameter: Any) -> str:
    """An option's flags, or an argument's name in capitals."""
    if parameter.param_type_name == "option":
        return ", ".join(parameter.opts + parameter.secondary_opts)
    return (parameter.metavar or parameter.name).strip("[].").upper()


def describe_parameter(parameter: Any, hint: Any) -> str:
    """Its help, its choices and its default."""
    sentences = [parameter.help] if parameter.help else []
    if choices := list_choices(hint):
        sentences.append(f"One of {', '.join(choices)}.")
    default = parameter.show_default if isinstance(parameter.show_default, str) else parameter.default
    if parameter.required and parameter.param_type_name == "option":
        sentences.append("Required.")
    elif default is not None and default is not False:
        sentences.append(f"Default: {default}.")
    return " ".join(sentences)


def describe_parameters(command: Any) -> list[tuple[str, str]]:
    """The spelling and the description of each of a command's parameters."""
    hints = get_type_hints(command.callback.__wrapped__)
    return [(spell_parameter(each), describe_parameter(each, hints[each.name])) for each in command.params]


def format_usage(name: str, command: Any) -> str:
    """The command with its arguments. Optional ones are in brackets."""
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    words = [(spell_parameter(each) + "..." * (each.nargs < 0), each.required) for each in arguments]
    return " ".join([name, *(word if required else f"[{word}]" for word, required in words)])


def format_list(rows: list[tuple[str, str]]) -> str:
    """A Markdown list of parameters."""
    return "\n".join(f"- `{spelling}`: {description}" for spelling, description in rows)


def render_page() -> str:
    """The text of commands.md."""
    commands = dict(list_commands(get_command(app)))
    rows = {name: describe_parameters(command) for name, command in commands.items()}
    counts = Counter(row for own in rows.values() for row in own if row[0].startswith("-"))
    shared = [row for row, count in counts.items() if count >= SHARED_BY]
    parts = [INTRODUCTION, "## Shared options", format_list(shared)]
    for name, command in commands.items():
        own = [row for row in rows[name] if row not in shared]
        flags = ", ".join(f"`{row[0]}`" for row in rows[name] if row in shared)
        usage = format_usage(name, command)
        parts += [f"## {name}", f"`{usage}`" * (usage != name), command.help, format_list(own)]
        parts += [f"Shared options: {flags}."] * bool(flags)
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render_page(), "utf-8")
