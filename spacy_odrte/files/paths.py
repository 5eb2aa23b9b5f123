"""What a path stands for: its kind of file, or a standard stream."""

from pathlib import Path

# As an output, it stands for standard output.
STDIN = Path("-")


def display_name(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def is_stream(path: Path) -> bool:
    """Whether the path is a standard stream, a pipe or a device, which cannot be replaced."""
    return path == STDIN or (path.exists() and not path.is_file() and not path.is_dir())


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def kind_of(path: Path) -> str:
    """Return the extension in lower case: ".csv" for both "a.CSV" and "a.csv.gz"."""
    return ((is_gzipped(path) and Path(path.stem).suffix) or path.suffix).lower()
