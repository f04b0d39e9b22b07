"""Everything that one vendor's API or cache does differently from another's."""
