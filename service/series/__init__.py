"""One series: its settings, its log and its state, and how observations change them. No I/O here."""
