"""What the tests of faces read from a table."""

from collections import Counter

ROWS = 8


def labels(db, expression="face_detection(frame)", table="t"):
    """How many rows have each list of labels, from left to right."""
    return Counter(
        tuple(found.label for found in sorted(row, key=lambda found: found.box.x1))
        for (row,) in db.sql(f"SELECT {expression} FROM {table}")
    )
