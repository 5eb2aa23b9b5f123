"""Imports point down the table in docs/architecture.md."""

import ast
from pathlib import Path

import spacy_odrte

PACKAGE = Path(spacy_odrte.__file__).parent
LAYERS = [
    {"__init__", "__main__"},
    {"cli"},
    {"training"},
    {"extraction", "evaluation"},
    {"pictures"},
    {"graph"},
    {"factory"},
    {"pipes", "ontonotes"},
    {"formats", "scoring"},
    {"networks"},
    {"encoders"},
    {"bridge"},
    {"text", "files"},
    {"data"},
    {"errors", "choices", "progress", "ragged"},
]


def test_imports_point_down():
    depth = {name: i for i, names in enumerate(LAYERS) for name in names}
    for file in PACKAGE.rglob("*.py"):
        parts = file.relative_to(PACKAGE).with_suffix("").parts
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                for name in [node.module] if node.module else [each.name for each in node.names]:
                    assert depth[name.split(".")[0]] > depth[parts[0]], f"{file} imports {name}"
