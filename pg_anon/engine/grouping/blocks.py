"""Blocks: sets of rows that are grouped on their own, and whose classes are then numbered as one grouping.

Each method has its own rule for where to cut, since each must keep something different true of both halves.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from pg_anon.columns import Array
from pg_anon.engine.rows import class_count, offset


def cut_blocks(rows: Array, most_rows: int, lower_half: Callable[[Array], Array]) -> Iterator[Array]:
    """Halve the rows until no block is too large. Lower halves come first, and rows keep their order.

    Args:
        rows: The rows to cut.
        most_rows: The most rows in one block.
        lower_half: Takes some of the rows, and gives a mask of those below its cut. Neither side may be empty.
    """
    pending = [rows]
    while pending:
        block = pending.pop()
        if len(block) <= most_rows:
            yield block
        else:
            lower = lower_half(block)
            pending += [block.compress(~lower), block.compress(lower)]


def join_blocks(
    classes: Array,
    blocks: Sequence[Array],
    results: Iterable[Array],
    first: int = 0,
    advance: Callable[[float], None] = lambda done: None,
) -> int:
    """Write each block's classes into `classes`, under numbers that no other block has.

    Args:
        classes: Each row's class, which is changed in place.
        blocks: The rows of each block.
        results: For each block in turn, its rows' classes, numbered from 0, or NO_CLASS.
        first: The lowest number that is not in use.
        advance: Is told the share of the blocks that are done.

    Returns:
        The lowest number that is still not in use.
    """
    for done, (rows, found) in enumerate(zip(blocks, results, strict=True), start=1):
        classes[rows] = offset(found, first)
        first += class_count(found)
        advance(done / len(blocks))
    return first
