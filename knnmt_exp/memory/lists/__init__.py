"""The default index on a CPU: inverted lists of keys in four bits a dimension.

Keys are projected on their main axes and grouped round centres. Each is kept as its difference
from its centre. A search scans the nearest lists, and then measures its best candidates exactly.
The files are mapped, so an index opens at once, and a key can be erased from it in place.
"""
