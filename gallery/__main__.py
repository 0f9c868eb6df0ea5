"""Make the templates, the worked examples and their pictures again. The pictures need LibreOffice."""

from gallery.books import PROJECT, make_books
from gallery.pictures import make_pictures

books = make_books(PROJECT)
for path in [*books, *make_pictures(PROJECT)]:
    print(f"{path.relative_to(PROJECT).as_posix():45}{path.stat().st_size / 1000:6.0f} kB")
