"""How results and tables look: as text, and as HTML that needs no script and no other file."""
