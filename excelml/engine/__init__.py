"""Order, evaluate and differentiate formulas."""
