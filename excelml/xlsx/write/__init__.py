"""Writes new workbooks. XlsxWriter makes every part but the cells, which `rows` streams."""
