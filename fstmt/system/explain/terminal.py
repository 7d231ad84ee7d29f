"""An explanation in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fstmt.system.explain.explanation import Explanation
from fstmt.system.explain.sections import Section, format_number, list_sections, mask_control_codes


def print_explanation(explanation: Explanation, console: Console) -> None:
    """Print the sentence, its translation and each section."""
    console.print(Text(mask_control_codes(explanation.sentence)), soft_wrap=True)
    console.print(Text(mask_control_codes(explanation.translation), "bold"), soft_wrap=True)
    for section in list_sections(explanation):
        console.print(Text(f"\n{section.title}", "bold underline"))
        for note in section.notes:
            console.print(Text(mask_control_codes(note)), soft_wrap=True)
        if section.rows:
            console.print(_build_table(section))


def _build_table(section: Section) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name, cell in zip(section.columns, section.rows[0], strict=True):
        table.add_column(name, justify="left" if isinstance(cell, str) else "right", overflow="fold")
    for row in section.rows:
        texts = (mask_control_codes(cell) if isinstance(cell, str) else format_number(cell) for cell in row)
        table.add_row(*map(Text, texts))
    return table
