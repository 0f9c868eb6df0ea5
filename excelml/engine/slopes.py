"""The Jacobian of one step of a program, carried forward from the variables."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from excelml.book.values import Floats, Indices
from excelml.engine.links import Link, Sparse, product


class Slopes(NamedTuple):
    """Each element's slopes in `basis`, times its `scale`.

    A dense basis has a row for each variable, and a sparse one a row for each element. A run of
    elementwise steps shares one basis, so a column of likelihoods costs one matrix product in the Hessian.
    """

    basis: Floats | Sparse
    scale: Floats | None = None

    def sparse(self) -> Sparse:
        basis = self.basis if isinstance(self.basis, Sparse) else Sparse.from_dense(self.basis.T)
        return basis if self.scale is None else basis.scaled(self.scale)

    def dense(self) -> Floats:
        """A row for each element."""
        basis = self.basis.dense() if isinstance(self.basis, Sparse) else self.basis.T
        return basis if self.scale is None else basis * self.scale[:, None]


def seed(size: int, offset: int, variables: int, dense: bool) -> Slopes:
    if dense:
        return Slopes(np.eye(variables, size, -offset))
    return Slopes(Sparse(np.arange(size + 1), offset + np.arange(size), np.ones(size), variables))


def carry(parts: Sequence[tuple[Link, Slopes]], size: int) -> Slopes:
    """The slopes of a step with `size` elements, from those of its inputs."""
    basis = parts[0][1].basis
    if all(link.only_scales and slopes.basis is basis for link, slopes in parts):
        scales = [product(link.weights, slopes.scale) for link, slopes in parts]
        if len(scales) == 1:
            return Slopes(basis, scales[0])
        return Slopes(basis, reduce(np.add, (np.ones(size) if scale is None else scale for scale in scales)))
    if isinstance(basis, Sparse):
        entries = zip(*(link.push_sparse(slopes.sparse()) for link, slopes in parts), strict=True)
        rows, columns, values = map(np.concatenate, entries)
        return Slopes(Sparse.summed(rows, columns, values, size, basis.width))
    whole = np.zeros((len(basis), size))
    for link, (tangents, scale) in parts:
        assert not isinstance(tangents, Sparse)
        if link.rows is None:
            whole += link.push(tangents, scale)
        else:
            whole[:, link.rows] += link.push(tangents, scale)
    return Slopes(whole)


def weighted_product(
    first: Floats | Sparse,
    first_index: Indices | None,
    second: Floats | Sparse,
    second_index: Indices | None,
    weights: Floats,
) -> Floats:
    """The sum over entries of weight times the outer product of two elements' slopes."""
    if not isinstance(first, Sparse) and not isinstance(second, Sparse):
        left = first if first_index is None else first[:, first_index]
        return (left * weights) @ (second if second_index is None else second[:, second_index]).T
    assert isinstance(first, Sparse)
    assert isinstance(second, Sparse)
    a = (first if first_index is None else first.take(first_index)).scaled(weights)
    b = second if second_index is None else second.take(second_index)
    if min(len(a.values), len(b.values)) > 0.05 * a.height * a.width:
        return a.dense().T @ b.dense()
    return np.asarray((a.for_scipy().T @ b.for_scipy()).toarray(), np.float64)
