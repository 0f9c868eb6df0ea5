import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from excelml.book.cells import Block, Cells
from excelml.book.values import CellError, box_all, unbox_all
from excelml.formula.address import Area

spans = st.lists(st.integers(0, 7), min_size=2, max_size=2).map(sorted)
areas = st.builds(lambda rows, columns: Area("S", rows[0], columns[0], rows[1], columns[1]), spans, spans)
values = st.one_of(
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(),
    st.booleans(),
    st.none(),
    st.sampled_from(CellError),
)


@given(st.lists(values))
def test_every_kind_of_value_survives_an_array(items):
    back = unbox_all(box_all(items))
    assert [(type(item), item) for item in back] == [(type(item), item) for item in items]


@given(st.lists(areas, max_size=8), areas)
def test_blocks_put_over_each_other_read_like_a_grid(written, asked):
    sheet, grid, cells = Area("S", 0, 0, 7, 7), np.zeros((8, 8)), Cells()
    for number, area in enumerate(written, 1):
        grid[area.within(sheet)] = number
        cells.put(Block(area, np.full(area.shape, float(number))))
    assert np.array_equal(np.nan_to_num(cells.stored(asked)), grid[asked.within(sheet)])
