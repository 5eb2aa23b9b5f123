"""What needs a new process to measure: starting up, and memory against the input's size."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import srsly
from matplotlib.figure import Figure

from .timing import print_table

WORD_COUNTS = 1_000, 10_000, 25_000, 50_000, 100_000
TEXT_COUNTS = 10_000, 100_000
# Linux's high-water mark, since `ru_maxrss` starts from that of the parent process.
REPORT = """
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(json.dumps([time.perf_counter() - start, peak / 1e6]))
"""
EXTRACT = f"""
import json, re, sys, time
start = time.perf_counter()
from spacy_odrte.cli import app
app(["extract", *sys.argv[1:]], standalone_mode=False)
{REPORT}"""
READ_DOCUMENT = f"""
import json, re, sys, time, spacy
nlp = spacy.load(sys.argv[1])
nlp("This sentence only warms the code up.")
text = sys.stdin.read()
start = time.perf_counter()
nlp(text)._.triples
{REPORT}"""


def start_up(models: dict[str, str], data: Path, rounds: int) -> None:
    commands = {
        "`odrte --help`": ["-c", "from spacy_odrte_command import main; main()", "--help"],
        "`import spacy`": ["-c", "import spacy"],
        "`import spacy, spacy_transformers`": ["-c", "import spacy, spacy_transformers"],
        '`spacy.blank("en")`': ["-c", "import spacy; spacy.blank('en')"],
    }
    for name, path in models.items():
        commands[f"{name}, loading and one text"] = [
            "-c",
            f"import spacy; spacy.load({path!r})('a')",
        ]
        commands[f"{name}, `odrte extract`"] = ["-m", "spacy_odrte", "extract", path, str(data)]

    def seconds(arguments: list[str]) -> float:
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], capture_output=True, check=True)
        return time.perf_counter() - start

    rows = [
        [name, f"{statistics.median(seconds(arguments) for _ in range(rounds)):.1f}"]
        for name, arguments in commands.items()
    ]
    print_table(["a whole process", "seconds"], rows)


def corpora(name: str, model: str, texts: list[str]) -> None:
    """Each text has a word of its own, so that the vocabulary grows as a real corpus's does."""
    rows = []
    for count, options in [*((count, []) for count in TEXT_COUNTS), (TEXT_COUNTS[0], ["--ray"])]:
        with tempfile.TemporaryDirectory() as scratch:
            source, output = Path(scratch, "in.jsonl"), Path(scratch, "out.jsonl")
            numbered = zip(range(count), cycle(texts))
            srsly.write_jsonl(source, ({"text": f"{text} Ref{i}"} for i, text in numbered))
            command = [sys.executable, "-c", EXTRACT, model, source, "--output", output, *options]
            seconds, peak = json.loads(subprocess.check_output(command))
        rows.append([" ".join([f"{count:,}", *options]), f"{seconds:.0f}", f"{peak:.2f}"])
    print_table([f"{name}, texts", "seconds", "the command's own peak GB"], rows)


def lengths(name: str, model: str, texts: list[str], plot: Path | None) -> None:
    words, results = " ".join(texts).split(), []
    for count in WORD_COUNTS:
        document = " ".join(islice(cycle(words), count))
        command = [sys.executable, "-X", "utf8", "-c", READ_DOCUMENT, model]
        results.append(json.loads(subprocess.check_output(command, input=document.encode())))
    rows = [
        [f"{n:,}", f"{s:.2f}", f"{gb:.2f}"] for n, (s, gb) in zip(WORD_COUNTS, results, strict=True)
    ]
    print_table([f"{name}, words in a document", "seconds", "peak GB"], rows)
    if plot is not None:
        figure = Figure(figsize=(8, 2.8), layout="constrained")
        panels = figure.subplots(1, 2), ("seconds", "peak memory, GB"), zip(*results, strict=True)
        for axes, title, values in zip(*panels, strict=True):
            axes.plot(WORD_COUNTS, values, marker="o")
            axes.set(title=title, xlabel="words in one document", ylim=(0, 1.15 * max(values)))
        figure.savefig(plot, dpi=100)
