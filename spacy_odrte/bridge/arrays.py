"""Cutting a numpy or cupy array into one view for each document."""

from collections.abc import Iterable
from itertools import accumulate, pairwise

from thinc.types import Floats2d


def split_rows(array: Floats2d, lengths: Iterable[int]) -> list[Floats2d]:
    return [array[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]
