"""Formula text to syntax tree and back."""
