"""Rows with equal quasi-identifiers. Where they stand as a class they lose nothing, and need no search."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.table import Table
from pg_anon.engine.privacy.constraints import each_meets
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import class_count, members, number_equal_rows, renumber

LARGEST_MOVABLE = 16  # times k; a larger cell that cannot send a delegation is left alone


class Cells(NamedTuple):
    order: Array  # the rows, in an order that owes nothing to the source's
    starts: Array  # [cell + 1]: where its rows start in that order


def sort_into_cells(table: Table, requirement: Requirement) -> Cells:
    numbers, examples = number_equal_rows(table.codes)
    order, starts = members(numbers, len(examples))
    others = [sensitive.codes for sensitive in requirement.sensitive_columns] + [requirement.person]
    if len(examples) < len(table) and (keys := [codes + 1 for codes in others if codes is not None]):
        numbers, examples = number_equal_rows(np.stack([numbers, *keys]).T)
        order = members(numbers, len(examples))[0]
    return Cells(order, starts)


def standing_cells(cells: Cells, requirement: Requirement) -> tuple[Array, Array]:
    """A class for each cell that stands, and the rows, in order, that the search may place or move.

    A large cell sends only a delegation, a class of its own, whose spare rows other classes can borrow.
    """
    sizes, k = np.diff(cells.starts), requirement.k
    stands = each_meets(requirement.constraints, *cells)
    places = np.flatnonzero(np.repeat(stands, sizes))
    rows, starts, sizes = cells.order[places], np.cumsum(sizes[stands]) - sizes[stands], sizes[stands]
    cell = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    stride = np.maximum(sizes // (2 * k), 1)
    stays = (np.arange(len(rows)) - starts[cell]) % stride[cell] != 0

    classes = np.full(requirement.rows, NO_CLASS, np.int32)
    classes[rows] = 2 * cell + stays
    parts = np.zeros(2 * len(sizes), bool)
    parts[: class_count(classes)] = requirement.met(classes)
    splits = parts[::2] & parts[1::2]
    classes = renumber(classes, np.arange(len(parts)) - np.tile([0, 1], len(sizes)) * ~splits.repeat(2))
    moves = np.ones(requirement.rows, bool)
    moves[rows] = np.where(splits[cell], ~stays, sizes[cell] <= LARGEST_MOVABLE * k)
    return classes, cells.order[moves[cells.order]]
