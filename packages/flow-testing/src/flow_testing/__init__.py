"""Test Flow workflows without a model."""
