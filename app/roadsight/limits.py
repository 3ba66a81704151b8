"""The most that Roadsight accepts. Past a limit it refuses before it spends memory or time."""

PICTURE_PIXELS = 250_000_000  # the largest phone sensors give 200 million
PICTURE_BYTES = 1_000_000_000
FRAME_PIXELS = 8192 * 8192
HITS_WITH_PICTURES = 10_000  # in one XLSX or PDF
PROBES_A_SEARCH = 1_000
WATCHED_PROBES = 100_000
