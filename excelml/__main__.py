"""`python -m excelml`."""

from excelml.cli import main

if __name__ == "__main__":
    main()
