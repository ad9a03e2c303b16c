"""Runs the user's program up to where it needs weights or a GPU.

It runs in the user's interpreter, from Python 3.9 on, and so imports only the standard library and
what the program itself uses.
"""
