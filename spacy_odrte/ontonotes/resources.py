"""Finding, downloading and loading the annotator's English pipeline, WordNet and PropBank."""

import hashlib
import io
import os
import zipfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path, PurePosixPath

import spacy
import srsly
import typer
from spacy.cli.download import download as download_pipeline
from spacy.language import Language

from ..errors import UserError, logger
from ..files.download import download
from ..files.writing import replacing, replacing_folder
from .propbank import Frame, Frames, read_frames
from .senses import SenseChooser
from .wordnet import DATA_FILES, INDEX_FILE, WordNet

PIPELINES = "en_core_web_sm", "en_core_web_md", "en_core_web_lg", "en_core_web_trf"
WORDNET_ADDRESS = (
    "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora/wordnet.zip"
)
WORDNET_SHA256 = "cbda5ea6eef7f36a97a43d4a75f85e07fccbb4f23657d27b4ccbc93e2646ab59"
WORDNET_FILES = INDEX_FILE, *DATA_FILES.values()
INSTALLED_WORDNETS = Path("/usr/share/wordnet"), Path("~/nltk_data/corpora/wordnet").expanduser()
PROPBANK_ADDRESS = "https://github.com/propbank/propbank-frames/archive/c66e0ccf28b53f00051b187db83e937b5bee2e32.zip"
FRAMES_FILE = "propbank.json"

# Maps each path in a folder or an archive to a function that reads the file.
Listing = dict[PurePosixPath, Callable[[], bytes]]


def home() -> Path:
    return Path(os.environ.get("ODRTE_RESOURCES") or typer.get_app_dir("spacy-odrte"))


def find_pipeline() -> str | None:
    saved = home() / "pipeline"
    return next(filter(spacy.util.is_package, PIPELINES), str(saved) if saved.exists() else None)


def find_wordnet() -> Path | None:
    folders = home() / "wordnet", *INSTALLED_WORDNETS
    return next((f for f in folders if all((f / name).exists() for name in WORDNET_FILES)), None)


@cache
def load_pipeline(name: str | None, device: object = None) -> Language:
    """Load a pipeline onto the current device. `device` keeps each device's copy apart."""
    try:
        return spacy.load(name or PIPELINES[0])
    except OSError as error:
        raise UserError(
            "Tags, parses and names need a trained English pipeline. Run `odrte download`, or "
            f"`python -m spacy download {name or PIPELINES[0]}`."
        ) from error


@cache
def load_senses(folder: Path | None) -> SenseChooser:
    if folder is None:
        raise UserError(
            "Word senses need WordNet. Run `odrte download`, or on Debian and Ubuntu "
            "`apt install wordnet-base wordnet-sense-index`."
        )
    return SenseChooser(WordNet(folder))


@cache
def load_frames(folder: Path) -> Frames:
    if not (path := folder / FRAMES_FILE).exists():
        logger.warning("Without PropBank, every verb gets its first frame. Run `odrte download`.")
        return {}
    return {lemma: [Frame(*row) for row in rows] for lemma, rows in srsly.read_json(path).items()}


def install(source: Path | None) -> list[str]:
    """Install the missing resources, from `source` if given. Return a message for each failure."""
    if source is not None and not source.is_dir():
        raise UserError(f"{source}: there is no such folder.")
    problems = []
    for name, find, get in (
        ("An English pipeline", find_pipeline, _get_pipeline),
        ("WordNet", find_wordnet, _get_wordnet),
        ("PropBank", _find_frames, _get_frames),
    ):
        try:
            if find() is None:
                get(source)
            logger.info("%s: %s", name, find())
        except UserError as error:
            problems.append(f"{name}: {error}")
    load_frames.cache_clear()
    return problems


def _find_frames() -> Path | None:
    return next(home().glob(FRAMES_FILE), None)


def _get_pipeline(source: Path | None) -> None:
    if source is None:
        try:
            download_pipeline(PIPELINES[0])
        except (SystemExit, OSError) as error:
            raise UserError(f"`python -m spacy download {PIPELINES[0]}` failed.") from error
        return
    folders = (file.parent for file in sorted(source.rglob("config.cfg")))
    if not (folder := next((path for path in folders if (path / "parser").is_dir()), None)):
        raise UserError(f"{source} holds no unpacked spaCy pipeline with a parser.")
    with replacing_folder(home() / "pipeline") as target:
        spacy.load(folder).to_disk(target)


def _list_archive(archive: Path | io.BytesIO) -> Listing:
    try:
        opened = zipfile.ZipFile(archive)
    except zipfile.BadZipFile as error:
        raise UserError(f"{archive}: this is not a whole zip file ({error}).") from error
    return {PurePosixPath(name): partial(opened.read, name) for name in opened.namelist()}


def _list_folder(folder: Path) -> Listing:
    """List the files under a folder, including those inside zip files."""
    listing: Listing = {}
    for file in sorted(folder.rglob("*")):
        if file.suffix == ".zip":
            listing |= _list_archive(file)
        else:
            listing[PurePosixPath(file.as_posix())] = file.read_bytes
    return listing


def _get_wordnet(source: Path | None) -> None:
    if source is None:
        if hashlib.sha256(content := download(WORDNET_ADDRESS)).hexdigest() != WORDNET_SHA256:
            raise UserError(f"{WORDNET_ADDRESS} has another checksum than expected.")
        listing = _list_archive(io.BytesIO(content))
    else:
        listing = _list_folder(source)
    folders = (path.parent for path in listing if path.name == INDEX_FILE)
    if not (whole := [f for f in folders if all(f / name in listing for name in WORDNET_FILES)]):
        raise UserError(f"{source} holds no folder with {', '.join(WORDNET_FILES)}.")
    with replacing_folder(home() / "wordnet") as target:
        target.mkdir()
        for name in WORDNET_FILES:
            (target / name).write_bytes(listing[whole[0] / name]())


def _get_frames(source: Path | None) -> None:
    listing = (
        _list_folder(source) if source else _list_archive(io.BytesIO(download(PROPBANK_ADDRESS)))
    )
    files = (read() for path, read in listing.items() if path.match("frames/*.xml"))
    if not (frames := read_frames(files)):
        raise UserError(f"{source} holds no `frames` folder of PropBank 3.4 or later.")
    with replacing(home() / FRAMES_FILE) as target:
        srsly.write_json(target, frames)
