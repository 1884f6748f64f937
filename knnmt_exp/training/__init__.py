"""Everything that learns, as Lightning modules."""
