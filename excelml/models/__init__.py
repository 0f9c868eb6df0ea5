"""One file per model."""

# What docs/format.md describes. Raise it when an earlier release would misread a workbook.
FORMAT_VERSION = 1
