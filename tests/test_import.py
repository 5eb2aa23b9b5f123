"""Importing the package registers the extensions, whatever the program is called."""

import subprocess
import sys

import pytest

USE = "from spacy.tokens import Doc; from spacy.vocab import Vocab; print(Doc(Vocab())._.triples)"


@pytest.mark.parametrize(
    ("program", "imports"),
    [
        (["odrte.py"], "import spacy_odrte"),
        (["-m", "odrte"], "import spacy, spacy_odrte_command, spacy_odrte"),
    ],
)
def test_a_program_named_odrte_gets_the_extensions(tmp_path, program, imports):
    (tmp_path / "odrte.py").write_text(f"{imports}\n{USE}")
    assert subprocess.check_output([sys.executable, *program], cwd=tmp_path).strip() == b"()"
