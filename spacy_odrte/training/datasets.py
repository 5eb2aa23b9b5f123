"""Public benchmarks: pinned addresses, verified, and saved in the native format."""

import hashlib
import tempfile
from pathlib import Path
from typing import NamedTuple

from ..errors import UserError
from ..files.download import download
from ..files.reading import reading_bytes

HOST = "https://raw.githubusercontent.com"
PRGC = "hy-struggle/PRGC/8bbaf340472d232f09a0b8004457b712e1ff1a66/data"
ONEREL = "China-ChallengeHub/OneRel/cbad87432539e06510c1c894d7eee3af27e9eb10/data"
PFN = "Coopercoppers/PFN/6173b3e6b048d1307766ee5d2f8178b30d6675b2/data"
TAG = "ridiculouz/TaG/3eec8f2c6b12232e05d610b1e2758a34c566616e/data/docred"
SPLITS = ("train", "dev", "test")


class File(NamedTuple):
    """A file of a data set. Its checksum is a git blob id, which anyone can check."""

    address: str
    checksum: str


def _benchmark(folder: str, dev_name: str, *checksums: str) -> dict[str, File]:
    return {
        split: File(f"{folder}/{name}_triples.json", checksum)
        for split, name, checksum in zip(
            SPLITS, ("train", dev_name, "test"), checksums, strict=True
        )
    }


DATASETS = {
    "webnlg": _benchmark(
        f"{PRGC}/WebNLG",
        "val",
        "be0b6b3e1fb7b26bfcdac581696c49a3107ae2e3",
        "d7179662173c6118dcd5fcd6df89487a50a24762",
        "01f584f53d84b67d7e0889a9adf4a7a8b2c2aac7",
    ),
    "webnlg_star": _benchmark(
        f"{PRGC}/WebNLG-star",
        "val",
        "ba70fe91656d808f6719ed1f5f9396df631eb2b2",
        "bae5c0e5d091a91072f4c5cef30d2db6c0f92507",
        "ec1f562bcc5bbab3276e3592d82887e48d348526",
    ),
    "nyt": _benchmark(
        f"{ONEREL}/NYT",
        "dev",
        "fae3268ddd08b03781b85c29327134096fe850a2",
        "d9e0a399000ea67c22ca7b99f3ffe85e7ed5db28",
        "9a93b6d611af0f26e157ae884dd53a1a86e3d183",
    ),
    "nyt_star": _benchmark(
        f"{PRGC}/NYT-star",
        "val",
        "fa19372b0fb2b433879dbae7e251d754f38bb6db",
        "c8589c44419d61cdcd7492c4f2623abc104d02c9",
        "3a076015ffaf8f2403e1efe42d2d5f876e9eb6e6",
    ),
    "conll04": _benchmark(
        f"{PFN}/CONLL04",
        "dev",
        "d91264b330f85196f4841eae37f3ec1bc5cff46d",
        "d85d80238c6d62d1f27af8f381415f4fd7ab7765",
        "1e0d626fef87b1a29394956c039662c4d5534209",
    ),
    "scierc": _benchmark(
        f"{PFN}/SCIERC",
        "dev",
        "d2ff4c03ddfe1699cb8d56c6530fb131bc80f3a3",
        "219e0c43895336306ed55810af3dc2a5b785c45a",
        "2d657e75bb075c64be0f4c54d1079851222b6587",
    ),
    # Its test set has no public labels. Dev is what papers report, so choose on held-out train.
    "docred": {
        "train": File(f"{TAG}/train_annotated.json", "7917c6888ccb22d684265503337717f4ca5fb2a7"),
        "dev": File(f"{TAG}/dev_gc.json", "9ee46f0bdd31a3f4f2f49a606e65a38b44510602"),
    },
}


def fetch(name: str, split: str, target: Path, *, source: Path | None = None) -> None:
    """Write `target` unless it exists. `source` is a folder with a copy of the data set."""
    if target.exists():
        return
    if split not in DATASETS.get(name, ()):
        raise UserError(
            f"{target} does not exist, and {name!r} has no {split!r} file to download. "
            f"These have {', '.join(SPLITS)}, but DocRED no test: {', '.join(DATASETS)}."
        )
    file = DATASETS[name][split]
    remote_name = file.address.rpartition("/")[2]
    if source is None:
        origin = f"{HOST}/{file.address}"
        content = download(origin)
    else:
        names = (f"{each}{end}" for each in (remote_name, f"{split}.json") for end in ("", ".gz"))
        if not (copies := [source / each for each in names if (source / each).is_file()]):
            raise UserError(f"{source} holds neither {remote_name} nor {split}.json.")
        with reading_bytes(copies[0]) as stream:
            origin, content = str(copies[0]), stream.read()
    if blob_id(content) != file.checksum:
        raise UserError(
            f"{origin} is not {name}'s {split} file: its checksum differs. Get it again."
        )
    with tempfile.TemporaryDirectory() as scratch:
        verified = Path(scratch, remote_name)
        verified.write_bytes(content)
        _convert(verified, target)


def blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def _convert(source: Path, target: Path) -> None:
    # Imported here, so that finding a file already in place takes no time.
    from ..extraction.conversion import convert
    from ..pipes.loading import blank_pipeline

    convert(source, target, blank_pipeline("xx"))
