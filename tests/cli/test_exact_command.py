import pytest

pytest.importorskip("pynini")

TEXT = "The black dog sleeps in the garden.\n\nZoltan reads a green book.\n"


def test_exact_search_agrees_with_a_wide_beam(cli, demo_model):
    wide = cli("translate", demo_model, "--beam", 50, "--expansions", 5000, stdin=TEXT).stdout
    assert cli("translate", demo_model, "--exact", stdin=TEXT).stdout == wide


@pytest.mark.parametrize(
    ("options", "message"), [(("--max-states", 5), "raise --max-states"), (("--mbr",), "component mbr")]
)
def test_what_exact_search_cannot_do_is_an_error(cli, demo_model, options, message):
    assert message in cli("translate", demo_model, "--exact", *options, stdin=TEXT, fails=True).stderr


def test_the_system_offers_explanations_and_machines(demo_system):
    assert demo_system.explain("The dog runs.", want="El perro corre.").verdict.kind == "chosen"
    machines = demo_system.machines(["The dog runs."])
    assert (next(machines.inputs()) @ dict(machines.components())["units"]).num_states() > 3
