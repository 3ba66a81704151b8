"""Hit lists, reports and clips."""
