"""Makes tables, settings, foreign files and statements from a seed, and compares two engines.

The reference runs a case first, and each statement is drawn for the table as it then is. Ochre
repeats the statements, and must give the same results, errors and contents.
"""
