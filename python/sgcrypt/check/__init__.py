"""Checking drivers: cases, oracles, shrinking and reports."""
