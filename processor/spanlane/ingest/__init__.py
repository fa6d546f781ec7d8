"""The write path, from a request to stored records and assembled runs."""
