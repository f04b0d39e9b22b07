"""Turns results into text for people. Nothing here computes a figure."""
