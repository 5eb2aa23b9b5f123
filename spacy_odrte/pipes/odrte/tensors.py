"""Turning a group of windows into the table network's tensors, and its indices back into words."""

from collections.abc import Iterator, Mapping, Sequence

import numpy
import torch
from torch import Tensor

from ...networks.spans import NO_TYPE
from ...networks.tables.tensors import Batch, Gold
from ...text.windows import Window, inside
from ..annotation import Annotation
from ..base import Group, Known


def shifts(group: Group) -> Iterator[tuple[Window, int]]:
    """Yield each window, with the shift from its document's word indices to the batch's."""
    offset = 0
    for window in group:
        yield window, offset - window.start
        offset += len(window)


def batch_of(group: Group, vectors: Tensor, known: Known, *, by_norm: bool) -> Batch:
    """Build a group's `Batch`. With `by_norm`, the lexicon is keyed by NORM, and else by ORTH."""
    hashes = [(w.words.norms if by_norm else w.words.hashes)[w.start : w.end] for w in group]
    joins = [w.words.joins[w.start : w.end] for w in group]
    columns = numpy.array([*map(len, group)]), numpy.concatenate(hashes), numpy.concatenate(joins)
    lengths, *features = (torch.from_numpy(column).to(vectors.device) for column in columns)
    batch = Batch(vectors, lengths, features[0], features[1])
    if group[0].doc_index not in known:
        return batch
    spans = [
        (first + shift, last + shift)
        for window, shift in shifts(group)
        for first, last, *_ in inside(known[window.doc_index].mentions, window)
    ]
    return batch._replace(entities=_tensor(list(dict.fromkeys(spans)), 2, vectors.device))


def gold_of(
    group: Group,
    annotations: Mapping[int, Annotation],
    relation_ids: Mapping[str, int],
    type_ids: Mapping[str, int],
    device: torch.device,
) -> Gold:
    triples, types = [], []
    for window, shift in shifts(group):
        entities, facts = annotations[window.doc_index].within(window)
        spans = {m.cluster: (m.first + shift, m.last + shift) for (m,) in entities}
        triples += [(*spans[f.head], *spans[f.tail], relation_ids[f.relation]) for f in facts]
        types += [type_ids.get(mention.place[2], NO_TYPE) for (mention,) in entities]
    table = _tensor(triples, 5, device)
    gold = Gold(table[:, :4], table[:, 4], _tensor(types, 1, device)[:, 0])
    texts = [annotations[window.doc_index] for window in group]
    if all(text.relations is None for text in texts):
        return gold
    mask = [text.is_annotated_for(relation_ids) for text in texts]
    return gold._replace(annotated=_tensor(mask, len(relation_ids), device))


def by_window(group: Group, edges: Tensor, *columns: Tensor) -> list[list[tuple]]:
    """Sort rows of word indices into their windows, renumbered as words of the documents.

    Each item of a window's list is a row of `edges`, and then that row of each of the `columns`.
    """
    rows = edges.cpu().numpy()
    window_of = numpy.cumsum([*map(len, group)]).searchsorted(rows[:, 0], side="right")
    rows = rows - numpy.array([shift for _, shift in shifts(group)])[window_of, None]
    found: list[list[tuple]] = [[] for _ in group]
    items = zip(rows.tolist(), *(column.tolist() for column in columns), strict=True)
    for index, item in zip(window_of.tolist(), items, strict=True):
        found[index].append(item)
    return found


def _tensor(rows: Sequence, width: int, device: torch.device) -> Tensor:
    return torch.tensor(rows, dtype=torch.long).view(-1, width).to(device)
