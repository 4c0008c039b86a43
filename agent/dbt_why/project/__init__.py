"""One Project: its code, SQL, lineage, grain and changes, and read-only queries of its warehouse."""
