"""Labelled images: folders, tables and arrays, and how they are split."""
