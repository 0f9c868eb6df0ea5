"""The small language in which models, reports and sweeps lay out sheets."""
