"""The checks of `generate`: their names, and the parameters that call for each."""

from __future__ import annotations

from collections.abc import Callable

from repro_workloads.generating import endings, in_transformers, properties, truncating
from repro_workloads.generating.backends import Backend
from repro_workloads.generating.promises import why_not_padded
from repro_workloads.generating.reference import Reference


def chosen(reference: Reference) -> dict[str, Callable[[Backend, Reference], str]]:
    params = reference.params
    is_own, inputs = params["backend"] == "transformers", params["inputs"]
    has_rows, has_beams = params["batch_size"] > 1, params["num_beams"] > 1
    may_end = is_own and has_beams and inputs == "text"
    listed = {
        "every weight is loaded": (in_transformers.loading_keeps_the_checkpoint, True),
        "truncation keeps its side or refuses": (
            truncating.truncation_keeps_its_side,
            params["truncation"] != "none",
        ),
        "the dtype asked for is the dtype run": (properties.dtype_is_kept, True),
        "the sliding window takes effect": (
            in_transformers.window_takes_effect,
            is_own and reference.window > 0,
        ),
        "every answer is whole": (properties.answers_are_whole, True),
        "cached equals uncached": (properties.cached_equals_uncached, is_own),
        "log-probabilities equal those of transformers": (properties.cached_equals_uncached, not is_own),
        "a row alone equals the row in a padded batch": (properties.alone_equals_padded, has_rows),
        "a row alone equals the row in an unpadded batch": (
            properties.alone_equals_unpadded,
            has_rows and bool(why_not_padded(reference.model)),
        ),
        "beam search equals a plain search": (properties.beams_equal_plain_search, has_beams),
        "beams end as they do alone": (endings.endings_do_not_depend_on_the_batch, may_end and has_rows),
        "beams end as in a plain search": (endings.endings_equal_plain_search, may_end),
        "each row sees its own picture": (properties.each_row_sees_its_picture, inputs != "text"),
        "the same holds in float32": (
            in_transformers.all_holds_in_float32,
            is_own and params["dtype"] != "float32",
        ),
        "every tile of a picture is seen": (in_transformers.every_tile_is_seen, is_own and inputs == "image"),
        "the text half alone has the dtype asked for": (
            in_transformers.text_half_keeps_the_dtype,
            is_own and in_transformers.has_text_half(reference),
        ),
        "saving and reloading change nothing": (in_transformers.saving_changes_nothing, is_own),
    }
    return {name: check for name, (check, applies) in listed.items() if applies}
