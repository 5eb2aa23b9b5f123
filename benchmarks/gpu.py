"""Speed and memory on a GPU against the baselines, with nothing to download.

    python -m benchmarks.gpu

Every side uses one encoder of BERT-base's shape with random weights, which cost the same. Ours
first learns the sample corpus, so that it has triples to decode.
"""

import argparse
import gc
import tempfile
from collections.abc import Callable
from pathlib import Path

import spacy
import torch
import transformers

from spacy_odrte.bridge.devices import select_device
from spacy_odrte.formats.reading import read_texts
from spacy_odrte.training import loop as training
from spacy_odrte.training import presets

from . import throughput
from .baselines import BATCH_SIZE
from .timing import print_table

SAMPLE = Path(__file__).parent.parent / "assets" / "sample" / "train.jsonl"
# Few enough that names break into several pieces, as they do in a real vocabulary.
LEARNED_PIECES = 1500


def save_random_encoder(texts: list[str], layers: int, width: int, folder: Path) -> str:
    tokenizer = transformers.BertTokenizer(do_lower_case=False, model_max_length=512)
    tokenizer.train_new_from_iterator(texts, LEARNED_PIECES).save_pretrained(folder)
    sizes = {
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_attention_heads": width // 64,
    }
    config = transformers.BertConfig(num_hidden_layers=layers, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


def peak_gigabytes(work: Callable[[], object]) -> str:
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    work()
    return f"{torch.cuda.max_memory_allocated() / 1e9:.2f}"


def memory(model: str, encoder: str, texts: list[str]) -> None:
    few = texts[: 2 * BATCH_SIZE]
    works = {
        "literal, inference": lambda: throughput.literal_model(model, encoder).run(few),
        "`accurate`, inference": lambda: list(spacy.load(model).pipe(texts)),
        "literal, training": lambda: throughput.literal_model(model, encoder).learn(few),
        "`accurate`, training": lambda: throughput.training_timer(SAMPLE, encoder, 10)(),
    }
    print_table(
        ["memory", "peak GB"], [[name, peak_gigabytes(work)] for name, work in works.items()]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a GPU against the two baselines.")
    parser.add_argument("--gpu-id", type=int, default=0, help="-1 tries the script on a CPU")
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--width", type=int, default=768)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--batches", type=int, default=20, help="of the literal baseline, a round")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    select_device(arguments.gpu_id)
    texts = [record.text for record in read_texts(SAMPLE)]
    with tempfile.TemporaryDirectory() as scratch:
        encoder = save_random_encoder(
            texts, arguments.layers, arguments.width, Path(scratch, "bert")
        )
        config = presets.load_preset("accurate", encoder=encoder)
        run = {"epochs": arguments.epochs, "gpu_id": arguments.gpu_id}
        model = str(training.train(config, SAMPLE, Path(scratch, "run"), **run))
        sizes = arguments.rounds, encoder, arguments.batches
        throughput.inference({"`accurate`": model}, texts, *sizes)
        throughput.training(model, SAMPLE, texts, *sizes)
        if arguments.gpu_id >= 0:
            memory(model, encoder, texts)


if __name__ == "__main__":
    main()
