"""Arrays in, arrays out: encode, group, settle, label. Nothing here knows about a database."""
