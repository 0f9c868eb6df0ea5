"""A user's table in, checked and encoded columns out."""
