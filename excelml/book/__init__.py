"""A workbook as plain data."""
