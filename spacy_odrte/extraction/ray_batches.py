"""Extracting triples inside a Ray Data job, through `map_batches`."""

from collections.abc import Sequence
from typing import Any

from ..data.records import Record
from ..data.schema import RelationSchema
from ..errors import UserError, require
from ..formats import json_records, native
from ..pipes.loading import extractor_of, load_pipeline
from .run import Extraction

READ_COLUMNS = "text", "clusters", "entities", "sentence_starts"


class RayExtractor:
    """Adds `triples` to rows that have a `text`, and for `docre` also `clusters`.

    `model` is a folder or a package that each worker can load, which it does once. A worker uses
    the GPU that Ray gave it, if any. A bad row has null triples and a reason in `triples_error`.
    """

    def __init__(
        self,
        model: str,
        *,
        threshold: float | None = None,
        find_entities: bool = False,
        schema: RelationSchema | None = None,
    ) -> None:
        ray = require("ray", "ray")
        gpu_id = 0 if ray.is_initialized() and ray.get_gpu_ids() else -1  # Ray hides the other GPUs
        nlp = load_pipeline(str(model), gpu_id=gpu_id, threshold=threshold, schema=schema)
        self.extraction = Extraction(nlp, find_entities)

    def __call__(self, batch: Any) -> Any:
        import pyarrow
        from ray.data.block import BlockAccessor

        from ..formats import parquet

        table = BlockAccessor.for_block(BlockAccessor.batch_to_block(batch)).to_arrow()
        names = {name: name.strip().lower() for name in table.column_names}
        if "text" not in names.values():
            raise UserError(f'No column is named "text", only {[*names]}. Rename one.')
        read = table.select([name for name, plain in names.items() if plain in READ_COLUMNS])
        rows = self._extract(parquet.objects_of(read, "the dataset"))
        types = {"triples": parquet.TRIPLES, "triples_error": pyarrow.string()}
        if "clusters" in extractor_of(self.extraction.nlp).record_fields:
            moved = [key for row in rows for key in row.keys() & {"other clusters"}]
            types |= dict.fromkeys(["clusters", *moved], pyarrow.json_())
        return parquet.with_columns(table, rows, types)

    def _extract(self, rows: Sequence[dict[str, Any] | None]) -> list[dict[str, Any]]:
        from ..formats.parquet import UNREADABLE

        records, results = dict[int, Record](), {}
        for index, row in enumerate(rows):
            try:
                if row is None:
                    raise UserError(UNREADABLE)
                (record,) = json_records.texts_of([("", row)])
                records[index] = self.extraction.check(record)
            except UserError as error:
                problem = {"triples": None, "triples_error": str(error).lstrip(",: ")}
                results[index] = (row or {}) | problem
        found = map(native.to_json, self.extraction(records.values()))
        results.update(zip(records, found, strict=True))
        return [results[index] for index in range(len(rows))]
