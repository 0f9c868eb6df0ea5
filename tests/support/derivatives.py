import numpy as np
from numpy.testing import assert_allclose


def assert_exact_derivatives(program, x, step=1e-6, tolerance=1e-5):
    """Check a program's Jacobian, gradient and Hessian at x against central differences."""
    point, nudges = program.at(x), step * np.eye(len(x))
    weights = np.linspace(1, 2, len(point.values))
    jacobian = (program.values(x + nudges) - program.values(x - nudges)).T / (2 * step)
    hessian = [
        (program.at(x + d).gradient(weights) - program.at(x - d).gradient(weights)) / (2 * step)
        for d in nudges
    ]
    for exact, estimate in [
        (point.jacobian(), jacobian),
        (point.sparse_jacobian().dense(), jacobian),
        (point.gradient(weights), weights @ jacobian),
        (point.hessian(weights), hessian),
    ]:
        assert_allclose(exact, estimate, rtol=tolerance, atol=tolerance * max(1, np.abs(estimate).max()))
