"""Makes templates/, the workbooks in workbooks/ and docs/images/. Run `python -m gallery`."""
