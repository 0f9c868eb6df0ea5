"""See through IFERROR, so that an error at a trial point shortens the step instead of passing for a gain."""

from __future__ import annotations

from excelml.book import values as v
from excelml.engine.arrange import is_error
from excelml.engine.tensor import Tensor
from excelml.solver.model import Model
from excelml.solver.run import Run
from excelml.solver.space import Space

_SAMPLES = 8


def unmasked(model: Model, run: Run) -> Model | None:
    """The model in which IFERROR catches only the errors that are there whatever the variables are."""
    tests = [step for step in model.program.steps if step.op is is_error]
    if not tests:
        return None
    always = {test: v.same(test.data, v.TRUE) for test in tests}
    if any(met.any() for met in always.values()):
        space = Space(model, run)
        for x in space.sample(_SAMPLES, space.start):
            point = model.program.at(x)
            always = {test: met & v.same(point.data(test), v.TRUE) for test, met in always.items()}
    settled = {test: Tensor(v.box_booleans(met)) for test, met in always.items()}
    return model.replacing(settled)
