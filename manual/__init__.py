"""The generators of the man pages, completions, schemas and reference pages.

After changing a command, a result, the contract or a file in `texts/`: make generated
"""
