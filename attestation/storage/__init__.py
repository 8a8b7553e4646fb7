"""Everything that writes a team's calls. It all runs in one serial queue, so there is one writer."""
