"""Refusing an option that takes one value and is given several. Click would silently keep the last."""

from copy import copy
from typing import Any

import typer
from typer.core import TyperGroup


class SingleValueGroup(TyperGroup):
    """A group of commands that refuses different values for an option that takes one."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None:
            _refuse_repeats(command, list(rest))
        return name, command, rest


def _refuse_repeats(command: Any, args: list[str]) -> None:
    """Find repeated options, by parsing with a copy of the command whose options all collect their values."""
    while args and args[0] in getattr(command, "commands", ()):
        command = command.commands[args.pop(0)]
    trial = copy(command)
    trial.params = list(map(copy, command.params))
    single = [each for each in trial.params if each.param_type_name == "option" and not each.multiple]
    for option in single:
        option.multiple = True
    values, *_ = trial.make_parser(trial.context_class(trial, resilient_parsing=True)).parse_args(args)
    for option in single:
        given = values.get(option.name)
        if isinstance(given, list) and len(set(given)) > 1:
            problem = f"it takes one value, but was given {' and '.join(map(str, dict.fromkeys(given)))}"
            raise typer.BadParameter(problem, param_hint="/".join(option.opts + option.secondary_opts))
