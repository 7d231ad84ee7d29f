import pytest

PLF = "((('la',0,1),),(('ola',-1,1),('cola',-2,1),),)\n()\n"


@pytest.fixture
def plf(tmp_path):
    (tmp_path / "in.plf").write_text(PLF)
    return tmp_path / "in.plf"


def test_best_from_a_pipe(cli):
    assert cli("lattice", "best", "--format", "plf", "--ids", stdin=PLF).stdout == "0\tla ola\n1\t\n"


def test_an_unknown_format_is_not_taken_for_text(cli):
    assert "--format" in cli("lattice", "best", stdin="a 0.5 b 0.5\n", fails=True).stderr


def test_nbest_reads_back(cli, plf):
    listed = cli("lattice", "nbest", plf).stdout
    assert listed.splitlines()[1] == "0 ||| la cola ||| posterior= -2 words= -2 ||| -2"
    assert cli("lattice", "nbest", stdin=listed).stdout == listed


def test_convert(cli, plf, tmp_path):
    cli("lattice", "convert", plf, "--to", "openfst-binary", "-o", tmp_path / "out", "--beam", 0.5)
    listed = cli("lattice", "nbest", "--format", "openfst", stdin=(tmp_path / "out/000000.fst").read_bytes()).stdout
    assert listed == "0 ||| la ola ||| posterior= -1 words= -2 ||| -1\n"


def test_convert_spares_its_input(cli, plf, tmp_path):
    for output in (tmp_path, plf):
        assert "overwrite" in cli("lattice", "convert", plf, "--to", "cn", "-o", output, fails=True).stderr
    assert plf.read_text() == PLF


def test_oracle(cli, plf, tmp_path):
    (tmp_path / "ref").write_text("La cola\nsí sí\n")
    done = cli("lattice", "oracle", plf, "--reference", tmp_path / "ref")
    assert done.stdout == "la cola\n\n"
    assert "oracle 50.00% (2), best path 75.00% (3)" in done.stderr


def test_draw(cli, plf, tmp_path):
    cli("lattice", "draw", plf, "-o", tmp_path / "a.dot")
    assert '1 -> 2 [label="cola 0.27"]' in (tmp_path / "a.dot").read_text()
