"""Vector kernels for a CPU, written in Python and compiled by LLVM when they are first used.

A kernel knows no shapes. It runs a *plan*, a table of nested loops with a stride for each buffer,
so one compiled kernel serves every architecture.
"""
