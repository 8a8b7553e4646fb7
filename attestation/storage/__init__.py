"""Everything that writes a team's calls. All of it runs in jobs of one lane, so there is one writer."""
