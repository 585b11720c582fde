"""Sources whose observations form a series, so that their information is a rate."""
