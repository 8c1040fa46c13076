"""Anomaly detectors, which learn from normal data alone."""
