"""Reading a team's calls and totals, priced with its book."""
