"""What the verbs return. These are plain values, which know nothing of the engine or the database."""
