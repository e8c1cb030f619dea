"""Scheduling steps that targets build their last stage from."""
